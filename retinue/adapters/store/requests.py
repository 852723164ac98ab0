"""Requests, and which Tickets wait on them."""

from functools import partial

from sqlalchemy import Connection, bindparam, exists, select

from retinue.adapters.store.inboxes import Inboxes
from retinue.adapters.store.locks import Locks, in_tree, shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import inboxes, requests, waits
from retinue.domain.errors import Refused
from retinue.domain.request import Request, Wait
from retinue.domain.subjects import Purpose

_data = select(requests.c.data)
_named = _data.filter_by(id=bindparam("id"))
_asked_by = _data.where(requests.c.ticket.in_(bindparam("tickets"))).order_by(requests.c.seq)
_waited_on = (
    select(requests.c.data, waits.c.call)
    .join(waits, waits.c.request == requests.c.id)
    .where(waits.c.ticket == bindparam("ticket"))
    .order_by(requests.c.seq)
)


def _lock(locks: Locks, request: Request) -> bool:
    """Lock a Request's tree. Any tree may wait on one with a shared key, so that one needs the whole installation."""
    if request.ticket and not request.shared_key:
        return locks.tree_of(request.ticket)
    locks.everything()
    return False


class Requests(Rows):
    def __init__(self, connection: Connection, locks: Locks) -> None:
        super().__init__(connection, locks)
        self._inboxes = Inboxes(connection, locks)

    @shared
    def get(self, id: str) -> Request:
        if found := self._locked(Request, partial(_lock, self.locks), _named, id=id):
            return found[0]
        raise Refused("REQUEST_NOT_FOUND", f"There is no request {id}; `retinue inbox` lists the open ones.")

    @shared
    def add(self, request: Request) -> None:
        _lock(self.locks, request)
        columns = request.model_dump(include={"id", "ticket", "state"})
        self._insert(requests, **columns, shared_key=request.shared_key, data=stored(request))
        self._inboxes.file(request)

    @shared
    def swap(self, request: Request, was: str) -> bool:
        """Save a Request if its state is still `was`, so that exactly one of answer, timer and withdrawal wins."""
        _lock(self.locks, request)
        still = {"id": request.id, "state": was}
        if won := self._set(requests, still, state=request.state, data=stored(request)):
            self._inboxes.file(request)
        return won

    def open(self, purpose: Purpose | None = None) -> list[Request]:
        wanted = [self._field(requests, "subject", "purpose") == purpose] if purpose else []
        return self._all(Request, _data.where(requests.c.state == "open", *wanted).order_by(requests.c.seq))

    def overdue_without_ticket(self, limit: int) -> list[Request]:
        """The open Requests past their deadline that no Ticket's timer will expire."""
        # Written so that the walk is along the Requests without a Ticket, and not along all that are open.
        unowned = requests.c.ticket.is_(None), requests.c.state + "" == "open"
        overdue = exists().where(inboxes.c.request == requests.c.seq, inboxes.c.at <= self.now)
        return self._all(Request, _data.where(*unowned, overdue).limit(limit))

    @shared
    def latest(self, purpose: Purpose, shared_key: str) -> Request | None:
        latest = self._all(Request, _data.where(requests.c.shared_key == shared_key).order_by(requests.c.seq.desc()))
        return next((request for request in latest if request.purpose == purpose), None)

    @in_tree
    def of_ticket(self, ticket: str, *relatives: str) -> list[Request]:
        """The Requests of a Ticket, and of these others in its tree, oldest first."""
        return self._all(Request, _asked_by, tickets=[ticket, *relatives])


class Waits(Rows):
    @in_tree
    def add(self, ticket: str, request: str, call: str | None) -> None:
        self._put(waits, {"ticket": ticket, "request": request}, call=call)

    @in_tree
    def remove(self, ticket: str, request: str) -> None:
        self._delete(waits, ticket=ticket, request=request)

    @in_tree
    def of(self, ticket: str) -> list[Wait]:
        rows = self.sql.execute(_waited_on, {"ticket": ticket}).all()
        return [Wait(request=Request.model_validate_json(data), call=call) for data, call in rows]

    @shared
    def on(self, request: str) -> list[str]:
        if self.locks.side_by_side and (found := self._one(Request, requests, id=request)):
            _lock(self.locks, found)
        return list(self.sql.scalars(select(waits.c.ticket).where(waits.c.request == request).order_by(waits.c.ticket)))
