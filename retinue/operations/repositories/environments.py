"""How a Ticket's repository is prepared and checked: finding the commands, proving them and remembering that."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Literal
from uuid import uuid4

from retinue.adapters.git import Mirror
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.secrets import SHORTEST
from retinue.adapters.store import Transaction
from retinue.adapters.workspace import Checked, Checks, Project, verify
from retinue.domain.checks import shown
from retinue.domain.detection import detect, files_to_read
from retinue.domain.errors import Blocked
from retinue.domain.proof import Run
from retinue.domain.setup import Commands, Found, Proved, Setup
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import EventKind
from retinue.domain.values import RETINUE
from retinue.domain.work import Work
from retinue.operations.messages.timeline import log
from retinue.operations.repositories.commits import Commits, folder, trusted_commit
from retinue.operations.repositories.sources import locate_source, open_mirror
from retinue.operations.runtime import Runtime

MANIFEST_CHARACTERS = 1_000_000
CHECK_SECONDS = 3600
REMEMBERED = 64

Reuse = Literal["none", "passed", "any"]
"""Which stored runs will do: none, those that passed in this tree of Tickets, or any, as for the base."""

_found: dict[str, Found] = {}


@dataclass(frozen=True)
class Environment:
    """A repository at a Ticket's commits, with the commands that prepare and check it."""

    runtime: Runtime
    commits: Commits
    commands: Commands
    trusted: str
    ticket: Ticket | None
    seconds: float | None = None
    """The time limit for each check, in place of the Ticket's."""

    @classmethod
    async def of(cls, runtime: Runtime, ticket: Ticket | None, commits: Commits) -> "Environment":
        trusted = await trusted_commit(ticket, commits)
        found = await find_commands(commits.mirror, trusted)
        commands = Commands(commits.source.repository, ticket.setup if ticket else Setup(), found)
        return cls(runtime, commits, commands, trusted, ticket)

    @classmethod
    async def of_base(cls, runtime: Runtime, name: str) -> "Environment":
        """The environment that a new Ticket would get."""
        source = await locate_source(runtime, name)
        branches = await source.mirror.fetch(source.repository.base)
        tip = branches.base_tip
        work = Work(base=tip, base_branch=branches.base, start=tip, head=tip)
        return await cls.of(runtime, None, Commits(source, work, "retinue/check", branches))

    def with_setup(self, setup: Setup) -> "Environment":
        return replace(self, commands=replace(self.commands, setup=setup))

    @property
    def url(self) -> str:
        return self.commands.repository.url

    @property
    def project(self) -> Project:
        """What a workspace needs to know about the repository. Raises `Blocked` if a secret is missing."""
        commits, commands, home = self.commits, self.commands, self.runtime.home
        # A command of the agent's could print them.
        names = () if commands.prepare_is_proposed or not commands.prepare else commands.repository.secrets.prepare
        secrets = {name: home.secret(name) for name in names}
        if short := [name for name, value in secrets.items() if len(value) < SHORTEST]:
            raise Blocked(
                f"{short[0]} has under {SHORTEST} characters, too few to keep it out of a snapshot. "
                "Use a longer one, or if it is no secret, put it under the repository's `env`."
            )
        # A child starts from its parent's work in progress, unless it has a branch of its own.
        own_line = commits.work.published or not (self.ticket and self.ticket.parent)
        return Project(
            mirror=commits.mirror,
            repository=commands.repository.but(prepare=commands.prepare),
            snapshots=home.path / "snapshots",
            snapshots_gb=home.settings().worker.snapshots_gb,
            branch=commits.branch,
            head=commits.work.head,
            trusted=self.trusted,
            lineage=(commits.work.public if own_line else commits.work.base, commits.work.base),
            base_branch=commits.work.base_branch,
            base_tip=commits.base_tip,
            secrets=secrets,
            released=commands.setup.released,
            round=f"{self.ticket.root} {self.ticket.times_woken}" if self.ticket else "",
            family=commits.source.family,
            install=commits.source.install,
            only_warms=commands.prepare_only_warms,
            open_mirror=partial(open_mirror, self.runtime),
            progress=self._log,
        )

    def summary(self) -> str:
        """The commands that Retinue chose for itself, if any."""
        commands, found = self.commands, self.commands.found
        chosen = {"prepare": None if commands.written_prepare else found.prepare, "verify": commands.found_check}
        lines = [f"{name}: {shown(command)}" for name, command in chosen.items() if command]
        return "\n".join([f"from {', '.join(found.sources)}", *lines]) if lines else ""

    async def check(
        self,
        commands: tuple[str, ...],
        commit: str,
        *,
        reuse: Reuse = "none",
        files: str | None = None,
        ends: Callable[[Run], bool] | None = None,
    ) -> Checked:
        """Run the commands on a commit, unless their results are known.

        With `files`, `commit` is prepared, and the commands then run on the files of that other commit.
        No command runs after one whose run `ends` them.
        """
        known = await self.known(commands, commit, reuse=reuse, files=files)
        # A check may rely on what an earlier one has built, so only those at the end are skipped.
        due = commands[: max((number for number, each in enumerate(commands, 1) if each not in known), default=0)]
        checked = Checked()
        if due or not commands:
            ticket, needs_prepare = self.ticket, bool(self.commands.written_prepare)
            checks = Checks(due, self.seconds or check_seconds(ticket), self._secrets(), needs_prepare, files, ends)
            # A Trial's checks run a candidate's code, and a package index may have a later release.
            policy = replace(check_policy(self.runtime, ticket), offline=bool(self.commits.source.family))
            checked = await verify(policy, self.project.at(commit), checks)
            earlier = await self.known(due, commit, reuse="any", files=files)
            runs = (run.after(earlier.get(each)) for each, run in zip(due, checked.runs, strict=False))
            checked = replace(checked, runs=tuple(runs))
            ran = zip(await self._keys(due, commit, files), checked.runs, strict=False)
            # A missing program or a timeout may be fixed tomorrow, so those results are not stored.
            sound = {key: run for key, run in ran if run.result.passed or run.result.may_be_flaky}
            if sound and not checked.setup:
                await self.runtime.write(partial(self._keep, sound))
        rest = tuple(known[each] for each in commands[len(due) :]) if len(checked.runs) == len(due) else ()
        return replace(checked, runs=checked.runs + rest)

    def _keep(self, runs: dict[str, Run], tx: Transaction) -> None:
        tx.runs.put(runs, self.ticket.root if self.ticket else "")
        # So that it is listed even if every check was given with a request, and none had to be proved.
        tx.repositories.add(self.url)

    async def known(
        self, commands: tuple[str, ...], commit: str, *, reuse: Reuse, files: str | None = None
    ) -> dict[str, Run]:
        if reuse == "none":
            return {}
        keys, root = await self._keys(commands, commit, files), self.ticket.root if self.ticket else ""
        stored = await self.runtime.read(
            lambda tx: [tx.runs.get(key, root if reuse == "passed" else None) for key in keys]
        )
        found = zip(commands, stored, strict=True)
        return {command: run for command, run in found if run and (reuse == "any" or run.result.passed)}

    async def _keys(self, commands: tuple[str, ...], commit: str, files: str | None) -> list[str]:
        """A cache key for each command: a digest of everything that its result depends on."""
        trees = [await self.commits.mirror.tree(each) for each in dict.fromkeys([commit, files or commit])]
        place = [sorted(self._secrets()), self.ticket.grants.domains if self.ticket else ()]
        settings = self.commands.repository.model_dump_json(exclude={"commits", "review"})
        setting = [trees, place, self.commands.prepare, settings]
        setting += [astuple(install)] if (install := self.commits.source.install) else []
        return [hashlib.sha256(json.dumps([*setting, each]).encode()).hexdigest() for each in commands]

    def _secrets(self) -> dict[str, str]:
        on_fork = self.ticket and self.ticket.started_on and self.ticket.started_on.fork
        names = () if on_fork else self.commands.repository.secrets.verify
        return {name: self.runtime.home.secret(name) for name in names}

    async def remember_proposals(self) -> None:
        setup = self.commands.setup
        proposed = {"suggested_prepare": setup.proposed_prepare, "suggested_verify": " && ".join(setup.proposed_checks)}
        known = {name: command for name, command in proposed.items() if command}
        if known and not self.commits.source.family:
            await self.runtime.write(lambda tx: tx.repositories.remember(self.url, **known))

    async def try_on_base(self, command: str | None) -> Proved:
        checked = await self.check((command,) if command else (), self.trusted)
        return Proved(
            prepare=self.commands.prepare and shown(self.commands.prepare),
            verify=command and shown(command),
            commit=self.trusted,
            at=await self.runtime.read(lambda tx: tx.now),
            setup_failure=checked.setup.result if checked.setup else None,
            result=next(iter(checked.results), None),
        )

    async def prove(self, *, anew: bool = False) -> Proved:
        """Run the repository's commands on its base, unless a result for these same commands is stored."""
        commands = self.commands
        command = commands.repository.verify or commands.found_check
        proved = (await self.runtime.read(lambda tx: tx.repositories.of(self.url))).proved
        wanted = tuple(each and shown(each) for each in (commands.prepare, command))
        if proved and not anew and (proved.prepare, proved.verify) == wanted:
            return proved
        proved = await self.try_on_base(command)
        await self._log("proved", f"{proved.verify or proved.prepare}: {proved.verdict} on {self.trusted[:10]}")
        # What one Ticket's own `prepare` does says nothing about the next.
        if not (commands.setup.prepare or commands.prepare_is_proposed):
            await self.runtime.write(lambda tx: tx.repositories.remember(self.url, proved=proved))
        return proved

    async def _log(self, kind: EventKind, note: str) -> None:
        if ticket := self.ticket:
            await self.runtime.write(lambda tx: log(tx, ticket, kind, note, by=RETINUE))


async def find_commands(mirror: Mirror, commit: str) -> Found:
    if commit not in _found:
        paths = (await mirror.files(commit)).paths
        texts = {path: await mirror.read(commit, path, MANIFEST_CHARACTERS) or "" for path in files_to_read(paths)}
        if len(_found) >= REMEMBERED:
            _found.clear()
        _found[commit] = detect(paths, texts)
    return _found[commit]


def check_seconds(ticket: Ticket | None) -> float:
    if ticket and ticket.trial and ticket.trial.test_seconds:
        return ticket.trial.test_seconds
    return max(ticket.brief.timeout_minutes * 60, 60) if ticket else CHECK_SECONDS


def check_policy(runtime: Runtime, ticket: Ticket | None) -> Policy:
    name = ticket.check_workspace if ticket else f"doctor-{uuid4().hex[:8]}"
    domains, on_trial = ticket.grants.domains if ticket else (), bool(ticket and ticket.trial)
    # A candidate reads what its checks print, and writes the code that they run.
    return Policy(folder(runtime, name).resolve(), [runtime.home.path], domains, offline=on_trial)
