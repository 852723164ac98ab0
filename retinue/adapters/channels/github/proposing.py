"""Opens one pull request for a branch, however often it is asked to."""

import asyncio
from contextlib import suppress

from retinue.adapters.channels.base import OutcomeUnknown
from retinue.adapters.channels.github import rendering
from retinue.adapters.channels.github.client import Client, Json
from retinue.adapters.channels.github.errors import Gone, Invalid, reading
from retinue.adapters.channels.github.inbound import is_ours, pull_request
from retinue.domain.chat import Address, Message, PullRequest


async def propose(
    client: Client,
    peer: str,
    branch: str,
    title: str,
    message: Message,
    closes: Address | None,
    base: str | None,
    draft: bool,
) -> PullRequest:
    channel, me = client.options.channel, await client.account()
    message = await asyncio.to_thread(rendering.shortened, channel, message)
    issue = await _issue(client, peer, closes)
    body = await asyncio.to_thread(rendering.body, channel, message, rendering.marker(branch), issue)
    with reading("a pull request"):
        repository = await client.get(peer)
        if not (pull := await _find(client, peer, repository, branch)):
            fields = {"title": rendering.title(title), "head": branch, "base": base or repository["default_branch"]}
            try:
                pull = await _open(client, peer, {**fields, "body": body}, draft)
            except (Invalid, OutcomeUnknown):
                if not (pull := await _find(client, peer, repository, branch)):
                    raise
        if is_ours(me, pull) and pull["body"] != body:
            await client.write("PATCH", peer, f"/pulls/{pull['number']}", body=body)
        return pull_request(Address(channel=channel, peer=peer), pull)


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
