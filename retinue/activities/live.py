"""A turn's live text. It is stored with the lease's renewal, so at most once a second and in no write of its own."""

from retinue.adapters.models.replies import encodable
from retinue.adapters.store import Transaction
from retinue.domain.live import MAX_AT_ONCE, MAX_CHARACTERS, Live
from retinue.operations.tickets.shown_text import Blanker


class LiveText:
    def __init__(self, ticket: str) -> None:
        self._ticket = ticket
        self._shown: tuple[Live, ...] = ()
        self._stored: tuple[Live, ...] = ()

    def show(self, live: Live) -> None:
        # Half of an emoji is valid JSON but not UTF-8.
        end = live.but(text=encodable(live.text[-MAX_CHARACTERS:]), command=encodable(live.command))
        shown = {each.key: each for each in self._shown} | {live.key: end}
        self._shown = tuple(shown.values())[-MAX_AT_ONCE:]

    def clear(self) -> None:
        self._shown = ()

    def store(self, tx: Transaction) -> None:
        if (shown := self._shown) != self._stored:
            blanker = Blanker(tx)
            clean = [each.but(text=blanker.part(each.text), command=blanker.whole(each.command)) for each in shown]
            tx.slots.show(self._ticket, clean)
            self._stored = shown
