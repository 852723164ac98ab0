"""Checking a Ticket's work: whether it passes, the proof of that, and whose fault a failure is."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from retinue.adapters.workspace import Checked, Checks, verify
from retinue.domain import suite_files
from retinue.domain.checks import protected, shown
from retinue.domain.deciders import union
from retinue.domain.errors import Blocked
from retinue.domain.proof import CheckProof, Proof, Result, Run
from retinue.domain.ticket import Ticket
from retinue.domain.values import clip, clip_middle, printable
from retinue.domain.warnings import Kind, WorkWarning
from retinue.domain.work import Evidence
from retinue.operations.repositories.commits import Commits
from retinue.operations.repositories.environments import Environment, check_policy, check_seconds
from retinue.operations.repositories.reviews import objection
from retinue.operations.runtime import Runtime

OLD_FAILURE_ATTEMPTS = 2


@dataclass(frozen=True)
class Examined:
    """The result of checking a Ticket's work: the evidence, and the fault if there is one."""

    evidence: Evidence
    fault: str | None = None
    for_a_person: bool = False
    """Whether a person must decide, because another attempt would not help."""
    is_change: bool = False


async def examine(runtime: Runtime, ticket: Ticket, commits: Commits | None) -> Examined:
    """Check a Ticket's work. Raises `Blocked` if a check fails for a reason that no agent can fix."""
    if commits is None:
        return await _in_an_empty_folder(runtime, ticket)
    work, mirror = commits.work, commits.mirror
    # What a dropped Ticket has changed is not delivered, so it proves nothing either.
    head = work.start if ticket.report.dropped_commit else work.head
    changes = await mirror.changes(work.start, head)
    files = tuple(map(printable, changes))
    # Bringing a pull request up to date changes no file of its own, and is a change all the same.
    updates = ticket.started_on and head == work.head and not await mirror.descends(work.public, work.base)
    is_change = bool(files or updates)
    follows = None if work.landed or ticket.report.dropped_commit else work.published
    repeats = bool(follows and not work.unreported and not await mirror.changes(follows, head))
    proof = Proof(commit=head, base=work.start)
    evidence = Evidence(files=files, updates=bool(updates or follows), repeats=repeats, proof=proof)
    if work.head in ticket.setup.waived:
        return Examined(ticket.evidence if ticket.evidence.proof.commit == head else evidence, is_change=is_change)
    if fault := await _fault_in_files(ticket, commits, files):
        return Examined(evidence, fault)
    environment = await Environment.of(runtime, ticket, commits)
    claims_work = is_change or (ticket.report.claim == "done" and not ticket.report.outside_files)
    commands = union(ticket.brief.verification, environment.commands.checks if claims_work else ())
    found = (
        await Examination(ticket, environment, commands, changes, evidence).run() if commands else Examined(evidence)
    )
    if is_change and not (found.fault or ticket.reviewing) and (fault := await runtime.read(objection, ticket, head)):
        return Examined(found.evidence, fault)
    return replace(found, is_change=is_change)


async def _in_an_empty_folder(runtime: Runtime, ticket: Ticket) -> Examined:
    checks = Checks(ticket.brief.verification, check_seconds(ticket), {})
    checked = await verify(check_policy(runtime, ticket), None, checks)
    proof = Proof(checks=tuple(CheckProof.of(run, None) for run in checked.runs))
    evidence = Evidence(checks=checked.results, proof=proof)
    for command, run in zip(checks.commands, checked.runs, strict=False):
        if run.result.could_not_start:
            return _cannot_start(ticket, evidence, command, run)
    return Examined(evidence, "\n\n".join(_failed(run) for run in checked.runs if not run.result.passed) or None)


async def _fault_in_files(ticket: Ticket, commits: Commits, files: Sequence[str]) -> str | None:
    touched = protected(files, [*ticket.brief.protected_files, *commits.source.repository.protect])
    if touched := touched and await commits.own_among(touched):
        return f"Protected files were changed, and must be put back: {', '.join(touched)}"
    if files and (conflicts := commits.work.conflicts):
        paths = [path for path in (await commits.mirror.files(commits.work.head)).paths if printable(path) in conflicts]
        if marked := await commits.mirror.unresolved(commits.work.head, sorted(paths)):
            return f"Conflict markers remain in: {', '.join(map(printable, marked))}"
    return None


class Examination:
    """Runs the checks on the work, and then only the extra runs that are needed to explain their results."""

    def __init__(
        self,
        ticket: Ticket,
        environment: Environment,
        commands: tuple[str, ...],
        changes: dict[str, str],
        evidence: Evidence,
    ) -> None:
        self._ticket = ticket
        self._environment = environment
        self._mirror = environment.commits.mirror
        self._commands = commands
        self._changes = changes
        self._evidence = evidence
        self._head, self._start = evidence.proof.commit or "", evidence.proof.base or ""
        self._accepted = set(ticket.setup.accepted)
        self._base: dict[str, Run] = {}

    async def run(self) -> Examined:
        environment, ticket = self._environment, self._ticket
        found = environment.commands.found_check
        if found in self._commands:
            await environment.prove()
        checked = await environment.check(self._commands, self._head, reuse="passed")
        if checked.setup and not checked.runs:
            return await self._broken(checked)
        work = await self._with_reruns(checked)
        touched = await self._touched_tests()
        await self._run_base(needed=bool(touched) or await self._needs_base_run(work))
        self._accepted.update((await environment.runtime.read(lambda tx: tx.repositories.of(environment.url))).accepted)

        if found in work and found not in ticket.brief.verification and self._is_unusable(found, work[found], checked):
            self._warn("cannot verify", found)
            del work[found]
        self._record(work, checked, touched)
        for command, run in work.items():
            if run.result.could_not_start and (command not in self._base or self._base[command].result.could_not_start):
                return _cannot_start(ticket, self._evidence, command, run, _after(checked))
        if failing := [command for command, run in work.items() if not self._holds(command, run)]:
            return self._failing(work, failing, _after(checked))
        await environment.remember_proposals()
        examined = await self._against_the_tests(work, touched)
        if examined.for_a_person and await self._base_was_flaky():
            self._record(work, checked, touched)
            return await self._against_the_tests(work, touched)
        return examined

    async def _with_reruns(self, checked: Checked) -> dict[str, Run]:
        work = dict(zip(self._commands, checked.runs, strict=False))
        return work | await self._passing_again(work, self._head)

    async def _base_was_flaky(self) -> bool:
        """Rerun the base's failing checks, and say whether any now passes.

        This is done only before asking a person, since a failing base is usually why there is a Ticket.
        """
        passed = await self._passing_again(self._base, self._start)
        self._base |= passed
        return any(run.flaky for run in passed.values())

    async def _passing_again(self, runs: dict[str, Run], commit: str) -> dict[str, Run]:
        failed = [
            number for number, each in enumerate(self._commands, 1) if each in runs and runs[each].result.may_be_flaky
        ]
        again = (await self._environment.check(self._commands[: failed[-1]], commit)).runs if failed else ()
        return {command: run for command, run in zip(self._commands, again, strict=False) if run.result.passed}

    async def _touched_tests(self) -> list[str]:
        async def settings(path: str, commit: str) -> object:
            return suite_files.runner_settings(path, await self._mirror.read(commit, path, 1_000_000))

        # What `npm test` or `make test` runs is as much the check as the command itself.
        scripts = suite_files.runner_settings("package.json", await self._mirror.read(self._start, "package.json"))
        commands = [*self._commands, *suite_files.commands_in(scripts)]
        if any("make" in command.split() for command in commands):
            commands.append(await self._mirror.read(self._start, "Makefile") or "")
        touched = set(suite_files.tests_among(self._changes))
        for path in self._changes.keys() - touched:
            differs = suite_files.is_mixed(path) and await settings(path, self._start) != await settings(
                path, self._head
            )
            if differs or suite_files.runs_the_tests(path, commands):
                touched.add(path)
        return sorted(touched)

    async def _needs_base_run(self, work: dict[str, Run]) -> bool:
        if any(not run.result.passed or (run.tests is not None and not run.having("passed")) for run in work.values()):
            return True
        return bool(self._changes and await self._mirror.mentioning(self._start, self._head, suite_files.SKIPS_TESTS))

    async def _run_base(self, *, needed: bool) -> None:
        if needed:
            checked = await self._environment.check(self._commands, self._start, reuse="any")
            self._base = {} if checked.setup else dict(zip(self._commands, checked.runs, strict=False))
        else:
            self._base = await self._environment.known(self._commands, self._start, reuse="any")

    def _is_unusable(self, command: str, run: Run, checked: Checked) -> bool:
        """Whether a detected check could never run. Nobody asked for it, so it must not stop the work."""
        before = self._base.get(command)
        cannot_run = not run.result.passed and (checked.setup or run.result.tests_nothing)
        return bool(cannot_run and (before is None or before.result.tests_nothing))

    def _is_old(self, command: str, run: Run) -> bool:
        """Whether the check fails only as it does on the base. A check of the Brief's must pass all the same."""
        before = self._base.get(command)
        return command not in self._ticket.brief.verification and bool(before and run.failures <= before.failures)

    def _holds(self, command: str, run: Run) -> bool:
        return run.result.passed or (self._is_old(command, run) and run.failures <= self._accepted)

    def _record(self, work: dict[str, Run], checked: Checked, touched: list[str]) -> None:
        commands = self._environment.commands
        self._warn("proposed", *commands.setup.proposed_checks, commands.prepare_is_proposed and commands.prepare)
        self._warn("not prepared", checked.setup.result.command if checked.setup else None)
        allowed = "excused" if self._ticket.trial else "accepted"
        checks = (
            CheckProof.of(run, self._base.get(command)).but(
                **{allowed: not run.result.passed and self._holds(command, run)}
            )
            for command, run in work.items()
        )
        self._prove(checks=tuple(checks), tests_changed=tuple(map(printable, touched)))
        self._evidence = self._evidence.but(checks=tuple(run.result for run in work.values()))

    def _failing(self, work: dict[str, Run], failing: list[str], hint: str) -> Examined:
        fault = "\n\n".join(_failed(work[command]) for command in failing) + hint
        old = [command for command in failing if self._is_old(command, work[command])]
        evidence = self._evidence.but(old_failures=tuple(sorted(set().union(*(work[each].failures for each in old)))))
        if old != failing:
            return Examined(evidence, fault)
        heading = "The check fails just as it does without this work."
        return Examined(evidence, f"{heading}\n{fault}", self._ticket.attempt.retries + 1 >= OLD_FAILURE_ATTEMPTS)

    async def _against_the_tests(self, work: dict[str, Run], touched: list[str]) -> Examined:
        """Find out whether the checks pass because the code was fixed, or because the tests were changed."""
        # Tests that were only added take nothing away, and a check that is of them alone had nothing to fail before.
        added = all(self._changes[path] == "A" and not suite_files.RUNNER_FILE.search(path) for path in touched)
        red = {
            command: before
            for command, before in self._base.items()
            if command in work and before.failures - work[command].failures
            if not (added and any(before.result.tests_nothing or path in command for path in touched))
        }
        runs = work
        if touched:
            if not added or red:
                original = await self._mirror.with_files(self._head, self._start, touched)
                runs = await self._variant(work, self._head, original)
            failed = any(each not in runs or runs[each].failures - run.failures for each, run in work.items())
            self._prove(original_tests="failed" if failed else "passed")
            self._prove(new_tests_without_change=await self._new_tests(work, touched))
        unfixed = [command for command, before in red.items() if not _fixes(runs.get(command), before, work[command])]
        edits = (
            await self._mirror.tree(await self._mirror.with_files(self._start, self._head, touched)) if unfixed else ""
        )
        mark = hashlib.sha256(f"{edits}{unfixed}{'' if touched else self._head}".encode()).hexdigest()
        if not unfixed or mark in self._accepted:
            return Examined(self._evidence)
        how = f"its own changes to {clip(', '.join(map(printable, touched)), 500)}" if touched else "tests not running"
        fault = f"`{shown(unfixed[0])}` failed before this work, and now passes only through {how}."
        if (run := runs.get(unfixed[0])) and not run.result.passed:
            fault += f" With the original tests:\n{run.result.output}"
        return Examined(self._evidence.but(test_edits=mark), fault, for_a_person=True)

    async def _new_tests(self, work: dict[str, Run], touched: list[str]) -> Result | None:
        tests = [path for path in suite_files.tests_among(touched) if self._changes[path] != "D"]
        if not tests or self._changes.keys() <= set(touched):
            return None
        without = await self._mirror.with_files(self._start, self._head, touched)
        runs = await self._variant(work, without, without)
        compared = [(run, before) for command, run in runs.items() if (before := self._base.get(command))]
        if any(run.failures - before.failures for run, before in compared):
            return "failed"
        # Where the base fails anyway, only the tests' names could have told.
        told = compared and all(run.result.passed or run.tests for run, _ in compared)
        return "passed" if told else None

    async def _variant(self, work: dict[str, Run], prepared: str, files: str) -> dict[str, Run]:
        checked = await self._environment.check(tuple(work), prepared, reuse="passed", files=files)
        return dict(zip(work, checked.runs, strict=False))

    async def _broken(self, checked: Checked) -> Examined:
        """Decide whose fault a failed set-up is. If it works where the Ticket began, the work broke it."""
        setup = checked.setup
        assert setup
        if checked.failed_before or (await self._environment.try_on_base(None)).setup_failure:
            raise setup
        result = setup.result
        fault = f"The change breaks the {setup.step} command `{result.command}`, which exited with {result.exit_code}"
        if setup.step == "prepare" and self._environment.commands.repository.secrets.prepare:
            fault += " (on changed files it runs without its secrets)"
        self._prove(checks=(CheckProof(command=result.command, work="failed", base="passed"),))
        return Examined(self._evidence.but(checks=(result,)), f"{fault}:\n{result.output}")

    def _prove(self, **facts: object) -> None:
        self._evidence = self._evidence.but(proof=self._evidence.proof.but(**facts))

    def _warn(self, kind: Kind, *commands: str | Literal[False] | None) -> None:
        new = (WorkWarning(kind=kind, subject=shown(command)) for command in commands if command)
        self._evidence = self._evidence.but(warnings=(*self._evidence.warnings, *new))


def _fixes(run: Run | None, before: Run, work: Run) -> bool:
    """Whether, in a run with the original tests, those that the work seems to fix really run, and pass."""
    if run is None or run.failures - work.failures:
        return False
    if before.tests is None:
        return True
    failed = {name for name in before.having("failed") if "::" in name}
    return bool(run.having("passed")) and failed <= run.having("passed", "failed")


def _failed(run: Run) -> str:
    return f"The check `{run.result.command}` exited with {run.result.exit_code}:\n{run.result.output}"


def _after(checked: Checked) -> str:
    result = checked.setup and checked.setup.result
    return f"\n\nBefore that, `{result.command}` failed:\n{clip_middle(result.output, 2000)}" if result else ""


def _cannot_start(ticket: Ticket, evidence: Evidence, command: str, run: Run, hint: str = "") -> Examined:
    """Handle a check that cannot start.

    It uses no attempt: the agent that wrote the check corrects it, or else the owners do.
    """
    cause = f"The check `{run.result.command}` cannot start ({run.result.output.strip()[-300:]})"
    if ticket.agent_checks.may_correct(command, ticket.decider):
        return Examined(evidence, f"{cause}. It was written by {ticket.decider}, who may correct it.{hint}")
    raise Blocked(f"{cause}: install what is missing and retry, or answer `verify: COMMAND` to replace it.{hint}")
