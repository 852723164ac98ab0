"""Asking which repository a request is for. A guess would send the work to the wrong one, or to an empty folder."""

from collections.abc import Collection
from contextlib import suppress

from retinue.adapters.store import Transaction
from retinue.domain.errors import Blocked
from retinue.domain.request import Answer
from retinue.domain.subjects import TheWork
from retinue.domain.text import cards
from retinue.domain.text.phrases import PHRASES
from retinue.domain.ticket import Ticket
from retinue.domain.values import clip
from retinue.operations.tickets.requests import open_request

MAX_BUTTONS = 5
NO_REPOSITORY = "none"
NONE = (NO_REPOSITORY, "no", "neither", *PHRASES["no repository"])
FILLER = ("the", "in", "for", "it's", "its", "use", "repo", "repository", "one", "please", "sorry")


def spelled(word: str, names: Collection[str]) -> str | None:
    """The name as team.yml has it, whatever the case and the punctuation around it."""
    bare = word.strip().casefold().removeprefix("repo:").strip(" .,:;!?\"'`()[]，。")
    return word if word in names else next((name for name in names if name.casefold() == bare), None)


def needs_repository(tx: Transaction, position: str) -> bool:
    """Whether an agent there works in files itself. A lead names the repository when it delegates."""
    found = tx.org.position(position)
    with suppress(Blocked):
        if found and found.occupant.kind == "agent":
            tools = tx.home.preset(found.occupant.preset or "").tools
            return tools == "write" or (tools != "none" and not tx.org.leads(position))
    return False


def ask_which_repository(tx: Transaction, ticket: Ticket, mistyped: str | None = None) -> None:
    """Ask for the repository if its name was mistyped, or if there are several and the position needs one."""
    names = ticket.mandate.repositories
    if not (names and (mistyped or (ticket.repository is None and needs_repository(tx, ticket.position)))):
        return
    wrong = [tx.phrase("no such repository", name=clip(mistyped, 80))] if mistyped else []
    offers = [Answer(choice="answer", note=name) for name in (*names[:MAX_BUTTONS], tx.phrase("no repository"))]
    # The card lists its offers itself.
    body = map(cards.text, filter(None, [*wrong, "\n".join(f"- {name}" for name in names[MAX_BUTTONS:50])]))
    open_request(tx, ticket, TheWork(purpose="repository"), ticket.requesters, *body, offers=tuple(offers))


def chosen(tx: Transaction, ticket: Ticket, words: str) -> Ticket:
    names = ticket.mandate.repositories
    rest = " ".join(word for word in words.split() if not spelled(word, FILLER))
    if name := spelled(words, names) or spelled(rest, names):
        return tx.tickets.save(ticket.but(repository=name, mandate=ticket.mandate.but(repositories=(name,))))
    if spelled(words, NONE):
        return tx.tickets.save(ticket.but(repository=None, mandate=ticket.mandate.but(repositories=())))
    ask_which_repository(tx, ticket, mistyped=words)
    return ticket
