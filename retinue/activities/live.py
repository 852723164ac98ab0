"""A step's live text. It is stored at most once a second, and for a turn in the write that counts its time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from retinue.adapters.store import Transaction
from retinue.domain.live import MAX_AT_ONCE, Live
from retinue.operations.tickets.shown_text import Blanker


class LiveText:
    def __init__(self, ticket: str) -> None:
        self._ticket = ticket
        self._shown: tuple[Live, ...] = ()
        self._stored: tuple[Live, ...] = ()

    @property
    def changed(self) -> bool:
        return self._shown != self._stored

    def show(self, live: Live) -> None:
        """Add a text, or replace the one with its key. An empty one takes that away."""
        shown = {each.key: each for each in self._shown} | {live.key: live}
        self._shown = tuple(each for each in shown.values() if each.text or each.command)[-MAX_AT_ONCE:]

    def clear(self) -> None:
        self._shown = ()

    @contextmanager
    def storing(self) -> Iterator[Callable[[Transaction], None]]:
        """Give the operation that stores the text. That may be undone and run again, so it counts only at the end."""
        shown, changed = self._shown, self.changed

        def store(tx: Transaction) -> None:
            if changed:
                blanker = Blanker(tx)
                clean = [each.but(text=blanker.part(each.text), command=blanker.whole(each.command)) for each in shown]
                tx.slots.show(self._ticket, clean)

        yield store
        if changed:
            self._stored = shown
