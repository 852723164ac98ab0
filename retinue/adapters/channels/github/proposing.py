"""Opens one pull request for a branch, however often it is asked to."""

import asyncio
from contextlib import suppress
from functools import partial

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown, Rejected
from retinue.adapters.channels.github import description, rendering
from retinue.adapters.channels.github.client import Client, Json
from retinue.adapters.channels.github.errors import Forbidden, Gone, Invalid, reading
from retinue.adapters.channels.github.inbound import is_ours, pull_request
from retinue.domain.chat import Address, Proposal, PullRequest


async def propose(client: Client, peer: str, proposal: Proposal) -> PullRequest:
    channel, me = client.options.channel, await client.account()
    issue, title = await _issue(client, peer, proposal.closes), rendering.title(proposal.title)
    describe = partial(description.write, channel, proposal.body, rendering.marker(proposal.branch), issue)
    with reading("a pull request"):
        repository = await client.get(peer)
        if not (pull := await _find(client, peer, repository, proposal.branch)):
            base = proposal.base or repository["default_branch"]
            fields = {"title": title, "head": proposal.branch, "base": base, "body": await asyncio.to_thread(describe)}
            try:
                pull = await _open(client, peer, fields, proposal.draft)
            except (Invalid, Forbidden, Gone, OutcomeUnknown) as error:
                if not (pull := await _find(client, peer, repository, proposal.branch)):
                    raise await _explained(client, peer, base, error) from None
        if is_ours(me, pull):
            wanted = {"body": await asyncio.to_thread(describe, pull["body"] or "")}
            wanted |= {"title": title} if proposal.retitle else {}
            if changes := {name: value for name, value in wanted.items() if pull[name] != value}:
                await client.write("PATCH", peer, f"/pulls/{pull['number']}", **changes)
            if proposal.redraft and bool(pull.get("draft")) != proposal.draft:
                with suppress(Invalid):  # Not every plan has drafts.
                    await client.set_draft(peer, pull, proposal.draft)
        return pull_request(Address(channel=channel, peer=peer), pull)


async def _explained(client: Client, peer: str, base: str, error: ChannelError) -> ChannelError:
    """Why a pull request was not opened, and the fix."""
    if isinstance(error, Invalid | Gone) and not await client.tip(peer, base):
        return Rejected(f"{peer} has no branch {base} to merge into. Restore it, or name another base.")
    if isinstance(error, Forbidden | Gone):
        return Rejected(f"Retinue may not open pull requests in {peer}, and needs write access to them. {error}")
    return error


async def _open(client: Client, peer: str, fields: Json, draft: bool) -> Json:
    try:
        opened: Json = await client.write("POST", peer, "/pulls", **fields, draft=draft)
    except Invalid as error:
        # Not every plan has drafts. The description says that the work is unchecked all the same.
        if not (draft and "draft" in str(error).lower()):
            raise
        return await _open(client, peer, fields, draft=False)
    return opened


async def latest(client: Client, peer: str, branch: str) -> PullRequest | None:
    with reading("a pull request"):
        pull = await _find(client, peer, await client.get(peer), branch, state="all")
        return pull_request(Address(channel=client.options.channel, peer=peer), pull) if pull else None


async def _find(client: Client, peer: str, repository: Json, branch: str, state: str = "open") -> Json | None:
    pulls = await client.list(peer, "/pulls", state=state, head=f"{repository['owner']['login']}:{branch}")
    # GitHub ignores a filter that it does not understand, and an owner may have a fork with the same branch.
    ours = (p for p in pulls if p["head"]["ref"] == branch and (p["head"]["repo"] or {}).get("id") == repository["id"])
    return max(ours, key=lambda pull: (pull["state"] == "open", pull["number"]), default=None)


async def _issue(client: Client, peer: str, asked: Address | None) -> int | None:
    """The number of the issue that merging should close, if any.

    A closing keyword would also close a pull request, so the conversation must be an issue.
    """
    if asked and (asked.channel, asked.peer) == (client.options.channel, peer) and (asked.topic or "").isdecimal():
        with suppress(Gone):
            issue = await client.get(peer, f"/issues/{asked.topic}")
            return None if issue.get("pull_request") else int(asked.topic or "")
    return None
