"""While a pull request waits for review: keep its links current, and see whether its base still takes it."""

from functools import partial

from retinue.activities.supervision import run_step
from retinue.adapters.store import Transaction
from retinue.domain.plan import Plan
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.operations.repositories import delivery
from retinue.operations.repositories.branches import deliveries
from retinue.operations.repositories.commits import catch_up, load_commits
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import pull_requests, steps
from retinue.operations.tickets.steps import Ending


async def update_pull(runtime: Runtime, id: str) -> Plan:
    return await run_step(runtime, id, "update pull", partial(_update, runtime))


async def _update(runtime: Runtime, ticket: Ticket) -> Ending:
    seen, linked = await runtime.read(
        lambda tx: (tx.inputs.unread(ticket.id, "pull"), deliveries(tx, tx.tickets.get(ticket.root), ticket))
    )
    commits = await load_commits(runtime, ticket)
    pull = await delivery.current_pull(ticket, commits) if commits else None
    if not (commits and commits.source.forge and pull and pull.state == "open"):
        return lambda tx, _: tx.inputs.mark_read(seen)
    updated = ticket.but(pull=pull)
    if linked != ticket.described.linked and ticket.described.text:
        updated = await delivery.propose(runtime, updated, ticket.described, commits.source.forge, commits.source.peer)
    await commits.fetch(pull.base)
    await catch_up(updated, commits)
    base = commits.work.base_branch or "base"
    # Merging a rewritten base would bring back what it removed.
    conflicts = () if commits.work.base_change else await commits.merge(commits.base_tip, f"Merge {base}")
    bundle = await commits.bundle() if conflicts else None

    def ending(tx: Transaction, ticket: Ticket) -> None:
        tx.inputs.mark_read(seen)
        ticket = ticket.but(pull=updated.pull, described=updated.described)
        ticket = pull_requests.note_base(tx, ticket, commits.work, commits.branches.known if commits.branches else ())
        # A merge with no conflict is dropped: the forge can do that one, and a push would only restart CI.
        if conflicts and pull_requests.resolve_conflict(tx, ticket, conflicts):
            steps.keep_work(tx, ticket.id, commits.work, bundle, prompts.base_conflicts(base, conflicts))

    return ending
