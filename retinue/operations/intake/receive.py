"""Taking requests in: a channel's Triggers, and the operator's own."""

import os
from pathlib import Path

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Decision
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, Attachment, Trigger
from retinue.domain.config.repository import Branch
from retinue.domain.deciders import union
from retinue.domain.errors import Refused
from retinue.domain.setup import Setup
from retinue.domain.signals import WorkflowRef
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR, Value
from retinue.operations.ids import new_id
from retinue.operations.intake import accept, chat_commands, sends
from retinue.operations.repositories.lookup import name_of
from retinue.operations.team import versions
from retinue.operations.tickets.follow_ups import require_text
from retinue.operations.tickets.repository_choice import NO_REPOSITORY, ask_which_repository
from retinue.operations.tickets.uploads import require_kept

TERMINAL = Address(channel="local", peer="operator", direct=True)


class Ask(Value, extra="forbid"):
    """The operator's request."""

    text: str
    to: str | None = Field(None, description="A position or node; by default the team's entry.")
    repo: str | None = Field(None, description="A name from team.yml, an absolute path, or none.")
    verify: str | None = Field(None, max_length=10_000, description="A command that must pass.")
    prepare: str | None = Field(None, max_length=10_000, description="A command that installs the dependencies.")
    base: Branch | None = Field(None, description="The branch to start from and deliver against.")
    protect: tuple[str, ...] = Field((), max_length=1000, description="Paths or globs that must not change.")
    files: tuple[Attachment, ...] = Field((), description="What POST /files answered for each.")
    key: str | None = Field(None, max_length=200, description="The same key gives the same Ticket.")


def receive(tx: Transaction, trigger: Trigger) -> None:
    """Store a chat message for its Thread to evaluate. A redelivery changes nothing."""
    if not tx.triggers.add(trigger):
        return
    tx.names.remember(trigger.sender, trigger.sender_name)
    if versions.pair(tx, trigger):
        tx.triggers.decide(trigger.id, Decision("paired", "the code from `retinue connect`"), tx.teams.version())
    elif tx.paused and chat_commands.run_despite_pause(tx, trigger):
        tx.triggers.decide(trigger.id, Decision("command", "/room"), tx.teams.version())
    else:
        sends.gather(tx, trigger)
        tx.wakes.add(WorkflowRef.thread(trigger.address.thread), "message_received")


def ask(tx: Transaction, asked: Ask) -> Ticket:
    """Open a Ticket for `retinue ask`.

    The operator is an owner and names the position, so no Thread has to evaluate it.
    """
    require_text(asked.text)
    id = f"local:{asked.key or new_id('k', 16)}"
    trigger = Trigger(id=id, address=TERMINAL, sender=OPERATOR, text=asked.text, attachments=asked.files, at=tx.now)
    if not tx.triggers.add(trigger):
        return tx.tickets.get(tx.triggers.ticket_of(id) or "")
    require_kept(tx, asked.files)
    position = tx.org.resolve(asked.to)
    if position is None:
        known = ", ".join(found.id for found in tx.org.team.positions[:20])
        raise Refused(
            "TARGET_NOT_FOUND", f"Nobody takes work for {asked.to or 'the team'}; use --to with one of: {known}."
        )
    brief = Brief(
        task=asked.text, verification=union((), [asked.verify or ""]), protected_files=union((), asked.protect)
    )
    if asked.repo == NO_REPOSITORY and asked.repo not in tx.org.team.repositories:
        granted = accept.mandate(tx, trigger, "owner", brief, position, None).but(repositories=())
    else:
        granted = accept.mandate(tx, trigger, "owner", brief, position, asked.repo and known_repository(tx, asked.repo))
    if (asked.prepare or asked.base) and not granted.repositories:
        raise Refused("REPOSITORY_NOT_FOUND", "--prepare and --base are for a repository; name one with --repo.")
    setup = Setup(base=asked.base, prepare=(asked.prepare or "").strip() or None, own_check=bool(brief.verification))
    ticket = accept.open_root(tx, accept.new_root(tx, granted, brief).but(setup=setup))
    accept.attach(tx, ticket, trigger)
    ask_which_repository(tx, ticket)
    tx.triggers.decide(id, Decision("accept", "asked for by the operator", ticket.id), granted.policy_version)
    return ticket


def known_repository(tx: Transaction, wanted: str) -> str:
    known = tx.org.team.repositories
    if wanted in known:
        return wanted
    path = Path(wanted)
    # Unlike Path.exists, this takes a name that is too long, or may not be read, for absent.
    if not path.is_absolute() or not any(map(os.path.exists, (path / ".git", path / "HEAD"))):
        names = f", or one of: {', '.join(known)}" if known else ""
        raise Refused(
            "REPOSITORY_NOT_FOUND", f"{wanted} is not a git repository; give a repository's top folder{names}."
        )
    # A configured repository keeps its own checks, however it is named.
    url = str(path.resolve())
    return name_of(tx, url) or url
