"""What comes in: Triggers for Threads, Inputs for Tickets, and the wake-ups that say so."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, Select, bindparam, delete, or_, select

from retinue.adapters.store.locks import Locks, in_thread, in_tree, in_turn, in_workflow, shared, shared_or_in_turn
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import files, inputs, triggers, wakes
from retinue.domain.assessment import Assessment, Decision
from retinue.domain.chat import Address, Attachment, Trigger
from retinue.domain.inputs import Input
from retinue.domain.signals import Signal, WorkflowRef

KEPT = re.compile(r"kept:[0-9a-f]{32}")
"""The handle of a file in the store."""

_pending = (
    select(triggers.c.data)
    .filter_by(thread=bindparam("thread"), decision=None)
    .order_by(triggers.c.seq)
    .limit(bindparam("limit"))
)
_latest = (
    select(triggers.c.data, triggers.c.decision)
    .where(triggers.c.thread == bindparam("thread"), triggers.c.id != bindparam("id"))
    .where(triggers.c.decision.is_distinct_from("joined"))
    .order_by(triggers.c.seq.desc())
    .limit(10)
)
_wakes = select(wakes).order_by(wakes.c.at)
_children = _wakes.filter_by(starter=bindparam("starter"))


@cache
def _inputs_after(kinds: tuple[str, ...], *, read: bool) -> Select[int, str]:
    wanted = inputs.c.read if read else ~inputs.c.read, or_(False, *(inputs.c.kind == kind for kind in kinds))
    query = select(inputs.c.seq, inputs.c.data).filter_by(ticket=bindparam("ticket"))
    return query.where(inputs.c.seq > bindparam("seq"), *wanted).order_by(inputs.c.seq)


class Triggers(Rows):
    @shared
    def add(self, trigger: Trigger) -> bool:
        """Store a Trigger. Returns False for a duplicate."""
        self.locks.thread(thread := trigger.address.thread)
        return self._insert_new(triggers, {"id": trigger.id}, thread=thread, data=stored(trigger))

    @shared
    def get(self, id: str) -> Trigger | None:
        return self._one(Trigger, triggers, id=id)

    def _lock(self, id: str) -> None:
        if self.locks.side_by_side:
            self.locks.thread(self._value(triggers.c.thread, id=id) or "")

    @in_thread
    def next_pending(self, thread: str) -> Trigger | None:
        return next(iter(self.pending(thread, 1)), None)

    @in_thread
    def pending(self, thread: str, limit: int) -> list[Trigger]:
        return self._all(Trigger, _pending, thread=thread, limit=limit)

    @shared
    def replace(self, trigger: Trigger) -> None:
        """Complete a Trigger that is still pending, with its other parts or its transcript."""
        self.locks.thread(trigger.address.thread)
        self._set(triggers, {"id": trigger.id}, data=stored(trigger))

    @shared
    def last_of_sender(self, trigger: Trigger) -> tuple[Trigger | None, str | None]:
        """The sender's message before this one, if it is among the Thread's latest, and how it was decided."""
        self.locks.thread(trigger.address.thread)
        for data, decision in self.sql.execute(_latest, {"thread": trigger.address.thread, "id": trigger.id}).all():
            if (earlier := Trigger.model_validate_json(data)).sender == trigger.sender:
                return earlier, decision
        return None, None

    def pending_threads(self) -> list[str]:
        return list(self.sql.scalars(select(triggers.c.thread).where(triggers.c.decision.is_(None)).distinct()))

    @shared
    def before(self, trigger: Trigger, limit: int = 10) -> list[Trigger]:
        """The Thread's last messages before this one, oldest first."""
        earlier = triggers.c.seq < select(triggers.c.seq).where(triggers.c.id == trigger.id).scalar_subquery()
        query = select(triggers.c.data).where(triggers.c.thread == trigger.address.thread, earlier)
        return self._all(Trigger, query.order_by(triggers.c.seq.desc()).limit(limit))[::-1]

    @shared
    def decide(self, id: str, decision: Decision, policy_version: int) -> None:
        self._lock(id)
        self._set(
            triggers,
            {"id": id},
            decision=decision.kind,
            reason=decision.reason,
            ticket=decision.ticket,
            assessment=decision.assessment and stored(decision.assessment),
            policy_version=policy_version,
        )

    def decisions(
        self, limit: int, kind: str | None, thread: str = "", before: str = ""
    ) -> list[tuple[Trigger, Decision, int]]:
        """The latest Decisions, oldest first, each with its Trigger and the policy version that it was made under."""
        # Written so that the walk is along the Triggers, and not through the index of every Decision.
        wanted = triggers.c.decision == kind if kind else triggers.c.decision + "" != ""
        if thread:
            wanted &= triggers.c.thread == thread
        if before:
            wanted &= triggers.c.seq < (self._value(triggers.c.seq, id=before) or 0)
        found = []
        for row in self.sql.execute(select(triggers).where(wanted).order_by(triggers.c.seq.desc()).limit(limit)).all():
            assessment = Assessment.model_validate_json(row.assessment) if row.assessment else None
            decision = Decision(row.decision, row.reason, row.ticket, assessment)
            found.append((Trigger.model_validate_json(row.data), decision, row.policy_version))
        return found[::-1]

    def reopen(self, id: str, decided: Collection[str]) -> bool:
        return self._update(triggers, triggers.c.id == id, triggers.c.decision.in_(decided), decision=None)

    def hand_back(self, id: str, ticket: str) -> bool:
        """Make a follow-up pending again. False unless it is still this Ticket's."""
        held = {"id": id, "ticket": ticket, "decision": "follow-up"}
        return self._set(triggers, held, decision=None, ticket=None, handed_back=True)

    @shared
    def handed_back(self, id: str) -> bool:
        return bool(self._value(triggers.c.handed_back, id=id))

    @shared
    def ticket_of(self, id: str) -> str | None:
        ticket: str | None = self._value(triggers.c.ticket, id=id)
        return ticket


class Inputs(Rows):
    @in_tree
    def add(self, ticket: str, entry: Input, *, read: bool = False) -> None:
        self._insert(inputs, ticket=ticket, kind=entry.kind, read=read, data=stored(entry))

    @in_turn
    def unread(self, ticket: str, *kinds: str) -> dict[int, Input]:
        rows = self.sql.execute(_inputs_after(kinds, read=False), {"ticket": ticket, "seq": 0}).all()
        return {seq: Input.model_validate_json(data) for seq, data in rows}

    @in_tree
    def read_after(self, ticket: str, seq: int, *kinds: str) -> dict[int, Input]:
        rows = self.sql.execute(_inputs_after(kinds, read=True), {"ticket": ticket, "seq": seq}).all()
        return {seq: Input.model_validate_json(data) for seq, data in rows}

    @in_tree
    def last_message_read(self, ticket: str) -> Input | None:
        read = select(inputs.c.data).where(inputs.c.ticket == ticket, inputs.c.read, inputs.c.kind == "message")
        return self._first(Input, read.order_by(inputs.c.seq.desc()))

    @in_tree
    def attachments(self, ticket: str) -> dict[Attachment, Address | None]:
        """Every file that the Ticket was ever sent, and where; None stands for its origin."""
        entries = self._all(Input, select(inputs.c.data).where(inputs.c.ticket == ticket).order_by(inputs.c.seq))
        return {file: entry.address for entry in entries for file in entry.attachments}

    @shared_or_in_turn
    def mark_read(self, seqs: Collection[int]) -> None:
        """The caller has read them, or checked their Ticket's lease, and so holds their lock."""
        for seq in seqs:
            self._set(inputs, {"seq": seq}, read=True)


class Files(Rows):
    """Stored attachments: uploads, and those of platforms whose downloads expire too soon."""

    @shared
    def keep(self, data: bytes, seconds: float) -> str:
        self._insert(files, handle=(handle := f"kept:{uuid4().hex}"), until=self.now + seconds, data=data)
        return handle

    @shared
    def expire(self, limit: int) -> bool:
        """Delete some of the files whose time is up. Returns whether there may be more."""
        over = select(files.c.handle).where(files.c.until < self.now).limit(limit)
        return self.sql.execute(delete(files).where(files.c.handle.in_(over))).rowcount == limit

    @shared
    def drop(self, handles: Iterable[str]) -> None:
        for handle in handles:
            self._delete(files, handle=handle)

    @shared
    def has(self, handle: str) -> bool:
        return self._value(files.c.until, handle=handle) is not None

    @shared
    def get(self, handle: str) -> bytes | None:
        data: bytes | None = self._value(files.c.data, handle=handle)
        return data


class Wakes(Rows):
    """Pending wake-ups of workflows.

    Each is stored with its cause, signalled after the commit, and deleted when the workflow reads the store.
    """

    def __init__(self, connection: Connection, locks: Locks) -> None:
        super().__init__(connection, locks)
        self.to_signal: dict[str, tuple[WorkflowRef, Signal]] = {}
        self._children: set[str] = set()

    @shared
    def add(self, wake: WorkflowRef, signal: Signal) -> None:
        """Store a wake-up, to signal after the commit.

        A transaction sends each workflow one signal: the first, unless that only says that a message is queued.
        """
        if wake.workflow in self._children:
            return
        # The position's lock covers a freed slot, so waking the next in its queue needs no second tree.
        if signal != "slot_freed":
            self.locks.workflow(wake.workflow)
        if wake.workflow not in self.to_signal:
            self._put(wakes, {"workflow": wake.workflow}, summary=wake.summary, at=self.now)
        elif self.to_signal[wake.workflow][1] != "message_queued":
            return
        self.to_signal[wake.workflow] = wake, signal

    @shared
    def add_child(self, wake: WorkflowRef, starter: WorkflowRef) -> None:
        """Store a workflow for `starter` to start, so that it shows as that one's child in Temporal."""
        self._insert(wakes, workflow=wake.workflow, summary=wake.summary, starter=starter.workflow, at=self.now)
        self._children.add(wake.workflow)
        self.add(starter, "child_opened")

    @in_workflow
    def children(self, starter: str) -> list[WorkflowRef]:
        return self._listed(_children, starter=starter)

    @in_workflow
    def clear(self, workflow: str) -> None:
        self.to_signal.pop(workflow, None)
        self._delete(wakes, workflow=workflow)

    def unread(self, before: float, grace: float, limit: int) -> list[WorkflowRef]:
        """The oldest wake-ups from before a time that nobody has read. A new child's waits `grace` seconds longer."""
        due = wakes.c.starter.is_(None) | (wakes.c.at <= before - grace)
        return self._listed(_wakes.where(wakes.c.at <= before, due).limit(limit))

    def among(self, workflows: Collection[str]) -> set[str]:
        """Those of the workflows that have a wake-up."""
        return set(self.sql.scalars(select(wakes.c.workflow).where(wakes.c.workflow.in_(workflows))))

    @shared
    def unstarted(self) -> set[str]:
        return {wake.workflow for wake in self._listed(_wakes.where(wakes.c.starter.is_not(None)))}

    def _listed(self, query: Select[*tuple[Any, ...]], **values: str) -> list[WorkflowRef]:
        return [WorkflowRef(workflow=row.workflow, summary=row.summary) for row in self.sql.execute(query, values)]
