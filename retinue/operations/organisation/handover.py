"""Replacing a position's occupant. The position keeps its mailbox, memory, tasks and Tickets."""

from dataclasses import replace

from pydantic import Field

from retinue.adapters.config import read_team, with_occupant, with_requests_moved
from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.board import Task, changed
from retinue.domain.config.team import Account, Occupant, Position, preset_id
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.scope import Caller
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE, Value, clip
from retinue.operations.acts import Act, audit
from retinue.operations.messages import letters
from retinue.operations.organisation import memory
from retinue.operations.team import versions
from retinue.operations.tickets.lifecycle import request_stop


class Handover(Value):
    note: str
    tasks: int
    tickets: int
    cancelled: int
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.note, *self.warnings])


class Replace(Act):
    """Put another agent or person in a position below you."""

    name = "team_replace"

    position: str
    occupant: str = Field(description="A preset, or a person as channel:userId.", pattern=r"^\S+$", max_length=200)

    def prepare(self, tx: Transaction, caller: Caller) -> tuple[Position, Occupant, str]:
        """Run every check that can refuse, before anything changes. Returns the new text of team.yml too."""
        position = tx.org.position(self.position)
        if position is None:
            raise Refused("TARGET_NOT_FOUND", f"{self.position} is not a position; use an id from team.yml.")
        if not caller.commands(position.id):
            raise Refused("PERMISSION_DENIED", f"Only a superior of {position.id} or an owner replaces it; ask one.")
        channel, _, user = self.occupant.partition(":")
        if channel and user and "@" not in channel:
            # A position admits its holder. An agent's request goes to an owner anyway.
            if not (caller.owner or caller.agent or tx.org.admits(self.occupant)):
                raise Refused("PERMISSION_DENIED", f"{self.occupant} is not admitted yet; ask an owner to admit them.")
            occupant = Occupant(kind="human", im=(Account(channel=channel, user_id=user),))
        elif preset_id(self.occupant.partition("@")[0]) in (presets := tx.home.preset_ids()):
            occupant = Occupant(kind="agent", preset=self.occupant)
        else:
            raise Refused("PRESET_NOT_FOUND", f"Name a person as channel:userId, or a preset: {', '.join(presets)}.")
        self._memory(tx, position, "…").shelf(self._as(caller))
        read_team(text := with_occupant(versions.editable(tx), position.id, occupant)).require()
        return position, occupant, text

    def run(self, tx: Transaction, caller: Caller) -> Handover:
        if caller.owner and not caller.agent and names_a_team(tx, self.occupant) and tx.org.position(self.position):
            return self._by_a_team(tx, caller)
        position, occupant, text = self.prepare(tx, caller)
        tasks = [task for task in tx.tasks.listed(only_live=True) if task.assignee == position.id]
        tickets = tx.tickets.open_at(position.id)
        cancel = position.handover.reassign_open_tasks == "cancel"
        # Only the new occupant may read what the work is; everyone else gets ids.
        note, letter = (_note(tx, position, occupant, tasks, tickets, full=full) for full in (False, True))
        for task in tasks if cancel else ():
            tx.tasks.swap(changed(task, "cancel", caller, None, tx.now))
        for ticket in tickets:
            if cancel:
                request_stop(tx, ticket, caller.name, f"{position.id} has a new occupant.")
            else:
                tx.inputs.add(ticket.id, Input(kind="notice", sender=RETINUE, text=note))
        if position.handover.inherit_memory != "private":
            self._memory(tx, position, note).run(tx, self._as(caller))
        audit(tx, caller, "handover", f"{_named(position.occupant)} → {_named(occupant)}", about=position.id)
        versions.apply(tx, text, caller.name)
        letters.send(tx, caller.position or caller.name, position.id, "handover", letter)
        unknown = {account.channel for account in occupant.im} - {"local", *tx.home.settings().channels}
        return Handover(
            warnings=tuple(f"retinue.yml has no channel {name}, so they cannot be reached." for name in unknown),
            note=note,
            tasks=len(tasks),
            tickets=len(tickets),
            cancelled=cancel * (len(tasks) + len(tickets)),
        )

    def _by_a_team(self, tx: Transaction, caller: Caller) -> Handover:
        """A team fits in no position, so the position's requests go to the team's lead. Its open work stays."""
        versions.apply(tx, with_requests_moved(versions.editable(tx), self.position, self.occupant), caller.name)
        audit(tx, caller, "handover", f"{self.position} → {self.occupant}", about=self.position)
        note = tx.phrase("requests moved", position=self.position, lead=self.occupant)
        return Handover(note=note, tasks=0, tickets=0, cancelled=0)

    def _memory(self, tx: Transaction, position: Position, note: str) -> memory.Save:
        node = tx.org.node_of(position.id)
        return memory.Save(
            level=position.handover.inherit_memory, content=clip(note, 4000), kind="handover", team_id=node
        )

    def _as(self, caller: Caller) -> Caller:
        """The caller, outside any direct chat. The note holds nothing from the conversation, so it can be shared."""
        return replace(caller, private_to=None)


def names_a_team(tx: Transaction, occupant: str) -> bool:
    """Whether a new occupant means the team that a position of that name leads. A preset's name means the preset."""
    return tx.org.leads(occupant) and preset_id(occupant) not in tx.home.preset_ids()


def _note(
    tx: Transaction, position: Position, occupant: Occupant, tasks: list[Task], tickets: list[Ticket], *, full: bool
) -> str:
    shelves = [] if position.restricted else [f"team:{tx.org.node_of(position.id)}"]
    work = [
        *((task.id, task.status, task.title) for task in tasks),
        *((each.id, each.state, PRIVATE if each.private_to else each.title) for each in tickets),
    ]
    excerpts = (clip(" ".join(each.content.split()), 40) for each in tx.memories.latest(shelves, 5 if full else 0))
    policy = position.handover
    return "\n".join(
        [
            f"Handover of {position.id}: {_named(position.occupant)} → {_named(occupant)}.",
            f"Open work ({len(work)}), policy {policy.reassign_open_tasks}:",
            *(f"- {'  '.join(row if full else row[:2])}" for row in work[:40]),
            f"Team memory ({tx.memories.count(shelves)}); this note is kept as {policy.inherit_memory}.",
            *(f"- {excerpt}" for excerpt in excerpts),
        ]
    )


def _named(occupant: Occupant) -> str:
    return ", ".join(occupant.identities) or f"the agent {occupant.preset}"
