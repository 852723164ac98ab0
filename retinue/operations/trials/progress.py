"""A Trial's next steps: read the history, prove tasks, open a Ticket for each entry, and grade those that end."""

from itertools import product

from retinue.adapters.store import Transaction
from retinue.domain.brief import Brief
from retinue.domain.mandate import Mandate
from retinue.domain.plan import TRIAL_STEPS_PER_WORKER, TrialJob, TrialPlan
from retinue.domain.setup import Setup
from retinue.domain.signals import WorkflowRef
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import OnTrial
from retinue.domain.trial import Candidate, Entry, Skip, Task, Trial
from retinue.domain.usage import trial_account
from retinue.domain.values import OPERATOR, RETINUE
from retinue.domain.work import Work
from retinue.operations.tickets.lifecycle import new_ticket, open_ticket, request_stop
from retinue.operations.tickets.next_step import pending
from retinue.operations.trials import results

VOIDS_TO_GIVE_UP = 2


def advance(tx: Transaction, id: str) -> TrialPlan:
    trial, jobs = tx.trials.get(id), list[TrialJob]()
    room = TRIAL_STEPS_PER_WORKER * max(len(tx.workers.alive()), 1)
    if not (trial.mined_at or trial.stopped):
        due = (trial.unproved or ())[: min(room, trial.wanted - len(trial.tasks))]
        jobs = [TrialJob(trial=id, kind="prove", subject=task.fix) for task in due]
        if trial.unproved is None:
            jobs = [TrialJob(trial=id, kind="read")]
        elif not jobs:
            # Oldest first, since a snapshot may be made only from the caches of its own past.
            tasks = sorted(trial.tasks, key=lambda task: trial.order.index(task.fix), reverse=True)
            trial = trial.but(mined_at=tx.now, tasks=tuple(tasks), unproved=())
    if not (jobs or trial.ended_at):
        trial, jobs = _run_entries(tx, trial, room)
    tx.trials.save(trial)
    return TrialPlan(
        ended=trial.ended_at is not None, jobs=tuple(jobs), pending=pending(tx, id), shown=results.progress(trial)
    )


def _run_entries(tx: Transaction, trial: Trial, room: int) -> tuple[Trial, list[TrialJob]]:
    jobs, working = [], []
    for ticket in (tx.tickets.get(entry.ticket) for entry in trial.entries if entry.outcome is None):
        if not ticket.ended:
            working.append(ticket)
        elif _is_delivered(ticket):
            jobs.append(TrialJob(trial=trial.id, kind="grade", subject=ticket.id))
        else:
            trial = _ungraded(tx, trial, ticket)
    trial = trial.but(stopped=trial.stopped or _reason_to_stop(tx, trial))
    for ticket in working if trial.stopped else ():
        request_stop(tx, ticket, RETINUE, trial.stopped or "")
    # Task by task, so that a Trial which is cut short has whole comparisons.
    waiting = [] if trial.stopped else list(product(trial.tasks, trial.candidates))[len(trial.entries) :]
    for task, candidate in waiting[: max(room - len(working), 0)]:
        entry = Entry(task=task.fix, candidate=candidate.name, ticket=_open(tx, trial, task, candidate).id)
        trial = trial.but(entries=(*trial.entries, entry))
    return trial if jobs or working or waiting else trial.but(ended_at=tx.now), jobs


def _reason_to_stop(tx: Transaction, trial: Trial) -> str | None:
    unfinished = len(trial.entries) < len(trial.tasks) * len(trial.candidates)
    if (unfinished or any(entry.outcome == "void" for entry in trial.entries)) and _is_spent(tx, trial):
        return f"Its budget of ${trial.budget:g} is used up."
    for candidate in trial.candidates:
        ended = [entry for entry in trial.entries if entry.candidate == candidate.name and entry.outcome]
        if len(ended) >= min(VOIDS_TO_GIVE_UP, len(trial.tasks)) > 0 and all(each.outcome == "void" for each in ended):
            return f"{candidate.name} cannot work: {ended[-1].reason}"
    return None


def _is_spent(tx: Transaction, trial: Trial) -> bool:
    return tx.ledger.spent(trial_account(trial.id)).usd >= trial.budget


def _open(tx: Transaction, trial: Trial, task: Task, candidate: Candidate) -> Ticket:
    mandate = Mandate(
        policy_version=tx.teams.version(),
        sender=OPERATOR,
        trigger=trial.id,
        rule="owner",
        scope=task.request,
        routed_to=candidate.position,
        repositories=(trial.repository,),
        actions=(),
        budget=tx.org.team.policy.budget,
    )
    ticket = new_ticket(tx, mandate, Brief(task=task.request), candidate.position, (OPERATOR,)).but(
        repository=trial.repository,
        work=Work(base=task.base, base_branch=trial.branch, start=task.base, head=task.base),
        # What fails even with the real change is not the candidate's to fix, and there is nobody to ask about it.
        setup=Setup(accepted=tuple(f"{task.verify}\n{name}" for name in task.excused)),
        trial=OnTrial(
            id=trial.id,
            prepare=trial.prepare,
            verify=task.verify,
            bare=candidate.bare,
            usd=trial.budget,
            installed=task.installed,
            packages_of=task.packages_of,
            test_seconds=trial.test_seconds(task),
        ),
    )
    # Nobody above the candidate takes part.
    own = ticket.but(deciders=(candidate.position,))
    return open_ticket(tx, own, OPERATOR, WorkflowRef.trial(trial.id))


def _is_delivered(ticket: Ticket) -> bool:
    changed = ticket.work and ticket.work.changed and not ticket.report.dropped_commit
    return ticket.state == "completed" and bool(changed)


def _claims_done(ticket: Ticket) -> bool:
    """Whether a person would have read "done": from Retinue, or from a bare agent itself."""
    bare = ticket.trial and ticket.trial.bare
    return ticket.state == "completed" and (ticket.report.claim == "done" if bare else ticket.outcome == "changed")


def _ungraded(tx: Transaction, trial: Trial, ticket: Ticket) -> Trial:
    entry = trial.entry(ticket.id)
    cut_short = ticket.state == "cancelled" and entry.needed is None
    void = cut_short or entry.needed == "blocked" or (entry.needed == "budget" and _is_spent(tx, trial))
    reason = entry.reason or (ticket.result if ticket.state != "completed" else None) or "It changed nothing."
    return _finished(tx, trial, ticket, "void" if void else "unsolved", reason)


def _finished(tx: Transaction, trial: Trial, ticket: Ticket, outcome: str, reason: str) -> Trial:
    usage = tx.tickets.usage(ticket.id)
    return trial.with_entry(
        ticket.id,
        outcome=outcome,
        reason=reason[:2000],
        false_done=outcome == "unsolved" and _claims_done(ticket),
        usd=usage.usd,
        tokens=usage.tokens,
        seconds=(ticket.changed_at - ticket.created_at).total_seconds(),
    )


def record_history(tx: Transaction, read: Trial) -> None:
    if (trial := tx.trials.get(read.id)).unproved is None:
        tx.trials.save(read.but(stopped=trial.stopped, ended_at=trial.ended_at))


def record_proof(tx: Transaction, id: str, fix: str, proved: Task | Skip, output: str = "") -> None:
    if (trial := tx.trials.get(id)).ended_at:
        return
    if len(rest := tuple(task for task in trial.unproved or () if task.fix != fix)) < len(trial.unproved or ()):
        for reason, count in trial.task(fix).passed_over.items():
            trial = trial.skipping(reason, count)
        trial = trial.but(tasks=(*trial.tasks, proved)) if isinstance(proved, Task) else trial.skipping(proved)
        tx.trials.save(trial.but(unproved=rest, first_failure=trial.first_failure or output))


def record_grade(tx: Transaction, id: str, ticket: str, failure: str | None, *, void: bool = False) -> None:
    if (trial := tx.trials.get(id)).entry(ticket).outcome is None:
        outcome = "void" if void else "unsolved" if failure else "solved"
        tx.trials.save(_finished(tx, trial, tx.tickets.get(ticket), outcome, failure or ""))
