"""Running a task's hidden tests: on the past change to prove the task, and on a candidate's work to grade it.

No agent runs here, so this uses the whole repository, and snapshots that no candidate ever gets.
"""

from retinue.adapters.git import GitError
from retinue.adapters.workspace import Checked
from retinue.domain import suite_files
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

RUNS_BEFORE, RUNS_AFTER = 2, 3


async def prove(runtime: Runtime, trial: Trial, task: Task) -> tuple[Task | Skip, str]:
    """The task with what its tests must show, or why it is no task, and the output of what should have passed.

    Repeated runs find the flaky.
    """
    try:
        environment = await _environment(runtime, trial, task)
    except (Blocked, GitError):
        return "gone", ""
    if not (verify := " && ".join(environment.commands.checks)):
        return "no check", ""
    without = await _with_hidden_tests(environment, task.base, task)
    before = await environment.check((verify,) * RUNS_BEFORE, without, ends=lambda run: run.result.passed)
    if _is_not_set_up(before):
        return "no install", _output(before)
    if before.runs[0].result.passed:
        return "passes before", ""
    after = await environment.check((verify,) * RUNS_AFTER, task.fix, ends=_passes_nothing)
    proved = "no install" if _is_not_set_up(after) else task.proved_by(before.runs, after.runs, verify)
    return proved, _output(after) if proved in ("no install", "fails after") else ""


def _passes_nothing(run: Run) -> bool:
    return not (run.result.passed or run.having("passed"))


def _is_not_set_up(checked: Checked) -> bool:
    return bool(checked.setup) or any(result.could_not_start for result in checked.results)


async def failure_of(runtime: Runtime, trial: Trial, task: Task, ticket: Ticket) -> str | None:
    """How a candidate's work fails the hidden tests. None if it passes them."""
    assert ticket.work
    environment, work = await _environment(runtime, trial, task), ticket.work
    bundle = await runtime.read(lambda tx: tx.bundles.get(ticket.id))
    await environment.commits.mirror.ensure_commit(work.base, work.head, bundle)
    graded = await _with_hidden_tests(environment, work.head, task)
    # One test that is flaky after all must not cost a candidate the task.
    for _ in range(2):
        checked = await environment.check((task.verify,), graded)
        if checked.setup and checked.failed_before:
            raise checked.setup
        if checked.runs and task.is_solved_by(checked.runs[0]):
            return None
    return _output(checked)


def _output(checked: Checked) -> str:
    result = checked.setup.result if checked.setup else checked.failed or checked.results[0]
    return f"`{result.command}` exited with {result.exit_code}:\n{clip_middle(result.output, 1500)}".strip()


async def _environment(runtime: Runtime, trial: Trial, task: Task) -> Environment:
    source = (await locate_source(runtime, trial.repository)).for_trial(trial.prepare, task.verify or trial.verify)
    for commit in task.base, task.fix:
        if not await source.mirror.has(commit):
            await source.mirror.fetch()
            await source.mirror.ensure_commit(commit, commit, None)
    # The change is a person's, so it may make a snapshot. Then a task and its neighbours share one install.
    work = Work(base=task.fix, start=task.fix, head=task.fix)
    return await Environment.of(runtime, None, Commits(source, work, "retinue/trial"))


async def _with_hidden_tests(environment: Environment, commit: str, task: Task) -> str:
    """The commit's files, with every test, and whatever decides how tests run, as the past change has them."""
    mirror, paths = environment.commits.mirror, []
    for path in await mirror.changed(commit, task.fix):
        if suite_files.is_mixed(path):
            ours, theirs = [await mirror.read(each, path, 1_000_000) for each in (commit, task.fix)]
            paths += [path] * (suite_files.runner_settings(path, ours) != suite_files.runner_settings(path, theirs))
        elif suite_files.tests_among([path]) or suite_files.runs_the_tests(path, environment.commands.checks):
            paths.append(path)
    return await mirror.with_files(commit, task.fix, paths)
