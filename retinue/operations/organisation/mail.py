"""Mail and announcements. Neither assigns work."""

from typing import Annotated, Literal

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.config.team import MailKind
from retinue.domain.errors import Refused
from retinue.domain.letter import Letter
from retinue.domain.mail import check_mail
from retinue.domain.scope import Caller, role_of
from retinue.domain.values import RETINUE
from retinue.operations.acts import Act, audit
from retinue.operations.messages import letters

Body = Annotated[str, Field(max_length=10_000)]


class Send(Act):
    """Leave mail for a position. An agent reads it at its next turn; it starts no work."""

    name = "team_mail_send"

    to: str
    body: Body
    kind: MailKind = "note"
    refs: tuple[Annotated[str, Field(max_length=200)], ...] = Field((), max_length=20)

    def run(self, tx: Transaction, caller: Caller) -> Letter:
        caller.require_public("send mail")
        ruling = check_mail(tx.org, caller.seat, self.to, self.kind)
        if ruling.code in (None, "ACL_DENY"):
            _require_body(self.body)
        letter = letters.send(tx, caller.seat, ruling.enforce(), self.kind, self.body, refs=self.refs)
        audit(tx, caller, "mail", f"{self.kind} to {self.to}")
        return letter


class Receive(Act):
    """Read your unread mail; or with `all`, the latest mail in your view."""

    name = "team_mail_recv"

    all: bool = False

    def run(self, tx: Transaction, caller: Caller) -> list[Letter]:
        if not self.all:
            return tx.mail.unread(caller.seat, 50, mark=caller.reads_own_mail)
        return [
            letter if _may_read(caller, letter) else letter.but(body=PRIVATE, refs=())
            for letter in tx.mail.latest(50, caller.sees)
            if letter.kind not in ("announcement", "heartbeat") or caller.position in (letter.sender, letter.recipient)
        ]


class Announce(Act):
    """Tell your team and those above it, or if you lead the root, the whole organisation."""

    name = "team_announce"

    scope: Literal["team", "org"]
    body: Body

    def run(self, tx: Transaction, caller: Caller) -> str:
        caller.require_public("announce anything")
        org, sender = tx.org, caller.seat
        at_root = org.node_of(sender) == org.team.org
        if not org.leads(sender) or caller.scopes.authority == "self" or (self.scope == "org" and not at_root):
            who = "the root's orchestrator" if self.scope == "org" else "an orchestrator"
            raise Refused("BROADCAST_FORBIDDEN", f"Only {who} announces to the {self.scope}; mail them instead.")
        _require_body(self.body)
        near = (*org.members(org.node_of(sender)), *org.superiors(sender))
        recipients = [
            id
            for id in (org.subordinates(sender) if self.scope == "org" else near)
            if check_mail(org, sender, id, "note").allowed
            and self.scope in (role_of(org, id).subscription or [self.scope])
        ]
        for recipient in recipients:
            letters.send(tx, sender, recipient, "announcement", self.body)
        audit(tx, caller, "announcement", f"to the {self.scope}, {len(recipients)} position(s)")
        return f"Announced to {len(recipients)} position(s)."


def _may_read(caller: Caller, letter: Letter) -> bool:
    parties = (letter.sender, letter.recipient)
    return caller.position in parties or all(caller.reads(party) for party in parties if party != RETINUE)


def _require_body(body: str) -> None:
    if not body.strip():
        raise Refused("EMPTY_BODY", "The body is empty; say what the reader should know.")
