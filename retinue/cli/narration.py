"""The agents' words and their commands' output, as lines for a terminal. Each line is given once."""

from collections.abc import Iterator
from datetime import datetime

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR, clip
from retinue.operations.room.transcript import Line, lines_after

COMMANDS = ("shell", "agent_execute")
MAX_LINES = 20
"""The most lines of one text that are printed at once. The Ticket's transcript has the rest."""
MAX_WIDTH = 1000


class Narration:
    def __init__(self, id: str, since: datetime) -> None:
        self._id = id
        self._since = since
        self._read: dict[str, int] = {}
        self._printed: dict[str, dict[str, list[str]]] = {}
        """By Ticket and key, the whole lines of each live text as it last stood."""

    def news(self, tx: Transaction) -> list[tuple[datetime, str]]:
        """What is new, each with its time."""
        caller = Caller.person(tx.org, OPERATOR, direct=True)
        family = tx.tickets.family(tx.tickets.get(self._id))
        # The result follows at once, so the last words of a Ticket that works alone would be printed twice.
        alone = all(member.ended for member in family if member.id != self._id)
        found: list[tuple[datetime, str]] = []
        for ticket in family:
            if ticket.ended and ticket.changed_at < self._since:
                continue
            self._read[ticket.id], lines = lines_after(tx, caller, ticket.id, self._read.get(ticket.id, 0))
            wanted = [line for line in lines if not (line.final and alone and ticket.id == self._id)]
            found += self._of(tx, ticket, wanted, named=len(family) > 1)
        return found

    def _of(self, tx: Transaction, ticket: Ticket, lines: list[Line], *, named: bool) -> Iterator[tuple[datetime, str]]:
        printed, name = self._printed.get(ticket.id, {}), f"{ticket.position} " if named else ""
        for line in lines:
            if (
                line.at
                and line.at >= self._since
                and (line.kind == "said" or (line.kind == "result" and line.tool in COMMANDS))
            ):
                whole = line.text.rstrip().split("\n")
                new = min((_after(each, whole) for each in printed.values()), key=len, default=whole)
                yield from ((line.at, text) for text in _quoted(new, name, said=line.kind == "said"))
        self._printed[ticket.id] = {}
        for live in tx.slots.live(ticket.id):
            self._printed[ticket.id][live.key] = whole = live.text.split("\n")[:-1]
            if live.command and live.key not in printed:
                yield tx.now, f"{'':10}{name}$ {clip(' '.join(live.command.split()), MAX_WIDTH)}"
            new = _after(printed.get(live.key, []), whole)
            yield from ((tx.now, text) for text in _quoted(new, name, said=live.kind == "said"))


def _after(printed: list[str], lines: list[str]) -> list[str]:
    """The lines that follow those printed. Both are ends of one text, so either may lack its start."""
    if lines[: len(printed)] == printed:
        return lines[len(printed) :]
    last = printed[-3:]
    ends = (end for end in range(len(lines), len(last) - 1, -1) if lines[end - len(last) : end] == last)
    return lines[next(ends, 0) :]


def _quoted(lines: list[str], name: str, *, said: bool) -> list[str]:
    """Each line is marked, so that none can pass for one of Retinue's own."""
    more = [f"… {len(lines) - MAX_LINES:,} more lines"] if len(lines) > MAX_LINES else []
    kept = [*lines[:MAX_LINES], *more] if said else [*more, *lines[-MAX_LINES:]]
    return [f"{'':10}{name}{'>' if said else '│'} {clip(line, MAX_WIDTH)}".rstrip() for line in kept]
