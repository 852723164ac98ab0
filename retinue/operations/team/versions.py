"""Changing team.yml. A change is validated whole, stored as a version, and in force everywhere at once."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from difflib import unified_diff
from pathlib import Path

from retinue.adapters.config import read_team, read_text, template, with_chat_moved, with_identity
from retinue.adapters.store import Transaction
from retinue.domain.chat import Message, Trigger
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.org import Org
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import Stranger
from retinue.domain.text import cards
from retinue.domain.values import OPERATOR, Value
from retinue.operations.ids import new_id
from retinue.operations.messages.outbox import direct_chats, post, respond
from retinue.operations.team.removed_positions import reassign_work, work_in_removed
from retinue.operations.tickets.policy_changes import announce_change, withdraw_outdated_budget_requests

PAIRING_SECONDS = 15 * 60


def apply(tx: Transaction, text: str, by: str = OPERATOR, undoes_to: int | None = None) -> int:
    version = tx.teams.version()
    if not version or text != tx.teams.text(version):
        read_team(text).require()
        version = _add_version(tx, text, by, version if undoes_to is None else undoes_to, tx.teams.members(version))
    # Written before the commit: if that is lost, the file is adopted at the next start.
    if _file_text(tx) != text:
        if tx.home.settings().database.url_env:
            # There an edit starts from the stored version, and not from this machine's file.
            set_aside(tx)
        tx.home.write_team(text)
    return version


def unapplied(tx: Transaction) -> bool:
    """Whether the home's file holds an edit that was never in force."""
    return tx.home.team_file.exists() and ((text := _file_text(tx)) is None or not tx.teams.has(text))


def set_aside(tx: Transaction) -> Path | None:
    """Move an edit that was never in force out of the home's file, and return where it is now."""
    if not unapplied(tx):
        return None
    # Read before any file is touched, since this may have the operation start again.
    in_force = tx.teams.text(tx.teams.version())
    kept = tx.home.set_team_aside()
    tx.home.write_team(in_force)
    return kept


def _file_text(tx: Transaction) -> str | None:
    try:
        return read_text(tx.home.team_file)
    except RetinueError:
        return None


def sync_members(tx: Transaction, channel: str, users: Collection[str]) -> None:
    """Store the users whom a platform vouches for.

    They are part of the policy, so a change is a new version. The file stays as it is.
    """
    version, identities = tx.teams.version(), sorted(f"{channel}:{user}" for user in users)
    members = tx.teams.members(version)
    if identities != members.get(channel, []):
        _add_version(tx, tx.teams.text(version), channel, tx.teams.undoes_to(version), members | {channel: identities})


def _add_version(tx: Transaction, text: str, by: str, undoes_to: int, members: dict[str, list[str]]) -> int:
    before = tx.org
    version = tx.add_version(text, by, undoes_to, members)
    tx.audit.add("configuration", by, None, f"version {version}")
    # Whoever is put back must sign in again: their old session may be why they were taken out.
    tx.passes.keep_only(lambda identity: before.admits(identity) and tx.org.admits(identity))
    announce_change(tx, before)
    reassign_work(tx, before)
    withdraw_outdated_budget_requests(tx, before)
    return version


def adopt_file(tx: Transaction) -> int:
    """Put the home's team.yml in force. An empty home starts with the solo team."""
    if tx.home.team_file.exists():
        return apply(tx, read_text(tx.home.team_file))
    return apply(tx, tx.teams.text(version) if (version := tx.teams.version()) else template("solo"))


def adopt_first_file(tx: Transaction) -> None:
    """Adopt team.yml only if no version is stored.

    A command that is not about configuration must not put an edit in force.
    """
    if not tx.teams.version():
        adopt_file(tx)


def adopt_own_file(tx: Transaction) -> None:
    """Adopt team.yml, unless a shared database already has a version.

    Machines that share one each have a file, possibly stale, so there only `apply` changes the team.
    """
    if not tx.home.settings().database.url_env or not tx.teams.version():
        adopt_file(tx)


class Applied(Value):
    version: int
    consequences: tuple[str, ...] = ()
    """What happens to the work of positions that are gone, and where an unfinished edit was kept."""


class Version(Value):
    version: int
    by: str
    at: datetime
    diff: str
    """The changes from the version before."""


def replace(tx: Transaction, text: str, by: str = OPERATOR) -> Applied:
    """Put another text in force. The home's file becomes a version first, so that `rollback` can bring it back."""
    consequences = work_in_removed(tx, tx.org, Org(read_team(text).require()))
    kept = _keep_file(tx, text)
    return Applied(version=apply(tx, text, by), consequences=(*consequences, *kept))


def history(tx: Transaction, limit: int = 20, before: int | None = None) -> list[Version]:
    def diff(version: int) -> str:
        old, new = (tx.teams.text(each).splitlines() for each in (version - 1, version))
        return "\n".join(list(unified_diff(old, new, n=0, lineterm=""))[2:])

    return [
        Version(version=version, by=by, at=datetime.fromtimestamp(at, UTC), diff=diff(version))
        for version, by, at in tx.teams.history(limit, before or tx.teams.version() + 1)
    ]


def _keep_file(tx: Transaction, applying: str | None = None) -> list[str]:
    """Make the home's file a version. One that cannot be a version is set aside, which the returned line says."""
    if tx.home.team_file.exists():
        with suppress(RetinueError):
            adopt_own_file(tx)
    kept = None if applying is not None and applying == _file_text(tx) else set_aside(tx)
    return [f"team.yml held an edit that was never in force. It is kept in {kept}."] if kept else []


def initialise(tx: Transaction, name: str) -> int:
    """Write team.yml from a template. The owners are kept, so that `retinue connect` may come first."""
    solo, chosen = template("solo"), template(name)
    for owner in tx.org.team.policy.owners:
        solo, chosen = with_identity(solo, "owners", owner), with_identity(chosen, "owners", owner)
    if tx.home.team_file.exists() and read_text(tx.home.team_file) not in (solo, chosen):
        raise Refused("ALREADY_CONFIGURED", f"{tx.home.team_file} exists; edit it, or move it away and run this again.")
    return apply(tx, chosen)


def rollback(tx: Transaction, to: int | None = None, by: str = OPERATOR) -> Applied:
    """Put an earlier version in force, and return its number. By default each call goes one version further back."""
    with suppress(RetinueError):
        adopt_own_file(tx)
    earlier = tx.teams.undoes_to(tx.teams.version()) if to is None else to
    if not 0 < earlier <= tx.teams.version():
        raise Refused("NO_EARLIER_VERSION", "team.yml has no earlier version like that; see `retinue history`.")
    text = tx.teams.text(earlier)
    consequences = work_in_removed(tx, tx.org, Org(read_team(text).require()))
    consequences += _keep_file(tx)
    apply(tx, text, by, undoes_to=tx.teams.undoes_to(earlier) if to is None else None)
    return Applied(version=earlier, consequences=tuple(consequences))


def admit(tx: Transaction, stranger: Stranger, by: str) -> None:
    allow(tx, stranger.identity, by)
    if (trigger := tx.triggers.get(stranger.trigger or "")) is not None:
        respond(tx, trigger, tx.phrase("admitted"))


def offer_pairing(tx: Transaction, channel: str) -> str:
    code = new_id("p", 10)
    tx.channels.offer_pairing(channel, _digest(code), PAIRING_SECONDS)
    return code


def pair(tx: Transaction, trigger: Trigger) -> bool:
    """Make the sender an owner, if this is a direct message with the code from `retinue connect`."""
    *_, code = ["", *trigger.text.split()]
    channel = trigger.address.channel
    if not (trigger.address.direct and trigger.human and tx.channels.pair(channel, _digest(code), trigger.sender)):
        return False
    add_owner(tx, trigger.sender)
    respond(tx, trigger, tx.phrase("paired", account=tx.voice.identified(trigger.sender)))
    return True


def greet_owner(tx: Transaction, identity: str) -> None:
    """Open the direct chat of an owner who sent no code, and so has none with the bot yet."""
    [chat], words = direct_chats([identity]), tx.phrase("paired", account=tx.voice.identified(identity))
    post(tx, WorkflowRef.thread(chat.thread), chat, Message(blocks=(cards.text(words),)))


def allow(tx: Transaction, identity: str, by: str = OPERATOR) -> None:
    apply(tx, with_identity(editable(tx), "allowed", identity), by)


def add_owner(tx: Transaction, identity: str) -> None:
    apply(tx, with_identity(editable(tx), "owners", identity), identity)


def move_chat(tx: Transaction, channel: str, old: str, new: str) -> None:
    """Have the routes and schedules of a chat follow it to its new id."""
    if (changed := with_chat_moved(text := editable(tx), channel, old, new)) != text:
        apply(tx, changed, channel)


def editable(tx: Transaction) -> str:
    """The text of team.yml that an edit should start from.

    That is the file, since it may hold an edit that is not in force yet, which writing the stored version would
    destroy.
    """
    # With a shared database it is the other way round: this machine's file may be stale.
    own = tx.home.team_file.exists() and not tx.home.settings().database.url_env
    return read_text(tx.home.team_file) if own else tx.teams.text(tx.teams.version())


def _digest(code: str) -> str:
    return hashlib.sha256(code.lower().encode()).hexdigest()
