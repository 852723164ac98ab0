"""The check step: Retinue runs the checks itself, on the commit alone, and then delivers the branch."""

from functools import partial

from retinue.activities.supervision import interrupt_if_stopped, run_step
from retinue.adapters.git import PushRejected, lfs
from retinue.adapters.store import Transaction
from retinue.domain.chat import Proposal, PullRequest
from retinue.domain.errors import Blocked
from retinue.domain.plan import Plan
from retinue.domain.setup import Setup
from retinue.domain.text import cards
from retinue.domain.text.git_text import commit_message
from retinue.domain.ticket import Ticket
from retinue.domain.work import Evidence
from retinue.operations.repositories.commits import Commits, catch_up, load_commits
from retinue.operations.repositories.proofs import Examined, examine
from retinue.operations.repositories.reviews import with_reviews
from retinue.operations.repositories.sources import with_retries
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import pull_requests, steps
from retinue.operations.tickets.steps import Ending


async def check(runtime: Runtime, id: str) -> Plan:
    return await run_step(runtime, id, "check", partial(_check, runtime))


async def _check(runtime: Runtime, ticket: Ticket) -> Ending:
    commits = await load_commits(runtime, ticket)
    # A fork's commits are pushed only as approved, so none may slip in here.
    lost = await catch_up(ticket, commits) if commits and not ticket.on_fork else None
    found = Examined(Evidence(), lost) if lost else await examine(runtime, ticket, commits)
    pull, bundle, setup = None, None, ticket.setup
    if commits:
        wanted = found.is_change or (commits.work.published and not commits.work.landed)
        if wanted and not ticket.report.dropped_commit and not found.fault and await _delivers(runtime, ticket):
            pull, setup = await _deliver(runtime, ticket.but(evidence=found.evidence), commits)
        bundle = await commits.bundle()

    def ending(tx: Transaction, ticket: Ticket) -> None:
        if commits:
            ticket = steps.keep_work(tx, ticket.id, commits.work, bundle)
        if pull and pull.state != "open":
            pull_requests.stop_on_merge_or_close(tx, ticket, pull, by=pull.address.channel)
        else:
            ticket = ticket.but(evidence=found.evidence, setup=setup, pull=pull or ticket.pull)
            steps.checked(tx, ticket, found.fault, found.for_a_person)

    return ending


async def _delivers(runtime: Runtime, ticket: Ticket) -> bool:
    """Whether this Ticket pushes a branch itself.

    A child's commits go to its parent, unless that is in another repository.
    """
    parent = await runtime.read(lambda tx: tx.tickets.find(ticket.parent or ""))
    return parent is None or parent.repository != ticket.repository


async def _deliver(runtime: Runtime, ticket: Ticket, commits: Commits) -> tuple[PullRequest | None, Setup]:
    """Push the branch and, on a forge, open its pull request. Both are safe to repeat."""
    forge, peer, work = commits.source.forge, commits.source.peer, commits.work
    if forge is None and (known := ticket.pull or ticket.started_on):
        raise Blocked(f"The channel {known.address.channel} is off or no longer hosts this; see `retinue doctor`.")
    # Eval may not have heard yet of a merge or close, and pushing after one would open a second pull request.
    if forge and (pull := await with_retries(lambda: forge.pull_from(peer, ticket.branch))) and pull.state != "open":
        return pull, ticket.setup
    commit = await commits.squash(commit_message(ticket.title, ticket.id, ticket.position))
    # A worker that was frozen, and has been replaced, stops here. So does one whose Ticket has just been stopped.
    await runtime.read(lambda tx: interrupt_if_stopped(tx, steps.current(tx, ticket).id))
    try:
        await lfs.push(commits.mirror, work.head, work.base)
        await commits.mirror.publish(commit, ticket.branch)
    except PushRejected as error:
        raise Blocked(f"The work is checked and kept, but not delivered; fix this and retry. {error}") from None
    await commits.delivered(commit)
    setup = ticket.setup
    if by := setup.waived.get(work.head):
        setup = setup.but(waived={commit: by})
    if forge is None:
        return None, setup
    pushed = ticket.but(work=commits.work, setup=setup)
    body = await runtime.read(
        lambda tx: cards.account(tx.language, with_reviews(tx, pushed), tx.tickets.usage(ticket.id))
    )
    proposal = Proposal(
        branch=ticket.branch,
        title=ticket.title,
        body=body,
        base=work.base_branch,
        closes=ticket.chats.origin,
        draft=pushed.unchecked,
    )
    return await with_retries(lambda: forge.propose(peer, proposal)), setup
