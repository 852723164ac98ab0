"""The check step: Retinue runs the checks itself, on the commit alone, and then delivers the branch."""

from functools import partial

from retinue.activities.supervision import Interrupted, nothing, run_step
from retinue.adapters.store import Transaction
from retinue.domain.plan import Plan
from retinue.domain.ticket import Ticket
from retinue.domain.work import Evidence
from retinue.operations.repositories.commits import catch_up, load_commits
from retinue.operations.repositories.delivery import current_pull, deliver, is_final
from retinue.operations.repositories.proofs import Examined, examine
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import pull_requests, pushes, reviewers, steps
from retinue.operations.tickets.steps import Ending


async def check(runtime: Runtime, id: str) -> Plan:
    return await run_step(runtime, id, "check", partial(_check, runtime))


async def _check(runtime: Runtime, ticket: Ticket) -> Ending:
    commits = await load_commits(runtime, ticket)
    # A fork's commits are pushed only as approved, so none may slip in here.
    lost = await catch_up(ticket, commits) if commits and not ticket.on_fork else None
    found = Examined(Evidence(), lost) if lost else await examine(runtime, ticket, commits)
    checked, reviewer, bundle = ticket.but(evidence=found.evidence), None, None
    if commits:
        work = commits.work
        wanted = found.is_change or (work.published and not work.landed)
        if wanted and not (ticket.report.dropped_commit or found.fault) and await runtime.read(is_final, ticket):
            if work.undelivered:
                reviewer = await runtime.read(reviewers.needed_before_delivery, ticket, work.head)
            if not (reviewer or ticket.trial):
                checked = await deliver(runtime, checked, commits, partial(_fence, runtime, ticket))
        elif work.published and not ticket.pull:
            # A crash may have kept its pull request unstored, and someone may have merged that since.
            checked = checked.but(pull=await current_pull(ticket, commits))
        bundle = await commits.bundle()

    def ending(tx: Transaction, ticket: Ticket) -> None:
        if commits:
            ticket = steps.keep_work(tx, ticket.id, commits.work, bundle)
        pull = checked.pull
        if pushes.is_stopped(tx, ticket):
            opened = pull if pull and pull.state == "open" else ticket.pull
            tx.tickets.save(ticket.but(pull=opened, described=checked.described))
        elif pull and pull.state != "open":
            pull_requests.stop_on_merge_or_close(tx, ticket, pull, by=pull.address.channel)
        elif reviewer:
            reviewers.open_review(tx, ticket.but(evidence=found.evidence), reviewer)
        else:
            ticket = ticket.but(evidence=found.evidence, setup=checked.setup, pull=pull, described=checked.described)
            steps.checked(tx, ticket, found.fault, found.for_a_person)

    return steps.EvenIfStopped(ending)


async def _fence(runtime: Runtime, began: Ticket, commit: str) -> None:
    """Stop a worker that was frozen and has been replaced, or one whose Ticket has just been stopped."""
    if not await runtime.write(lambda tx: pushes.begin(tx, steps.current(tx, began), commit)):
        raise Interrupted(nothing)
