"""Delivering checked work: one commit, a push and, on a forge, a pull request. Each is safe to repeat."""

import re
from collections.abc import Awaitable, Callable

from retinue.adapters.channels.base import Forge
from retinue.adapters.git import PushRejected, lfs
from retinue.adapters.store import Transaction
from retinue.domain import base_branch
from retinue.domain.chat import Proposal, PullRequest
from retinue.domain.errors import Blocked
from retinue.domain.text import commit_messages, descriptions
from retinue.domain.text.commit_messages import Convention
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import Described
from retinue.domain.values import clip, printable
from retinue.operations.repositories import conventions
from retinue.operations.repositories.branches import deliveries
from retinue.operations.repositories.commits import Commits, trusted_commit
from retinue.operations.repositories.reviews import with_reviews
from retinue.operations.repositories.sources import with_retries
from retinue.operations.runtime import Runtime

LATER_COMMITS = 20
_WANTS_SIGNATURES = re.compile(r"verified signatures|unverified commit|signed commit", re.IGNORECASE)


def delivers(tx: Transaction, ticket: Ticket) -> bool:
    """Whether this Ticket pushes a branch itself."""
    return not ticket.trial and is_final(tx, ticket)


def is_final(tx: Transaction, ticket: Ticket) -> bool:
    """Whether its work is the result. A child's commits go to its parent, unless that is in another repository."""
    parent = tx.tickets.find(ticket.parent or "")
    return parent is None or parent.repository != ticket.repository


async def deliver(
    runtime: Runtime, ticket: Ticket, commits: Commits, fence: Callable[[str], Awaitable[None]]
) -> Ticket:
    """Push the branch and propose it, and return the Ticket as that leaves it, unsaved.

    `fence` raises if the commit may no longer be pushed. A stop after that keeps only the pull request back.
    """
    source, work = commits.source, commits.work
    if source.forge is None and (known := ticket.pull or ticket.started_on):
        raise Blocked(f"The channel {known.address.channel} is off or no longer hosts this; see `retinue doctor`.")
    # Eval may not have heard yet of a merge or close, and pushing after one would open a second pull request.
    if (pull := await current_pull(ticket, commits)) and pull.state != "open":
        return ticket.but(pull=pull)
    if source.forge and not pull and commits.branches and commits.branches.base_is_gone:
        raise base_branch.missing(work.base_branch or "", commits.branches.known)
    trusted = await trusted_commit(ticket, commits)
    convention = await conventions.commit_convention(commits.mirror, trusted)
    message = await message_for(ticket, commits, convention)
    stamp = await conventions.stamp_for(runtime, ticket, source, convention)
    commit = await commits.already_pushed() or await commits.squash(message, stamp)
    await fence(commit)
    await _push(commits, commit)
    await commits.delivered(commit)
    waived = {commit: by} if (by := ticket.setup.waived.get(work.head)) else ticket.setup.waived
    pushed = ticket.but(work=commits.work, setup=ticket.setup.but(waived=waived))
    if source.forge is None:
        return pushed
    wording = descriptions.of_the_whole(ticket.report.wording, ticket.described, adds_commit=commit != work.published)
    described = await _described(pushed, wording.description, commits, trusted)
    described = described.but(title=await _title(pushed, wording.title, commits, convention), draft=pushed.is_draft)
    if await runtime.read(lambda tx: bool(tx.inputs.unread(ticket.id, "stop"))):
        return pushed
    return await propose(runtime, pushed, described, source.forge, source.peer)


async def current_pull(ticket: Ticket, commits: Commits) -> PullRequest | None:
    forge, peer = commits.source.forge, commits.source.peer
    return await with_retries(lambda: forge.pull_from(peer, ticket.branch)) if forge else None


async def message_for(ticket: Ticket, commits: Commits, convention: Convention) -> str:
    files = await commits.own_among(map(printable, await commits.files()))
    return commit_messages.written_for(ticket, files, convention)


async def propose(runtime: Runtime, ticket: Ticket, described: Described, forge: Forge, peer: str) -> Ticket:
    """Give the Ticket's pull request this title and description, and return the Ticket with both."""

    def proposal(tx: Transaction) -> tuple[Ticket, Proposal]:
        # A worker that was frozen during its push may wake after another has ended the Ticket.
        tx.tickets.unchanged(ticket)
        linked = described.but(linked=deliveries(tx, tx.tickets.get(ticket.root), besides=ticket))
        updated = ticket.but(described=linked)
        return updated, Proposal(
            branch=ticket.branch,
            title=described.title,
            body=descriptions.description(tx.voice, with_reviews(tx, updated), tx.tickets.usage(ticket.id)),
            base=ticket.work.base_branch if ticket.work else None,
            closes=ticket.chats.origin,
            draft=described.draft,
            retitle=ticket.described.title not in ("", described.title),
            redraft=described.draft != ticket.described.draft,
        )

    updated, wanted = await runtime.read(proposal)
    return updated.but(pull=await with_retries(lambda: forge.propose(peer, wanted)))


async def _push(commits: Commits, commit: str) -> None:
    try:
        await lfs.push(commits.mirror, commits.work.head, commits.work.base)
        await commits.mirror.publish(commit, commits.branch)
    except PushRejected as error:
        signs = _WANTS_SIGNATURES.search(str(error))
        fix = "set the repository's `commits.signingKey` in team.yml" if signs else "fix this"
        raise Blocked(f"The work is checked and kept, but not delivered; {fix} and retry. {error}") from None


async def _title(ticket: Ticket, title: str, commits: Commits, convention: Convention) -> str:
    """The agent's new title, the one given before, or else the first commit's subject."""
    if given := commit_messages.parts_of(title)[0]:
        return commit_messages.inert(convention.applied(given, ticket.evidence.files))
    if ticket.described.title:
        return ticket.described.title
    work = commits.work
    subjects = await commits.mirror.log("%s", "--no-merges", work.head, f"^{work.start}", f"^{work.base}")
    return subjects[-1] if subjects else ticket.title


async def _described(ticket: Ticket, words: str, commits: Commits, trusted: str) -> Described:
    """The description after a delivery. A reply to a follow-up never replaces it: only a new description does."""
    described, work, mirror = ticket.described, commits.work, commits.mirror
    if words or not described.text:
        words = words or (ticket.pull and ticket.replies.last_result) or ticket.report.summary
        text = descriptions.in_template(words, await conventions.pull_template(mirror, trusted))
        return described.but(text=text, length=len(words), commit=work.head, later=())
    known = [f"^{described.commit}"] if described.commit and await mirror.has(described.commit) else []
    later = await mirror.log("%s", f"-{LATER_COMMITS}", "--reverse", "--no-merges", work.head, f"^{work.base}", *known)
    return described.but(later=tuple(clip(subject, 200) for subject in later))
