"""The files that Tickets hand over. Their bytes are kept until every Ticket that holds them is pruned."""

import hashlib
from typing import NamedTuple

from sqlalchemy import bindparam, select

from retinue.adapters.store.locks import in_tree, shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import artifacts, files
from retinue.domain.artifact import Artifact, free_name

FOR_GOOD = 1e18

_of_ticket = select(artifacts).filter_by(ticket=bindparam("ticket")).order_by(artifacts.c.seq)


class Held(NamedTuple):
    """A file as one Ticket holds it: its own, or a child's."""

    file: Artifact
    posted: bool
    saved_at: str | None
    """Where the command line last saved it."""


def handle_of(data: bytes) -> str:
    return f"sent:{hashlib.sha256(data).hexdigest()}"


class Artifacts(Rows):
    @shared
    def keep(self, handle: str, data: bytes) -> None:
        self._insert_new(files, {"handle": handle}, until=FOR_GOOD, data=data)

    @in_tree
    def add(self, ticket: str, file: Artifact, *, posted: bool = False) -> Artifact:
        """Give a Ticket a file, under the name of the one that it replaces, or else under one that no other has."""
        if known := self.get(ticket, file.id):
            return known
        names = {(each.ticket, each.path): each.name for each in self.of(ticket)}
        file = file.but(holder=ticket, name=names.get((file.ticket, file.path)) or free_name(file.name, names.values()))
        self._insert(artifacts, ticket=ticket, id=file.id, posted=posted, handle=file.handle, data=stored(file))
        return file

    @in_tree
    def ever(self, ticket: str) -> list[Held]:
        """All of a Ticket's files, including those that were replaced."""
        rows = self.sql.execute(_of_ticket, {"ticket": ticket}).all()
        return [Held(Artifact.model_validate_json(row.data), row.posted, row.saved_at) for row in rows]

    @in_tree
    def held(self, ticket: str) -> list[Held]:
        """The latest version of each file."""
        made = (each for each in self.ever(ticket) if not each.file.given)
        return list({(each.file.ticket, each.file.path): each for each in made}.values())

    @in_tree
    def given(self, ticket: str) -> list[Artifact]:
        return [each.file for each in self.ever(ticket) if each.file.given]

    @in_tree
    def of(self, ticket: str) -> list[Artifact]:
        return [each.file for each in self.held(ticket)]

    @in_tree
    def get(self, ticket: str, id: str) -> Artifact | None:
        return self._one(Artifact, artifacts, ticket=ticket, id=id)

    @in_tree
    def take_unposted(self, ticket: str) -> list[Artifact]:
        """The files that nobody has been sent yet. From now on they count as posted."""
        if found := [each.file for each in self.held(ticket) if not each.posted]:
            self._set(artifacts, {"ticket": ticket}, posted=True)
        return found

    @in_tree
    def note_saved(self, ticket: str, id: str, path: str) -> None:
        self._set(artifacts, {"ticket": ticket, "id": id}, saved_at=path)
