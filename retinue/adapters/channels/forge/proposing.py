"""Opens one pull request for a branch, however often it is asked to."""

import asyncio
from contextlib import suppress
from functools import partial

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown, Rejected
from retinue.adapters.channels.forge import description, rendering
from retinue.adapters.channels.forge.client import Json
from retinue.adapters.channels.forge.errors import Forbidden, Gone, Invalid
from retinue.adapters.channels.forge.inbound import is_fork, is_ours, pull_request
from retinue.adapters.channels.forge.repository import Repository
from retinue.domain.chat import Address, Proposal, PullRequest


async def propose(repository: Repository, proposal: Proposal) -> PullRequest:
    channel, branch, me = repository.options.channel, proposal.branch, await repository.client.account()
    issue, title = await _issue(repository, proposal.closes), rendering.title(proposal.title)
    describe = partial(description.write, channel, proposal.body, rendering.marker(branch), issue)
    with repository.client.reading("a pull request"):
        if not (pull := await _find(repository, branch)):
            base, body = proposal.base or (await repository.info())["default_branch"], await asyncio.to_thread(describe)
            try:
                pull = await repository.open_pull(branch, base, title, body, proposal.draft)
            except (Invalid, Forbidden, Gone, OutcomeUnknown) as error:
                if not (pull := await _find(repository, branch)):
                    raise await _explained(repository, base, error) from None
        if is_ours(me, pull):
            body = await asyncio.to_thread(describe, pull["body"] or "")
            await repository.edit_pull(
                pull, body, title if proposal.retitle else None, proposal.draft if proposal.redraft else None
            )
        return pull_request(Address(channel=channel, peer=repository.peer), pull)


async def latest(repository: Repository, branch: str) -> PullRequest | None:
    with repository.client.reading("a pull request"):
        pull = await _find(repository, branch, ended=True)
        return pull_request(Address(channel=repository.options.channel, peer=repository.peer), pull) if pull else None


async def _explained(repository: Repository, base: str, error: ChannelError) -> ChannelError:
    """Why a pull request was not opened, and the fix."""
    if isinstance(error, Invalid | Gone) and not await repository.tip(base):
        return Rejected(f"{repository.peer} has no branch {base} to merge into. Restore it, or name another base.")
    if isinstance(error, Forbidden | Gone):
        return Rejected(f"Retinue may not open pull requests in {repository.peer}, and needs write access. {error}")
    return error


async def _find(repository: Repository, branch: str, ended: bool = False) -> Json | None:
    # A forge ignores a filter that it does not understand, and a fork may have a branch of the same name.
    pulls = await repository.pulls_from(branch, ended=ended)
    ours = (pull for pull in pulls if pull["head"]["ref"] == branch and not is_fork(pull))
    return max(ours, key=lambda pull: (pull["state"] == "open", pull["number"]), default=None)


async def _issue(repository: Repository, asked: Address | None) -> int | None:
    """The number of the issue that merging should close, if any.

    A closing keyword would also close a pull request, so the conversation must be an issue.
    """
    here = repository.options.channel, repository.peer
    if asked and (asked.channel, asked.peer) == here and (topic := asked.topic or "").isdecimal():
        with suppress(Gone):
            return None if (await repository.issue(int(topic))).get("pull_request") else int(topic)
    return None
