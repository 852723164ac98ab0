"""Running checks on one commit, in a view that is thrown away."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from retinue.adapters.disk import naming_a_full_disk
from retinue.adapters.git import GitError
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.workspace import building
from retinue.adapters.workspace.preparing import SetupFailed, run, start_services
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.snapshots import Snapshot
from retinue.adapters.workspace.view import View
from retinue.domain.checks import CheckResult


@dataclass(frozen=True)
class Checked:
    results: tuple[CheckResult, ...] = ()
    """In order, up to the first that failed."""
    setup: SetupFailed | None = None
    """`prepare` or `start`, if one failed on this commit."""
    failed_before: bool = False
    """`prepare` fails on the trusted commit."""

    @property
    def failed(self) -> CheckResult | None:
        return next((result for result in self.results if not result.passed), None)


@dataclass(frozen=True)
class Checks:
    commands: Sequence[str]
    seconds: float
    """For each."""
    secrets: Mapping[str, str]
    needs_prepare: bool = True
    """If not, they are tried even though `prepare` fails on the trusted commit too."""

    async def run(self, sandbox: Sandbox) -> tuple[CheckResult, ...]:
        results: list[CheckResult] = []
        for command in self.commands:
            results.append(await run(sandbox, command, self.seconds, self.secrets))
            if not results[-1].passed:
                break
        return tuple(results)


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
        return Checked(await checks.run(sandbox))
    finally:
        await sandbox.close()


async def _in_repository(policy: Policy, project: Project, checks: Checks, *, retry: bool = True) -> Checked:
    with ExitStack() as held:
        failure = None
        try:
            snapshot = await building.obtain(project, policy, held)
        except SetupFailed as error:
            failure, snapshot = error, await building.obtain(project.unprepared(), policy, held)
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
    view, failure = await View.create(project, policy, snapshot, ExitStack()), None
    try:
        try:
            if before and project.head == project.trusted:
                raise before
            await view.prepare()
        except SetupFailed as error:
            if checks.needs_prepare or not before:
                building.forget_failure(project, policy)
                return Checked(setup=error, failed_before=bool(before))
            failure = error
        try:
            await start_services(view.sandbox, project)
        except SetupFailed as error:
            return Checked(setup=error)
        return Checked(await checks.run(view.sandbox), failure, bool(before))
    finally:
        await view.close()
