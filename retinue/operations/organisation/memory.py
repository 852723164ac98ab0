"""Private, team and org memory. What an agent keeps from a direct chat belongs to that person alone."""

from typing import Annotated, Literal

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.errors import Refused
from retinue.domain.memory import Level, Memory, may_read, may_write
from retinue.domain.scope import Caller
from retinue.operations.acts import Act, audit
from retinue.operations.ids import new_id

Content = Annotated[str, Field(max_length=4000)]


class Save(Act):
    """Remember something that will matter in later work."""

    name = "team_memory_save"

    level: Level
    content: Content
    kind: Literal["contribution", "decision", "insight", "handover"] = "contribution"
    digest: str = Field("", max_length=300)
    team_id: str | None = None

    def run(self, tx: Transaction, caller: Caller) -> Memory:
        _require_words(tx, self.content)
        shelf = self.shelf(caller)
        fields = self.model_dump(include={"kind", "content", "digest"})
        level = "private" if shelf.startswith("person:") else self.level
        memory = Memory(id=new_id("n"), level=level, shelf=shelf, author=caller.name, created_at=tx.now, **fields)
        tx.memories.put(memory)
        audit(tx, caller, "memory", f"saved {memory.id}, {level}")
        return memory

    def shelf(self, caller: Caller) -> str:
        if caller.private_to and (caller.agent or self.level == "private"):
            return f"person:{caller.private_to}"
        if self.level == "team" and not caller.org.is_node(node := self.team_id or caller.org.node_of(caller.seat)):
            raise Refused("TEAM_NOT_FOUND", f"{node} is not a node; use an id from team.yml, or leave it out.")
        shelf = "org" if self.level == "org" else f"team:{node}" if self.level == "team" else f"private:{caller.seat}"
        if not may_write(caller, shelf):
            levels = ", ".join(level for level in ("private", "team", "org") if caller.remembers(level, _home(caller)))
            raise Refused("MEMORY_FORBIDDEN", f"{shelf} is outside your memory scope; use one of your own: {levels}.")
        return shelf


class Recall(Act):
    """Search what you may remember; with no query, the newest."""

    name, only_reads = "team_memory_recall", True

    query: str = Field("", max_length=1000)
    limit: int = Field(50, ge=1, le=200)

    def run(self, tx: Transaction, caller: Caller) -> list[Memory]:
        return recall(tx, caller, self.query, self.limit)


class Correct(Act):
    """Replace what a memory says."""

    name = "team_memory_correct"

    id: str
    content: Content

    def run(self, tx: Transaction, caller: Caller) -> Memory:
        _require_words(tx, self.content)
        memory = _changeable(tx, caller, self.id)
        if not memory.shelf.startswith("person:"):
            caller.require_public("rewrite shared memory")
        tx.memories.put(corrected := memory.but(content=self.content, digest="", author=caller.name))
        audit(tx, caller, "memory", f"corrected {self.id}")
        return corrected


class Forget(Act):
    """Delete a memory."""

    name = "team_memory_forget"

    id: str

    def run(self, tx: Transaction, caller: Caller) -> str:
        tx.memories.remove(_changeable(tx, caller, self.id).id)
        audit(tx, caller, "memory", f"deleted {self.id}")
        return f"{self.id} is forgotten."


def recall(tx: Transaction, caller: Caller, query: str, limit: int) -> list[Memory]:
    if not (shelves := [shelf for shelf in tx.memories.shelves() if may_read(caller, shelf)]):
        return []
    if not query.strip():
        return tx.memories.latest(shelves, limit)
    return tx.memories.search(shelves, query, limit, parts=not caller.agent)


def _require_words(tx: Transaction, content: str) -> None:
    if not content.strip():
        raise Refused(Act.invalid, tx.phrase("blank memory"))


def _changeable(tx: Transaction, caller: Caller, id: str) -> Memory:
    """The memory, if the caller may change it.

    A person may change any shelf that they write to. An agent may change only its own words, or a person's at their
    own request.
    """
    memory = tx.memories.find(id)
    if memory is None or not may_read(caller, memory.shelf):
        raise Refused("MEMORY_NOT_FOUND", f"There is no memory {id} in your scope; recall to find its id.")
    if not may_write(caller, memory.shelf):
        raise Refused("MEMORY_FORBIDDEN", tx.phrase("org memory"))
    if caller.agent and memory.author != caller.name and not memory.shelf.startswith("person:"):
        raise Refused(
            "PERMISSION_DENIED", f"{memory.author} wrote {id}; save a correction beside it, or tell a person."
        )
    return memory


def _home(caller: Caller) -> str | None:
    return caller.org.node_of(caller.seat) if caller.position else None
