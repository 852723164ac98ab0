"""Mail, the task board and memory."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select

from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import mail, memories, memory_terms, tasks
from retinue.adapters.store.terms import terms_with
from retinue.domain.board import LIVE, Task
from retinue.domain.letter import Letter
from retinue.domain.memory import Memory, terms

MAX_PARTS = 8

_live = tasks.c.status.in_(LIVE)
_unread = select(mail.c.data).where(mail.c.recipient == bindparam("recipient"), ~mail.c.read).limit(bindparam("limit"))
_oldest_unread, _newest_unread = _unread.order_by(mail.c.seq), _unread.order_by(mail.c.seq.desc())
_shelves = select(memories.c.shelf).distinct()
_newest_on = (
    select(memories.c.data)
    .where(memories.c.shelf.in_(bindparam("shelves")))
    .order_by(memories.c.seq.desc())
    .limit(bindparam("limit"))
)


class Mail(Rows):
    def add(self, letter: Letter, *, read: bool) -> None:
        columns = letter.model_dump(include={"id", "sender", "recipient", "kind"})
        self._insert(mail, **columns, read=read, data=stored(letter))

    @shared
    def unread(self, recipient: str, limit: int, *, mark: bool) -> list[Letter]:
        """A position's unread mail, oldest first.

        Without `mark` it is the latest, or the reader would see the same letters for ever.
        """
        if not mark:
            return self._all(Letter, _newest_unread, recipient=recipient, limit=limit)[::-1]
        if letters := self._all(Letter, _oldest_unread, recipient=recipient, limit=limit):
            self.locks.everything()
            self._update(mail, mail.c.id.in_([letter.id for letter in letters]), read=True)
        return letters

    def latest(self, limit: int, visible: Callable[[str], bool]) -> list[Letter]:
        parties = self.sql.scalars(select(mail.c.sender).union(select(mail.c.recipient)))
        seen = [party for party in parties if visible(party)]
        query = select(mail.c.data).where(mail.c.sender.in_(seen) | mail.c.recipient.in_(seen))
        return self._all(Letter, query.order_by(mail.c.seq.desc()).limit(limit))

    def last_heartbeat(self, recipient: str) -> Letter | None:
        query = select(mail.c.data).filter_by(recipient=recipient, kind="heartbeat")
        return self._first(Letter, query.order_by(mail.c.seq.desc()))

    def drop_heartbeats(self, recipient: str, *, keep: int) -> None:
        mine = (mail.c.recipient == recipient) & (mail.c.kind == "heartbeat")
        kept = self.sql.scalars(select(mail.c.seq).where(mine).order_by(mail.c.seq.desc()).limit(keep)).all()
        self.sql.execute(delete(mail).where(mine, mail.c.seq.not_in(kept)))


class Tasks(Rows):
    @shared
    def find(self, id: str) -> Task | None:
        return self._one(Task, tasks, id=id)

    def add(self, task: Task) -> None:
        self._insert(tasks, **task.model_dump(include={"id", "status", "revision"}), data=stored(task))

    def swap(self, task: Task) -> bool:
        """Save a task if the stored revision is the one before it. Returns whether it was saved."""
        unchanged = {"id": task.id, "revision": task.revision - 1}
        columns = task.model_dump(include={"status", "revision"})
        return self._set(tasks, unchanged, **columns, changed_at=self.now, data=stored(task))

    @shared
    def listed(self, *, only_live: bool, linger: float = 0, newest_first: bool = False) -> Iterator[Task]:
        """The tasks, oldest first. One that has ended is listed with the live ones for `linger` seconds more.

        They are loaded as they are read, so a caller that changes them reads them all first.
        """
        lingering = _live | (tasks.c.changed_at > self.now - linger) if linger else _live
        return self._kept(*([lingering] if only_live else []), newest_first=newest_first)

    @shared
    def overdue(self) -> list[Task]:
        dated = self._kept(_live, self._field(tasks, "deadlineAt").is_not(None))
        return [task for task in dated if task.overdue(self.locks.now)]

    @shared
    def after(self, id: str) -> list[Task]:
        """The tasks that depend on this one."""
        return [task for task in self._kept(tasks.c.data.contains(id, autoescape=True)) if id in task.deps]

    def _kept(self, *where: ColumnElement[bool], newest_first: bool = False) -> Iterator[Task]:
        query = select(tasks.c.data).where(*where).order_by(tasks.c.seq.desc() if newest_first else tasks.c.seq)
        return (task for task in self._batched(Task, query) if task.deleted_at is None)


class Memories(Rows):
    """Stored memories, with full-text search.

    The index is our own, since no built-in one serves both databases and Chinese.
    """

    @shared
    def find(self, id: str) -> Memory | None:
        return self._one(Memory, memories, id=id)

    def put(self, memory: Memory) -> None:
        self._put(memories, {"id": memory.id}, shelf=memory.shelf, data=stored(memory))
        self._delete(memory_terms, memory=memory.id)
        if found := terms(f"{memory.digest} {memory.content}"):
            self.sql.execute(insert(memory_terms), [{"term": term, "memory": memory.id} for term in found])

    def remove(self, id: str) -> None:
        self._delete(memory_terms, memory=id)
        self._delete(memories, id=id)

    @shared
    def shelves(self) -> list[str]:
        return sorted(self.sql.scalars(_shelves))

    @shared
    def count(self, shelves: Sequence[str]) -> int:
        return self.sql.scalar(select(func.count()).where(memories.c.shelf.in_(shelves))) or 0

    @shared
    def latest(self, shelves: Sequence[str], limit: int) -> list[Memory]:
        return self._all(Memory, _newest_on, shelves=shelves, limit=limit)

    @shared
    def search(self, shelves: Sequence[str], text: str, limit: int, *, parts: bool = False) -> list[Memory]:
        """The memories that best match the text. Rarer terms weigh more; of equals, the newer comes first.

        With `parts`, which is for the few words that a person types, a word also matches those that it is part of.
        """
        words = terms(text, query=True)
        if parts:
            longer = (terms_with(self.sql, memory_terms.c.term, word, anywhere=True) for word in words[:MAX_PARTS])
            words += chain(*list(longer))
        # One row for each memory, and not for each of its words.
        matches = (
            select(memory_terms.c.memory, func.aggregate_strings(memory_terms.c.term, " ").label("terms"))
            .where(memory_terms.c.term.in_(words))
            .group_by(memory_terms.c.memory)
            .subquery()
        )
        query = select(memories.c.seq, matches.c.terms).join(matches, matches.c.memory == memories.c.id)
        hits = {seq: found.split(" ") for seq, found in self.sql.execute(query.where(memories.c.shelf.in_(shelves)))}
        total = self.count(shelves)
        weights = {term: math.log(1 + total / count) for term, count in Counter(chain(*hits.values())).items()}
        scores = {seq: math.fsum(map(weights.__getitem__, found)) for seq, found in hits.items()}
        best = sorted(scores, key=lambda seq: (scores[seq], seq), reverse=True)[:limit]
        found = dict(self.sql.execute(select(memories.c.seq, memories.c.data).where(memories.c.seq.in_(best))).all())
        return [Memory.model_validate_json(found[seq]) for seq in best]
