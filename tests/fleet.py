"""The topology of docker-compose.yml as plain processes: each with a home of its own, sharing only the servers."""

import shutil
from contextlib import ExitStack
from functools import cached_property

import yaml

from retinue.adapters.config import Home
from retinue.adapters.store import Store
from tests.installation import Installation, eventually
from tests.servers import Postgres, TemporalServer


class Fleet:
    def __init__(self, folder, environment, **settings):
        self.folder = folder
        self.postgres = Postgres(folder / "postgres")
        self.temporal = TemporalServer(folder / "temporal", namespace="fleet")
        self.environment = {**environment, "RETINUE_API_TOKEN": "the-fleet's-token"}
        self.settings = {
            "temporal": {"address": self.temporal.address, "namespace": "fleet"},
            "database": {"urlEnv": "DATABASE_URL"},
            **settings,
        }
        self.members = []
        self._stack = ExitStack()

    def __enter__(self):
        for server in self.postgres, self.temporal:
            self._stack.enter_context(server)
        self.environment["DATABASE_URL"] = self.postgres.database()
        self._observer = self._member("observer")
        return self

    @cached_property
    def store(self):
        """Opened late, since that migrates the database, which an older release could then not use."""
        store = Store(Home(self._observer.home))
        self._stack.callback(store.engine.dispose)
        return store

    def __exit__(self, *_):
        for member in self.members:
            if member.process:
                member.kill()
        self._stack.close()

    def _member(self, name, **settings):
        member = Installation(self.folder / f"{name}-{len(self.members)}", **self.environment)
        (member.home / "retinue.yml").write_text(yaml.safe_dump(self.settings | settings))
        (member.home / ".env").write_text("".join(f'{key}="{value}"\n' for key, value in self.environment.items()))
        self.members.append(member)
        return member

    def api(self):
        return self._member("api").start("api")

    def workers(self, count, *arguments, **settings):
        """Started side by side."""
        started = [self._member("worker", worker=settings) for _ in range(count)]
        for worker in started:
            self.launch(worker, *arguments)
        for worker in started:
            eventually(lambda worker=worker: self._alive(worker), worker.log.read_text, timeout=200)
        return started

    def launch(self, worker, *arguments):
        with worker.log.open("ab") as log:
            # A frozen process is sent SIGHUP when its group is orphaned, as when the shell that ran the tests exits.
            worker.process = worker.spawn("worker", *arguments, stdout=log, stderr=log, start_new_session=True)

    def _alive(self, worker):
        assert worker.process.poll() is None, worker.log.read_text()
        return self._id(worker) in self.read(lambda tx: tx.workers.alive())

    def _id(self, worker):
        return file.read_text() if (file := worker.home / "worker.id").exists() else None

    def read(self, operation):
        with self.store.read() as tx:
            return operation(tx)

    def holder(self, id):
        """The worker that has a Ticket's workspace."""
        name = eventually(lambda: self.read(lambda tx: tx.tickets.get(id).placement.worker), "a worker")
        return next(member for member in self.members if self._id(member) == name)

    def destroy(self, worker):
        """The machine is gone for good."""
        worker.kill()
        # A worker's sandboxes may write for a moment more.
        eventually(lambda: shutil.rmtree(worker.home, ignore_errors=True) or not worker.home.exists())
