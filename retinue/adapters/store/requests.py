"""Requests, and which Tickets wait on them."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, exists, select

from retinue.adapters.store.inboxes import Inboxes
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import inboxes, requests, waits
from retinue.domain.errors import Refused
from retinue.domain.request import Request, Wait
from retinue.domain.subjects import Purpose

_data = select(requests.c.data)
_waited_on = (
    select(requests.c.data, waits.c.call)
    .join(waits, waits.c.request == requests.c.id)
    .where(waits.c.ticket == bindparam("ticket"))
    .order_by(requests.c.seq)
)


class Requests(Rows):
    def __init__(self, connection: Connection, now: datetime, inboxes: Inboxes) -> None:
        super().__init__(connection, now)
        self._inboxes = inboxes

    def get(self, id: str) -> Request:
        if request := self._one(Request, requests, id=id):
            return request
        raise Refused("REQUEST_NOT_FOUND", f"There is no request {id}; `retinue inbox` lists the open ones.")

    def add(self, request: Request) -> None:
        columns = request.model_dump(include={"id", "ticket", "state"})
        self._insert(requests, **columns, shared_key=request.shared_key, data=request.model_dump_json())
        self._inboxes.file(request)

    def swap(self, request: Request, was: str) -> bool:
        """Save a Request if its state is still `was`, so that exactly one of answer, timer and withdrawal wins."""
        still = {"id": request.id, "state": was}
        if won := self._set(requests, still, state=request.state, data=request.model_dump_json()):
            self._inboxes.file(request)
        return won

    def open(self) -> list[Request]:
        return self._all(Request, _data.where(requests.c.state == "open").order_by(requests.c.seq))

    def overdue_without_ticket(self, limit: int) -> list[Request]:
        """The open Requests past their deadline that no Ticket's timer will expire."""
        # Written so that the walk is along the Requests without a Ticket, and not along all that are open.
        unowned = requests.c.ticket.is_(None), requests.c.state + "" == "open"
        overdue = exists().where(inboxes.c.request == requests.c.seq, inboxes.c.at <= self.now)
        return self._all(Request, _data.where(*unowned, overdue).limit(limit))

    def latest(self, purpose: Purpose, shared_key: str) -> Request | None:
        latest = self._all(Request, _data.where(requests.c.shared_key == shared_key).order_by(requests.c.seq.desc()))
        return next((request for request in latest if request.purpose == purpose), None)

    def of_ticket(self, ticket: str) -> list[Request]:
        return self._all(Request, _data.where(requests.c.ticket == ticket).order_by(requests.c.seq))


class Waits(Rows):
    def add(self, ticket: str, request: str, call: str | None) -> None:
        self._put(waits, {"ticket": ticket, "request": request}, call=call)

    def remove(self, ticket: str, request: str) -> None:
        self._delete(waits, ticket=ticket, request=request)

    def of(self, ticket: str) -> list[Wait]:
        rows = self.sql.execute(_waited_on, {"ticket": ticket})
        return [Wait(request=Request.model_validate_json(data), call=call) for data, call in rows]

    def on(self, request: str) -> list[str]:
        return list(self.sql.scalars(select(waits.c.ticket).where(waits.c.request == request).order_by(waits.c.ticket)))
