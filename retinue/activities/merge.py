"""Between a parent's turns: merge its children's commits one at a time, and take their receipts."""

from functools import partial

from retinue.activities.supervision import run_step
from retinue.adapters.store import Transaction
from retinue.domain.plan import Plan
from retinue.domain.ticket import Ticket
from retinue.domain.work import Work
from retinue.operations.repositories.commits import Commits, load_commits
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import children, steps
from retinue.operations.tickets.steps import Ending

Conflict = tuple[int, Ticket, Work, bytes]


async def merge(runtime: Runtime, id: str) -> Plan:
    return await run_step(runtime, id, "merge", partial(_merge, runtime))


async def _merge(runtime: Runtime, parent: Ticket) -> Ending:
    receipts = await runtime.read(children.unread_receipts, parent)
    ours: Commits | None = None
    conflict: Conflict | None = None
    for seq, child in receipts.items():
        if (
            child.outcome is None
            or child.report.claim == "dropped"
            or child.repository != parent.repository
            or not (child.work and child.work.changed)
        ):
            continue
        ours = ours or await load_commits(runtime, parent)
        if ours and child.work.base != ours.work.base:
            # The child has merged the base in, which shows only against the base's own history.
            await ours.try_fetch()
        if ours and await load_commits(runtime, child):
            work = ours.work
            merged = await ours.mirror.merge(work.head, child.work.head, f"Merge {child.id}")
            if not merged.conflicts:
                await ours.move_to(merged)
            elif conflict is None:
                # One at a time: two children resolving at once would only conflict again.
                marked = work.for_child().but(
                    head=merged.commit, conflicts=merged.conflicts, warnings=child.work.warnings
                )
                conflict = seq, child, marked, await ours.mirror.bundle(marked.base, marked.head)
    bundle = await ours.bundle() if ours else None

    def ending(tx: Transaction, parent: Ticket) -> None:
        if ours:
            parent = steps.keep_work(tx, parent.id, ours.work, bundle)
        if conflict:
            children.send_back(tx, *conflict)
        else:
            children.take_receipts(tx, parent, receipts)

    return ending
