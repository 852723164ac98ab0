"""What a turn resumes from: the conversation, the tool calls under way, and the commits."""

from sqlalchemy import bindparam, func, select

from retinue.adapters.store.locks import in_tree, in_turn
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import bundles, calls, checkpoints

_mine = checkpoints.c.ticket == bindparam("ticket")
_last = select(func.coalesce(func.max(checkpoints.c.seq), 0)).where(_mine)
_last_whole = _last.where(checkpoints.c.whole).correlate(None).scalar_subquery()
_current = select(checkpoints.c.data).where(_mine, checkpoints.c.seq >= _last_whole).order_by(checkpoints.c.seq)
_calls = select(calls).filter_by(ticket=bindparam("ticket"))


class Checkpoints(Rows):
    """An agent's stored conversation, in the executor's own format.

    Each checkpoint adds to it, or after a compaction holds all of it.
    """

    @in_turn
    def add(self, ticket: str, data: str, *, whole: bool) -> None:
        last = self.sql.scalar(_last, {"ticket": ticket}) or 0
        self._insert(checkpoints, ticket=ticket, seq=last + 1, whole=whole, data=data)

    @in_tree
    def current(self, ticket: str) -> list[str]:
        return list(self.sql.scalars(_current, {"ticket": ticket}))


class Calls(Rows):
    """The tool calls of the latest model reply, until a checkpoint holds their results.

    A call with no result has begun but not finished.
    """

    @in_turn
    def put(self, ticket: str, call: str, result: str | None) -> None:
        if not self._set(calls, {"ticket": ticket, "call": call}, result=result):
            self._insert(calls, ticket=ticket, call=call, result=result)

    @in_tree
    def of(self, ticket: str) -> dict[str, str | None]:
        return {row.call: row.result for row in self.sql.execute(_calls, {"ticket": ticket})}

    @in_turn
    def forget(self, ticket: str, call: str) -> None:
        self._delete(calls, ticket=ticket, call=call)

    @in_turn
    def clear(self, ticket: str) -> None:
        self._delete(calls, ticket=ticket)


class Bundles(Rows):
    @in_tree
    def put(self, ticket: str, data: bytes) -> None:
        self._put(bundles, {"ticket": ticket}, data=data)

    @in_tree
    def get(self, ticket: str) -> bytes | None:
        data: bytes | None = self._value(bundles.c.data, ticket=ticket)
        return data
