"""Running checks on one commit, in a view that is thrown away."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from retinue.adapters.disk import naming_a_full_disk
from retinue.adapters.git import GitError
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.secrets import blank
from retinue.adapters.workspace import junit, snapshot_builder
from retinue.adapters.workspace.commands import SetupFailed, run, start_services
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.snapshots import Snapshot
from retinue.adapters.workspace.view import View
from retinue.domain.checks import TIMED_OUT, CheckResult
from retinue.domain.preparation import Preparation
from retinue.domain.proof import Run


@dataclass(frozen=True)
class Checked:
    runs: tuple[Run, ...] = ()
    """The checks that ran, in order. None runs after one that ran out of time."""
    setup: SetupFailed | None = None
    """The failure of `prepare` or `start` on this commit, if any."""
    failed_before: bool = False
    """Whether `prepare` fails on the trusted commit too."""
    offline_failure: SetupFailed | None = None
    """The failure of `prepare` with no network, after which the checks ran on what the snapshot had installed."""
    preparation: Preparation = field(default_factory=Preparation)
    """How the snapshot was prepared."""

    @property
    def results(self) -> tuple[CheckResult, ...]:
        return tuple(run.result for run in self.runs)

    @property
    def failed(self) -> CheckResult | None:
        return next((result for result in self.results if not result.passed), None)


@dataclass(frozen=True)
class Checks:
    commands: Sequence[str]
    seconds: float
    """The time limit for each command."""
    secrets: Mapping[str, str]
    needs_prepare: bool = True
    """Whether the checks need `prepare`. If not, they are tried even though it fails on the trusted commit too."""
    files: str | None = None
    """A commit whose files replace the checked one's, once that has been prepared."""
    ends: Callable[[Run], bool] | None = None
    """Whether a run makes the rest needless."""

    async def run(self, sandbox: Sandbox, env: Mapping[str, str]) -> tuple[Run, ...]:
        runs: list[Run] = []
        asking = {"PYTEST_ADDOPTS": f"{env.get('PYTEST_ADDOPTS', '')} {junit.PYTEST}"}
        for command in self.commands:
            await sandbox.run(["/bin/bash", "-c", junit.BEGIN])
            result = await run(sandbox, command, self.seconds, self.secrets, env=asking)
            if f"unrecognized arguments: {junit.PYTEST}" in result.output:
                result = await run(sandbox, command, self.seconds, self.secrets)
            output = re.sub(rf"(?m)^.*generated xml file: {junit.FOLDER}.*\n", "", result.output)
            found = await junit.collect(sandbox)
            tests = found and {blank(name, self.secrets): status for name, status in found.items()}
            runs.append(Run(result=result.but(output=output), tests=tests))
            if result.exit_code == TIMED_OUT or (self.ends and self.ends(runs[-1])):
                break
        return tuple(runs)


async def verify(policy: Policy, project: Project | None, checks: Checks) -> Checked:
    """Check the project's head, or with no project an empty folder."""
    try:
        with naming_a_full_disk():
            return await (_in_repository(policy, project, checks) if project else _in_scratch(policy, checks))
    finally:
        await asyncio.to_thread(remove_tree, policy.folder)


async def _in_scratch(policy: Policy, checks: Checks) -> Checked:
    sandbox = await Sandbox.start(policy)
    try:
        return Checked(await checks.run(sandbox, {}))
    finally:
        await sandbox.close()


async def _in_repository(policy: Policy, project: Project, checks: Checks, *, retry: bool = True) -> Checked:
    with ExitStack() as held:
        failure = None
        try:
            snapshot = await snapshot_builder.obtain(project, policy, held)
        except SetupFailed as error:
            failure, snapshot = error, await snapshot_builder.obtain(project.unprepared(), policy, held)
        try:
            checked = await _in_view(policy, project, checks, snapshot, failure)
        except GitError:
            if not retry or await snapshot.is_sound():
                raise
        else:
            # The work is not blamed until the snapshot is known to be as it was made.
            if not (retry and (checked.failed or checked.setup)) or await snapshot.is_sound():
                return checked
    return await _in_repository(policy, project, checks, retry=False)


async def _in_view(
    policy: Policy, project: Project, checks: Checks, snapshot: Snapshot, before: SetupFailed | None
) -> Checked:
    view, failure, offline_failure = await View.create(project, policy, snapshot, ExitStack()), None, None
    try:
        try:
            if before and (project.head == project.trusted or policy.offline):
                raise before
            await view.prepare()
        except SetupFailed as error:
            if policy.offline and not before:
                # Not every installer can work from its cache. What the snapshot has installed must do.
                offline_failure = error
            elif checks.needs_prepare or not before:
                snapshot_builder.forget_failure(project, policy)
                return Checked(setup=error, failed_before=bool(before))
            else:
                failure = error
        if checks.files and checks.files != project.head:
            await view.follow(project.at(checks.files))
        try:
            await start_services(view.sandbox, project)
        except SetupFailed as error:
            return Checked(setup=error)
        runs = await checks.run(view.sandbox, project.repository.env)
        return Checked(runs, failure, bool(before), offline_failure, snapshot.preparation)
    finally:
        await view.close()
