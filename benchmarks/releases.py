"""Today's Retinue and the first release, each as a fleet of its own, for a benchmark that compares the two."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from psycopg import Connection, connect

from benchmarks.bench import PLENTY
from retinue.adapters.scripted_model import Prompt, Reply, ScriptedModel
from tests.fleet import Fleet
from tests.installation import RETINUE, Installation, eventually
from tests.releases import RELEASED, install

BASELINE = RELEASED[0]


class Members(Fleet):
    """A fleet that runs this program. It is never entered, since that would give its database today's schema."""

    def __init__(self, program: list, *arguments: object, **settings: object) -> None:
        super().__init__(*arguments, **settings)
        self._program = program

    def member(self, name: str) -> Installation:
        member = self._member(name)
        member.program = self._program
        return member


@contextmanager
def programs() -> Iterator[tuple[list, list]]:
    """Today's command, and the baseline's."""
    with tempfile.TemporaryDirectory() as folder:
        yield RETINUE, install(BASELINE, Path(folder, BASELINE))


@contextmanager
def fleet(
    program: list, script: Callable[[Prompt], Reply], route: Callable[[int], int] = lambda port: port
) -> Iterator[tuple[Installation, Connection]]:
    """An API and two workers with no limit on slots or budget, and a direct connection to their database.

    `route` turns PostgreSQL's port into the one by which they reach it.
    """
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(script) as model:
        members = Members(program, Path(folder), model.environment, worker={"maxTurns": 32})
        with members.postgres, members.temporal, connect(url := members.postgres.database(), autocommit=True) as sql:
            port = members.postgres.port
            members.environment["DATABASE_URL"] = url.replace(f":{port}/", f":{route(port)}/")
            api, *workers = (members.member(name) for name in ("api", "worker", "worker"))
            try:
                budget = dict.fromkeys(("usd", "tokens", "dailyUsd", "dailyTokens"), PLENTY)
                api.start("api").configure(acl={"memberConcurrencyMax": 10_000}, policy={"budget": budget})
                for worker in workers:
                    members.launch(worker)
                eventually(lambda: sql.execute("SELECT count(*) FROM workers").fetchone()[0] == len(workers))
                yield api, sql
            finally:
                members.__exit__()
