"""Signing in to the room: a link that works once, for a session that lasts while its person is admitted."""

import secrets

from retinue.adapters.server_file import room_address
from retinue.adapters.store import Transaction
from retinue.domain.errors import Refused

LINK_MINUTES = 10
SESSION_SECONDS = 7 * 24 * 3600


def offer_link(tx: Transaction, identity: str, minutes: float = LINK_MINUTES) -> str:
    if not tx.org.admits(identity):
        raise Refused("PERMISSION_DENIED", tx.phrase("no room", who=identity))
    tx.passes.add("link", code := secrets.token_urlsafe(24), identity, minutes * 60)
    # After the #, the code reaches no log, and no preview of the link can use it up.
    return f"{room_address(tx.home)}/room/enter#{code}"


def enter(tx: Transaction, code: str) -> str | None:
    """Exchange a link's code for the secret of a new session. None if the code is not valid."""
    if (identity := tx.passes.holder("link", code)) is None:
        return None
    tx.passes.remove("link", code)
    tx.passes.add("session", session := secrets.token_urlsafe(32), identity, SESSION_SECONDS)
    tx.audit.add("sign-in", identity, None, "to the team room")
    return session


def visitor(tx: Transaction, session: str) -> str | None:
    identity = tx.passes.holder("session", session)
    return identity if identity and tx.org.admits(identity) else None
