"""What a document provider offers. It stores and finds; who may see what is decided above it."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

from retinue.adapters.config import Home
from retinue.domain.errors import Blocked, Refused
from retinue.domain.values import Value

MAX_DOCUMENTS = 2000
"""The most documents in one wiki, folder or table."""


class Document(Value):
    id: str
    title: str
    provider: str = ""
    team_id: str | None = None
    url: str | None = None
    updated_at: datetime | None = None
    version: str | None = None
    excerpt: str | None = None
    body: str | None = None
    warning: str | None = None

    def __str__(self) -> str:
        notes = (self.team_id and f"team {self.team_id}", self.version and f"version {self.version}", self.url)
        heading = "  ".join(filter(None, (self.provider, self.id, self.title, *notes)))
        lines = (heading, self.excerpt and f"  {self.excerpt}", self.warning and f"Warning: {self.warning}")
        return "\n".join(filter(None, (*lines, self.body and f"\n{self.body}")))


class Provider(Protocol):
    """A source of documents, opened for one operation. It fails with a `RetinueError` or a `ChannelError`."""

    def __init__(self, name: str, options: Mapping[str, Any], home: Home) -> None: ...

    async def list(self) -> Sequence[Document]: ...

    async def search(self, query: str) -> Sequence[Document]: ...

    async def get(self, id: str) -> Document | None:
        """The document with its body, or None if there is none."""

    async def create(self, title: str, body: str, team_id: str | None, by: str) -> Document: ...

    async def update(
        self, seen: Document, title: str | None, body: str | None, expected_version: str | None, by: str
    ) -> Document:
        """Changes a document. `seen` is what `get` returned, and what the caller's scope was checked against."""

    async def check(self) -> str:
        """Tests the connection with a real read, and says what was found."""

    def close(self) -> None: ...


def absent(id: str) -> Refused:
    return Refused("DOCUMENT_NOT_FOUND", f"There is no document {id!r} that you can see. List or search for its id.")


def stale(current: Document) -> Refused:
    return Refused(
        "STALE_DOCUMENT",
        f"{current.id} has changed: its currentVersion is {current.version}. Read it again and redo your edit on that.",
    )


def unsupported(reason: str) -> Refused:
    return Refused("DOCUMENTS_UNSUPPORTED", reason)


def check_options(name: str, options: Mapping[str, Any], forms: Mapping[str, tuple[str, str]], *required: str) -> None:
    """Raises `Blocked` for an unknown or invalid option.

    `forms` has a pattern and its description for each key. No error quotes a value, which may be a secret.
    """
    for key, value in (dict.fromkeys(required, "") | dict(options)).items():
        if key not in forms:
            raise Blocked(f"documents.{name} has no option '{key}'. In retinue.yml, use: {', '.join(forms)}.")
        pattern, wanted = forms[key]
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise Blocked(f"documents.{name} has no usable {key}. In retinue.yml, set it to {wanted}.")
