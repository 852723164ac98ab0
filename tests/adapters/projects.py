"""A source repository, with Tickets that work in it as a turn and a check would."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from retinue.adapters.git import Mirror
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.workspace import Checks, Project, verify
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.config.repository import Repository
from retinue.domain.work import Work
from retinue.operations.repositories.commits import Commits
from retinue.operations.repositories.sources import RepositorySource
from tests.adapters.machine import commit

FILES = {"a.txt": "one\n", "b.txt": "two\n"}


@dataclass
class Ticket:
    home: Path
    name: str
    commits: Commits
    secrets: dict = field(default_factory=dict)
    released: tuple = ()
    told: list = field(default_factory=list)
    events: list = field(default_factory=list)

    @property
    def folder(self):
        return self.home / "workspaces" / self.name

    @property
    def mirror(self):
        return self.commits.mirror

    @property
    def project(self):
        async def tell(text):
            self.told.append(text)

        async def progress(kind, _):
            self.events.append(kind)

        commits, work = self.commits, self.commits.work
        place = (commits.mirror, commits.source.repository, self.home / "snapshots", commits.branch)
        project = Project(*place, work.head, work.base, work.base_branch, commits.base_tip, self.secrets, self.released)
        return replace(project, lineage=(work.public, work.base), tell=tell, progress=progress)

    async def keep(self, edits):
        await self.commits.take(edits)
        return self.project

    def open(self):
        return Workspace(self.folder, private=[self.home], project=(self.project, self.keep))

    async def do(self, command):
        """One turn of one command. Returns its output."""
        async with self.open() as workspace:
            output = await sh(workspace, command)
            await workspace.repository.commit()
        return output

    async def check(self, *commands, seconds=60):
        policy = Policy(self.folder.with_suffix(".check"), [self.home])
        return await verify(policy, self.project, Checks(commands, seconds, {}))

    async def files(self):
        return await self.commits.files()

    @property
    def warnings(self):
        return {warning.subject: warning.kind for warning in self.commits.work.warnings}

    @property
    def prepares(self):
        return self.events.count("preparing")


class Site:
    def __init__(self, folder):
        self.home, self.source = folder / "home", folder / "source"
        self.commit(FILES)
        self._count = 0

    def commit(self, files):
        return commit(self.source, files)

    async def ticket(self, **settings):
        repository = Repository(url=str(self.source), **settings)
        mirror = Mirror(self.home / "mirrors", repository.url)
        branches = await mirror.fetch(repository.base)
        tip, self._count = branches.base_tip, self._count + 1
        work = Work(base=tip, base_branch=branches.base, start=tip, head=tip)
        return Ticket(
            self.home, f"t{self._count}", Commits(RepositorySource(repository, mirror), work, "retinue/fix", branches)
        )

    @property
    def snapshots(self):
        return sorted(path for path in self.home.glob("snapshots/*") if path.is_dir())


async def sh(workspace, command):
    job = await (await workspace.sandbox()).job(command, 120)
    assert job.exit_code == 0, job.output
    return job.output
