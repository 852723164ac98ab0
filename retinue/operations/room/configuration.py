"""Editing team.yml in the room. An edit is reviewed first, and only what the review showed can be applied."""

import hashlib
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import chain
from pathlib import Path

from retinue.adapters.config import Checked, read_team
from retinue.adapters.git.texts import CONFLICT, merged
from retinue.adapters.store import Transaction
from retinue.domain.board import Task
from retinue.domain.config.differences import Difference, differences
from retinue.domain.errors import Refused
from retinue.domain.org import Org
from retinue.domain.scope import Caller
from retinue.domain.ticket import Ticket
from retinue.operations.room.owners import require_owner
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from retinue.operations.team.removed_positions import stranded_tasks, stranded_tickets
from retinue.operations.tickets.policy_changes import in_question, lapsed


@dataclass(frozen=True)
class Edit:
    text: str
    version: int
    """The version that it was made from."""
    combined: bool = False
    """Whether later versions' changes have just been merged into it."""


@dataclass(frozen=True)
class Review:
    """What an edit would do if it were applied now."""

    checked: Checked | None = None
    clashes: list[int] = field(default_factory=list)
    """The lines at which it has two people's changes, for its author to choose between."""
    diff: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    tickets: list[tuple[Ticket, str | None]] = field(default_factory=list)
    tasks: list[tuple[Task, str | None]] = field(default_factory=list)
    lapsing: list[Ticket] = field(default_factory=list)
    empty: bool = False
    locks_out: bool = False
    """Whether its author would no longer be an owner, and so could not take it back."""
    sets_aside: bool = False

    @property
    def grave(self) -> bool:
        return self.empty or self.locks_out

    @property
    def seal(self) -> str:
        """A digest of what the review shows. It changes if the text, the version in force or the affected work does."""
        work = [(ticket.id, decider) for ticket, decider in self.tickets] + [(task.id, to) for task, to in self.tasks]
        work += [(ticket.id, None) for ticket in self.lapsing]
        return hashlib.sha256(ascii([self.diff, self.differences, work, self.sets_aside]).encode()).hexdigest()


def in_force(tx: Transaction, caller: Caller) -> Edit:
    return of_version(tx, caller, tx.teams.version())


def of_version(tx: Transaction, caller: Caller, version: int) -> Edit:
    """The edit that would put this version's text in force."""
    require_owner(tx, caller)
    if not 0 < version <= tx.teams.version():
        raise Refused("NO_EARLIER_VERSION", tx.phrase("stale"))
    return Edit(_text(tx, version), tx.teams.version())


async def up_to_date(runtime: Runtime, caller: Caller, edit: Edit) -> Edit:
    """The edit, with what others have applied since it began. Otherwise applying it would undo their changes."""
    base, current = await runtime.read(lambda tx: (_text(tx, edit.version), in_force(tx, caller)))
    if base == current.text:
        return Edit(edit.text, current.version)
    text = await merged(base, edit.text.replace("\0", "\u2400"), current.text, ("yours", f"v{current.version}"))
    return Edit(text, current.version, combined=True)


def review(tx: Transaction, caller: Caller, edit: Edit) -> Review:
    current, lines = in_force(tx, caller), edit.text.split("\n")
    if clashes := [number for number, line in enumerate(lines, 1) if line.startswith(CONFLICT)]:
        return Review(clashes=clashes)
    checked = read_team(edit.text, tx.home.preset_ids())
    if checked.team is None:
        return Review(checked)
    before, after = tx.org, Org(checked.team, chain(*tx.teams.members(current.version).values()))
    return Review(
        checked,
        diff=list(unified_diff(current.text.splitlines(), edit.text.splitlines(), n=2, lineterm=""))[2:],
        differences=differences(before, after),
        tickets=list(stranded_tickets(tx, after)),
        tasks=list(stranded_tasks(tx, before, after)),
        lapsing=[each for each in in_question(tx, after) if lapsed(tx, each, after) and not lapsed(tx, each)],
        empty=all(line.strip()[:1] in ("", "#") for line in lines),
        locks_out=not after.is_owner(caller.name),
        sets_aside=versions.unapplied(tx),
    )


@dataclass(frozen=True)
class Applied:
    version: int
    review: Review
    set_aside: Path | None


def apply(tx: Transaction, caller: Caller, edit: Edit, seal: str, understood: bool) -> Applied | None:
    """Put an edit in force. None, and no change, if it would now do anything but what its review showed."""
    found = review(tx, caller, edit)
    if not found.diff or found.seal != seal or edit.version != tx.teams.version() or (found.grave and not understood):
        return None
    set_aside = versions.set_aside(tx)
    return Applied(versions.apply(tx, edit.text, caller.name), found, set_aside)


def _text(tx: Transaction, version: int) -> str:
    """With the line endings that a browser's text box gives it."""
    return tx.teams.text(version).replace("\r\n", "\n")
