"""Running a task's hidden tests: on the past change to prove the task, and on a candidate's work to grade it.

Both run with no network, on an install that never held the change. So a proof also shows that grading can tell a
solution from none.
"""

import time
from dataclasses import dataclass, replace

from retinue.adapters.git import GitError, Mirror
from retinue.adapters.git.past import PastMirror
from retinue.adapters.workspace import Checked
from retinue.adapters.workspace.commands import is_current
from retinue.adapters.workspace.project import Install
from retinue.domain import suite_files
from retinue.domain.checks import TIMED_OUT
from retinue.domain.errors import Blocked
from retinue.domain.proof import Run
from retinue.domain.ticket import Ticket
from retinue.domain.trial import Skip, Task, Trial
from retinue.domain.values import clip_middle
from retinue.domain.work import Work
from retinue.operations.repositories.commits import Commits
from retinue.operations.repositories.environments import Environment
from retinue.operations.repositories.sources import locate_source
from retinue.operations.runtime import Runtime
from retinue.operations.trials import installs, releases
from retinue.operations.trials.history import is_not_code

RUNS_BEFORE, RUNS_AFTER = 2, 3


@dataclass(frozen=True)
class Suite:
    """A task's hidden tests, with what they need."""

    task: Task
    environment: Environment
    past: PastMirror
    manifests: list[str]
    """The files in which the change asks for other dependencies. No candidate can fetch those, so they are given."""
    start: str
    """The base with those files, as a commit of `past`."""

    @classmethod
    async def of(cls, runtime: Runtime, trial: Trial, task: Task) -> "Suite":
        source = await locate_source(runtime, trial.repository)
        source = source.for_trial(trial.prepare, task.verify or trial.verify, task.packages_of)
        mirror, past = source.mirror, PastMirror(source.mirror, task.base, trial.branch)
        for commit in task.base, task.fix:
            await mirror.ensure_commit(commit, commit, None)
        work = Work(base=task.fix, base_branch=trial.branch, start=task.fix, head=task.fix)
        environment = await Environment.of(runtime, None, Commits(source, work, "retinue/trial"))
        changed = await mirror.changed(task.base, task.fix)
        manifests = await installs.changed_dependencies(mirror, task.base, task.fix, "", changed)
        start = await past.take(await mirror.with_files(task.base, task.fix, manifests)) if manifests else task.base
        task = task.but(installed=task.base) if manifests and task.installed else task
        return cls(task, replace(environment, seconds=trial.test_seconds(task)), past, manifests, start)

    @property
    def whole(self) -> Mirror:
        return self.past.whole

    def on(self, mirror: Mirror, stands_for: str | None) -> Environment:
        """The environment whose sandboxes see this history. `stands_for` is taken to be prepared already."""
        task, commits = self.task, self.environment.commits
        past = task.installed or task.base
        install = Install(past, self.start if self.manifests else past, stands_for)
        work = commits.work.but(base=task.base, start=task.base, head=task.base)
        source = replace(commits.source, mirror=mirror, install=install)
        return replace(self.environment, commits=replace(commits, source=source, work=work), trusted=self.start)

    async def has_later_release(self) -> bool:
        """Whether grading's install has one, or the one that candidates get."""
        suites = [self, replace(self, manifests=[], start=self.task.base)] if self.manifests else [self]
        return any([await releases.has_later_release(s.on(s.whole, s.start), s.start) for s in suites])

    async def laid_over(self, commit: str) -> str:
        """The commit's files, with every test, and whatever decides how tests run, as the past change has them."""
        mirror, fix, paths = self.whole, self.task.fix, [*self.manifests]
        for path in await mirror.changed(commit, fix):
            if suite_files.is_mixed(path):
                ours, theirs = [await mirror.read(each, path, 1_000_000) for each in (commit, fix)]
                paths += [path] * (suite_files.runner_settings(path, ours) != suite_files.runner_settings(path, theirs))
            elif suite_files.tests_among([path]) or suite_files.runs_the_tests(path, self.environment.commands.checks):
                paths.append(path)
        return await mirror.with_files(commit, fix, paths)


@dataclass(frozen=True)
class Proving:
    """The result of trying a change as a task, on one install."""

    result: Task | Skip
    before: Checked
    after: Checked | None = None
    doubtful: bool = False
    """Whether an install of its own might give another result."""

    @property
    def output(self) -> str:
        """The output of what should have passed."""
        return _output(self.after or self.before) if self.result in ("no install", "fails after", "too slow") else ""


async def prove(runtime: Runtime, trial: Trial, task: Task) -> tuple[Task | Skip, str]:
    """The task with what its tests must show, or why it is no task, and the output of what should have passed."""
    try:
        suite = await Suite.of(runtime, trial, task)
    except (Blocked, GitError):
        return "gone", ""
    if not suite.environment.commands.checks:
        return "no check", ""
    # A candidate could not fetch the submodule's later commit.
    if await installs.moves_a_submodule(suite.whole, task.base, task.fix):
        return "submodule", ""
    proved, output = await _on_the_shared_install_or_its_own(trial, suite)
    if not (isinstance(proved, Task) and await replace(suite, task=proved).has_later_release()):
        return "later release" if task.packages_of and proved == "no install" else proved, output
    if task.packages_of:
        return "later release", ""
    # The change may need a package that is newer than its base.
    [date] = await suite.whole.log("%cI", "-1", task.fix if suite.manifests else proved.installed or task.base)
    return await prove(runtime, trial, task.but(packages_of=date))


async def _on_the_shared_install_or_its_own(trial: Trial, suite: Suite) -> tuple[Task | Skip, str]:
    excused = {name for each in trial.tasks for name in each.excused}
    if not (shared := await _proving(suite, excused)).doubtful:
        return shared.result, shared.output
    own = await _proving(replace(suite, task=suite.task.but(installed="")), excused)
    if isinstance(proved := own.result, Task) and shared.after and shared.after.runs:
        agrees = proved.is_solved_by(shared.after.runs[0]) and not proved.is_solved_by(shared.before.runs[0])
        return proved.but(installed=suite.task.installed if agrees else ""), ""
    return own.result, own.output


async def _proving(suite: Suite, excused: set[str]) -> Proving:
    """Run the tests without and with the change, repeatedly, to find the flaky.

    On a shared install `prepare` runs for neither, so only the change can be what makes them pass. `excused` tests
    are known to fail for other reasons than a stale install.
    """
    task, verify = suite.task, " && ".join(suite.environment.commands.checks)
    without = await suite.laid_over(task.base)
    environment = suite.on(suite.whole, without if task.installed else None)
    before = await environment.check((verify,) * RUNS_BEFORE, without, ends=lambda run: run.result.passed)
    if _is_not_set_up(before):
        return Proving("no install", before, doubtful=task.installed not in ("", task.base))
    if before.runs[0].result.passed:
        return Proving(
            "passes before", before, doubtful=bool(task.installed) and await _built_other_code(suite, before)
        )
    stale = bool(task.installed) and not await is_current(before.preparation, environment.project.at(task.fix))

    def is_doubtful(run: Run) -> bool:
        return stale and not (run.result.passed or set() < run.having("failed") <= excused)

    environment, began = suite.on(suite.whole, task.fix if task.installed else None), time.monotonic()
    after = await environment.check(
        (verify,) * RUNS_AFTER, task.fix, ends=lambda run: is_doubtful(run) or _passes_nothing(run)
    )
    if _is_not_set_up(after):
        return Proving("no install", before, after, stale)
    if after.results[-1].exit_code == TIMED_OUT:
        return Proving("too slow", before, after)
    proved = task.but(seconds=(time.monotonic() - began) / len(after.runs)).proved_by(before.runs, after.runs, verify)
    return Proving(proved, before, after, any(map(is_doubtful, after.runs)))


async def _built_other_code(suite: Suite, checked: Checked) -> bool:
    """Whether the shared install read code that has changed since, so that the tests may have run an old build."""
    made = checked.preparation
    changed = await suite.whole.changed(made.commit, suite.task.base) if made.commit else []
    return any((made.read is None or path in made.read) and not is_not_code(path) for path in changed)


def _passes_nothing(run: Run) -> bool:
    return not (run.result.passed or run.having("passed"))


def _is_not_set_up(checked: Checked) -> bool:
    return bool(checked.setup) or any(result.could_not_start for result in checked.results)


async def failure_of(runtime: Runtime, trial: Trial, task: Task, ticket: Ticket) -> str | None:
    """How a candidate's work fails the hidden tests. None if it passes them.

    Its code runs here, so the sandbox sees no more of the history than the candidate did.
    """
    assert ticket.work
    suite, work = await Suite.of(runtime, trial, task), ticket.work
    await suite.whole.ensure_commit(work.base, work.head, await runtime.read(lambda tx: tx.bundles.get(ticket.id)))
    graded = prepared = await suite.past.take(await suite.laid_over(work.head))
    if task.installed:
        # Only what the candidate has changed may call for `prepare` again.
        prepared = await suite.past.take(await suite.whole.with_files(work.head, task.fix, suite.manifests))
    environment = suite.on(suite.past, suite.start if task.installed else None)
    # One test that is flaky after all must not cost a candidate the task.
    for _ in range(2):
        checked = await environment.check((task.verify,), prepared, files=graded)
        if checked.setup and checked.failed_before:
            raise checked.setup
        if checked.runs and task.is_solved_by(checked.runs[0]):
            return None
        if checked.offline_failure and task.installed:
            # Nor must a `prepare` that removes the install and then finds no network.
            environment = suite.on(suite.past, prepared)
    return _output(checked)


def _output(checked: Checked) -> str:
    failed = checked.setup.result if checked.setup else checked.failed or checked.results[0]
    results = [checked.offline_failure.result, failed] if checked.offline_failure else [failed]
    said = (f"`{each.command}` exited with {each.exit_code}:\n{clip_middle(each.output, 1500)}" for each in results)
    return "\n".join(said).strip()
