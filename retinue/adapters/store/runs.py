"""The results of checks, kept so that the same files are not checked twice."""

from collections.abc import Mapping

from sqlalchemy import delete

from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import runs
from retinue.domain.proof import Run

KEPT_SECONDS = 7 * 86_400


class Runs(Rows):
    @shared
    def get(self, key: str, root: str | None) -> Run | None:
        """The stored run with this key. With a `root`, only if that tree of Tickets made it."""
        return self._one(Run, runs, key=key, **({} if root is None else {"root": root}))

    @shared
    def expire(self, before: float) -> None:
        self.sql.execute(delete(runs).where(runs.c.at < before))

    @shared
    def put(self, found: Mapping[str, Run], root: str) -> None:
        self.expire(self.now - KEPT_SECONDS)
        for key, run in found.items():
            self._put(runs, {"key": key}, root=root, at=self.now, data=stored(run))
