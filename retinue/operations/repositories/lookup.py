"""Finding the repository that a Ticket works in."""

import re
from pathlib import Path

from retinue.adapters.config import Home
from retinue.adapters.store import Transaction
from retinue.domain.config.repository import Repository
from retinue.domain.errors import Blocked

REMOTE = re.compile(r"[^/]+:")


def location(home: Home, url: str) -> str:
    return url if REMOTE.match(url) else str((home.path / Path(url).expanduser()).resolve())


def repository(tx: Transaction, name: str) -> Repository:
    """A repository's settings as team.yml has them now, so that fixing them there frees a blocked Ticket."""
    if found := tx.org.team.repositories.get(name):
        return found.but(url=location(tx.home, found.url))
    if Path(name).is_absolute() or REMOTE.match(name):
        return Repository(url=name)
    raise Blocked(f"team.yml no longer has the repository {name}; put it back under `repositories`.")


def name_of(tx: Transaction, url: str) -> str | None:
    return next((name for name, found in tx.org.team.repositories.items() if location(tx.home, found.url) == url), None)
