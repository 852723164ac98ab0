"""Effects, and which Ticket each message in a chat belongs to."""

from sqlalchemy import bindparam, select

from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import effects, posts
from retinue.adapters.store.tickets import Superseded
from retinue.domain.chat import Address
from retinue.domain.effect import Effect

_data = select(effects.c.data).order_by(effects.c.seq)
_keyed = _data.filter_by(key=bindparam("key"))
_having = _data.filter_by(state=bindparam("state"), workflow=bindparam("workflow"))
_post = select(posts).filter_by(channel=bindparam("channel"), peer=bindparam("peer"), message=bindparam("message"))


class Effects(Rows):
    @shared
    def add(self, effect: Effect) -> None:
        self._lock(effect)
        columns = effect.model_dump(include={"key", "request", "state", "revision"})
        thread = effect.address.thread if effect.address else None
        self._insert(effects, **columns, thread=thread, workflow=effect.performer.workflow, data=stored(effect))

    @shared
    def save(self, effect: Effect) -> Effect:
        """Save an Effect if its revision is unchanged.

        A frozen worker could otherwise make a sent message pending again.
        """
        self._lock(effect)
        forgotten = effect.secret and effect.state != "pending"
        saved = effect.but(revision=effect.revision + 1, message=None if forgotten else effect.message)
        unchanged = {"key": effect.key, "revision": effect.revision}
        if not self._set(effects, unchanged, state=saved.state, revision=saved.revision, data=stored(saved)):
            raise Superseded(effect.key)
        return saved

    @shared
    def get(self, key: str) -> Effect | None:
        return next(iter(self._locked(Effect, self._lock, _keyed, key=key)), None)

    @shared
    def having(self, state: str, workflow: str) -> list[Effect]:
        self.locks.workflow(workflow)
        return self._all(Effect, _having, state=state, workflow=workflow)

    def pending(self, channel: str | None = None) -> list[Effect]:
        there = [effects.c.thread.startswith(f"{channel}:", autoescape=True)] if channel else []
        return self._all(Effect, _data.where(effects.c.state == "pending", *there))

    def performers(self) -> list[str]:
        """The workflows that have something left to send."""
        return list(self.sql.scalars(select(effects.c.workflow).where(effects.c.state == "pending").distinct()))

    @shared
    def cards(self, request: str) -> list[Effect]:
        found = self._locked(Effect, self._lock, _data.where(effects.c.request == request))
        return [effect for effect in found if effect.address and not effect.replaces]

    def _lock(self, effect: Effect) -> bool:
        return self.locks.workflow(effect.performer.workflow)


class Posts(Rows):
    @shared
    def add(self, address: Address, message: str, ticket: str | None, request: str | None = None) -> None:
        key = {"channel": address.channel, "peer": address.peer, "message": message}
        self._put(posts, key, ticket=ticket, request=request)

    @shared
    def has(self, address: Address, message: str) -> bool:
        return self._value(posts.c.message, channel=address.channel, peer=address.peer, message=message) is not None

    @shared
    def about(self, address: Address, message: str | None) -> tuple[str | None, str | None]:
        """The Ticket and the Request that a message belongs to."""
        key = {"channel": address.channel, "peer": address.peer, "message": message}
        row = self.sql.execute(_post, key).first() if message else None
        return (row.ticket, row.request) if row else (None, None)
