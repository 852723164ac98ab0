"""Each person's Requests, indexed so that a page of them costs the same however many are open."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Select, exists, select

from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import effects, inboxes, requests
from retinue.domain.request import Request
from retinue.domain.values import OPERATOR

OTHERS = ""
"""The inbox of the Requests for other people that the operator may answer for them."""

_filed = select(requests.c.data).join(inboxes, inboxes.c.request == requests.c.seq)


def _open_for(identity: str) -> Select[str]:
    """Finds what `Request.names` does, those past their deadline included."""
    theirs = [identity.casefold(), *([OTHERS] if identity == OPERATOR else [])]
    return _filed.where(inboxes.c.responder.in_(theirs), inboxes.c.state == "open")


class Inboxes(Rows):
    @shared
    def file(self, request: Request) -> None:
        """Put a stored Request in its responders' inboxes, or take it out once there is nothing left to do."""
        seq = self._value(requests.c.seq, id=request.id)
        self._delete(inboxes, request=seq)
        responders = {responder.casefold() for responder in request.responders}
        if request.state == "open":
            at = request.expires_at or request.chase_at
            responders |= {OTHERS} if OPERATOR not in responders and request.names(OPERATOR) else set()
        elif request.may_ask_again:
            at = request.settled_at
        else:
            return
        row = {"state": request.state, "at": at.timestamp() if at else 0, "expires": bool(request.expires_at)}
        for responder in responders:
            self._insert(inboxes, request=seq, responder=responder, **row)

    def unanswered(self, identity: str) -> Iterator[Request]:
        """The open, unexpired Requests that name this responder. The soonest to expire comes first."""
        live = inboxes.c.state == "open", ~inboxes.c.expires | (inboxes.c.at >= self.now)
        return self._of(identity, _filed.where(*live).order_by(inboxes.c.at, inboxes.c.request))

    @shared
    def has_open(self, identity: str) -> bool:
        """Whether any open Request names this person."""
        return self._first(Request, _open_for(identity)) is not None

    @shared
    def shown_in(self, thread: str, identity: str) -> Iterator[Request]:
        """The open Requests that name this person, and for which a message is stored in this conversation."""
        # The addition keeps the walk along the Request's few messages, and not along the conversation's many.
        here = exists().where(effects.c.request == requests.c.id, effects.c.thread + "" == thread)
        return self._batched(Request, _open_for(identity).where(here).order_by(inboxes.c.at, inboxes.c.request))

    def of_others(self) -> Iterator[Request]:
        return self.unanswered(OTHERS)

    def missed(self, identity: str, since: datetime) -> Iterator[Request]:
        """The approvals that have expired since then and may be asked for again, the latest first."""
        lately = inboxes.c.state == "expired", inboxes.c.at >= since.timestamp()
        return self._of(identity, _filed.where(*lately).order_by(inboxes.c.at.desc(), inboxes.c.request.desc()))

    def _of(self, identity: str, query: Select[str]) -> Iterator[Request]:
        return self._batched(Request, query.where(inboxes.c.responder == identity.casefold()))
