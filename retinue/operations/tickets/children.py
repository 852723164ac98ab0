"""Sending work down the tree, and taking the receipts back."""

from itertools import groupby

from retinue.adapters.store import Transaction
from retinue.domain.artifact import MB, Artifact
from retinue.domain.brief import Brief
from retinue.domain.chat import Attachment, Message
from retinue.domain.deciders import deciders, is_agent, people_at, union
from retinue.domain.inputs import Input
from retinue.domain.review import Reviewing
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import AgentChecks, Grants, Rounds
from retinue.domain.transitions import Failed, LeftOut, Resumed
from retinue.domain.values import RETINUE
from retinue.domain.work import Work
from retinue.operations.messages.files import post_with
from retinue.operations.messages.outbox import direct_chats
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.lifecycle import move, new_ticket, note, open_ticket, wake_ended

MAX_CONFLICTS = 3
MAX_SHOWN, MAX_SHOWN_BYTES = 5, 5 * MB


def delegate(
    tx: Transaction,
    parent: Ticket,
    position: str,
    brief: Brief,
    repository: str | None = None,
    reviewing: Reviewing | None = None,
) -> Ticket:
    """Open a child for a position that has passed `check_delegation`, or for the reviewer that Retinue has chosen."""
    repository = repository or parent.repository
    inherited = parent.work if repository == parent.repository else None
    mandate = parent.mandate.narrowed(brief.task, repository)
    brief = brief.but(protected_files=union(parent.brief.protected_files, brief.protected_files))
    agents_checks = brief.verification if is_agent(tx.org, parent.position) else ()
    child = new_ticket(tx, mandate, brief, position, parent.requesters, parent).but(
        repository=repository,
        chats=parent.chats,
        reviewing=reviewing,
        rounds=Rounds(of_parent=parent.rounds.current),
        grants=Grants(domains=parent.grants.domains),
        agent_checks=AgentChecks(authors=dict.fromkeys(agents_checks, parent.position)),
    )
    if reviewing:
        # The author does not decide on its failed attempts, and so cannot instruct its reviewer.
        above = (position,) if parent.trial else deciders(tx.org, position, None)
        child = child.but(mandate=mandate.but(actions=()), delegator=None, deciders=above)
    if repository == parent.repository:
        child = child.but(started_on=parent.started_on, setup=parent.setup, work=inherited and inherited.for_child())
    open_ticket(tx, child, parent.position, WorkflowRef.ticket(parent))
    if inherited and (bundle := tx.bundles.get(parent.id)):
        tx.bundles.put(child.id, bundle)
    files = tx.inputs.attachments(parent.id)
    for address, sent in groupby(files, files.get):
        entry = Input(kind="note", sender=RETINUE, text="Sent with the request:", attachments=tuple(sent))
        tx.inputs.add(child.id, entry.but(address=address))
    return child


def unread_receipts(tx: Transaction, ticket: Ticket) -> dict[int, Ticket]:
    return {seq: tx.tickets.get(entry.sender) for seq, entry in tx.inputs.unread(ticket.id, "receipt").items()}


def rounds_with(tx: Transaction, parent: Ticket, position: str) -> list[Ticket]:
    """Earlier children at this position since a person last spoke, one for each round."""
    earlier = range(parent.rounds.counted_from, parent.rounds.current)
    there = (child for child in tx.tickets.children(parent.id) if child.position == position and not child.reviewing)
    return list({child.rounds.of_parent: child for child in there if child.rounds.of_parent in earlier}.values())


def send_back(tx: Transaction, seq: int, child: Ticket, work: Work, bundle: bytes) -> None:
    """Send a merge conflict back to the child to resolve.

    `work` is its branch with the parent's merged in, including the conflict markers.
    """
    files = ", ".join(work.conflicts)
    log(tx, child, "conflict", files, by=RETINUE)
    tx.inputs.mark_read([seq])
    if child.times_woken >= MAX_CONFLICTS:
        reason = f"After {MAX_CONFLICTS} tries its work still conflicts in {files}, so it was left out."
        move(tx, child, LeftOut(reason), RETINUE)
        # Its last run closed as Completed, and Temporal should show how it really ended.
        tx.wakes.add(WorkflowRef.ticket(child), "merge_conflicted")
        return
    tx.bundles.put(child.id, bundle)
    note(tx, child, f"Your work conflicts with work merged before it. Resolve the conflict markers in: {files}")
    wake_ended(tx, child.but(work=work), Input(kind="note", sender=RETINUE))


def take_receipts(tx: Transaction, parent: Ticket, receipts: dict[int, Ticket]) -> Ticket:
    """Give the parent each child's final outcome. A child that was given up fails the parent's attempt."""
    tx.inputs.mark_read(receipts)
    # A child with a pull request may have reported twice. The check reads a review, so that a pass costs no turn.
    for child in {child.id: child for child in receipts.values() if not child.reviewing}.values():
        files = [tx.artifacts.get(parent.id, file.id) or file for file in tx.artifacts.of(child.id) if child.outcome]
        tx.inputs.add(parent.id, Input(kind="note", sender=child.id, text=prompts.receipt(child, files)))
        _show_files(tx, parent, files)
        if child.outcome:
            setup = (
                parent.setup.merged_with_child(child.setup) if child.repository == parent.repository else parent.setup
            )
            warnings = tuple(dict.fromkeys(parent.rounds.child_warnings + child.warnings))
            parent = parent.but(setup=setup).with_rounds(child_warnings=warnings)
    failed = (c for c in receipts.values() if c.state == "failed" or (c.reviewing and not c.report.verdict))
    lost = [prompts.receipt(child) for child in failed]
    parent = parent.with_rounds(current=parent.rounds.current + 1)
    return move(tx, parent, Failed("\n\n".join(lost)) if lost else Resumed())


def _show_files(tx: Transaction, parent: Ticket, files: list[Artifact]) -> None:
    """Let whoever delegated judge a child's files. An agent's later children get them too."""
    if not is_agent(tx.org, parent.position):
        for chat in direct_chats(people_at(tx.org, parent.position)) if files else ():
            post_with(tx, parent, chat, Message(blocks=()), files)
    elif small := [file for file in files if file.size <= MAX_SHOWN_BYTES][:MAX_SHOWN]:
        shown = tuple(Attachment(name=file.name, media_type=file.media_type, handle=file.handle) for file in small)
        tx.inputs.add(parent.id, Input(kind="note", sender=RETINUE, text="Sent with that receipt:", attachments=shown))
