"""Whether a Ticket's work holds: its files, its checks, and whose fault it is when one cannot run."""

import hashlib
import json
from dataclasses import dataclass, field

from retinue.adapters.workspace import Checked, Checks, verify
from retinue.domain.checks import CheckResult, protected, shown
from retinue.domain.deciding import union
from retinue.domain.errors import Blocked
from retinue.domain.ticket import Evidence, Ticket
from retinue.domain.values import clip_middle, printable
from retinue.domain.warnings import Kind, WorkWarning
from retinue.operations.commits import Commits
from retinue.operations.environments import Environment, check_policy, check_seconds
from retinue.operations.runtime import Runtime


@dataclass(frozen=True)
class Examined:
    evidence: Evidence
    fault: str | None
    is_change: bool = False
    passed: dict[str, CheckResult] = field(default_factory=dict)


async def examine(runtime: Runtime, ticket: Ticket, commits: Commits | None) -> Examined:
    """Raises `Blocked` if a check fails for a reason that the agent cannot fix."""
    if commits is None:
        checks = Checks(ticket.brief.verification, check_seconds(ticket), {})
        checked = await verify(check_policy(runtime, ticket), None, checks)
        return Examined(Evidence(checks=checked.results), _fault(checked.failed))
    paths, work = await commits.files(), commits.work
    files = tuple(map(printable, paths))
    touched = protected(files, [*ticket.brief.protected_files, *commits.source.repository.protect])
    if touched := touched and await commits.own_among(touched):
        fault = f"Protected files were changed, and must be put back: {', '.join(touched)}"
        return Examined(Evidence(files=files), fault)
    if marked := await _still_marked(commits):
        return Examined(Evidence(files=files), f"Conflict markers remain in: {', '.join(marked)}")
    # Bringing a pull request up to date changes no file of its own, and is a change all the same.
    is_change = bool(files) or bool(ticket.started_on and not await commits.mirror.descends(work.public, work.base))
    return await Examination(ticket, await Environment.of(runtime, ticket, commits), files, is_change).run()


async def _still_marked(commits: Commits) -> list[str]:
    if not (conflicts := commits.work.conflicts):
        return []
    paths = [path for path in (await commits.mirror.files(commits.work.head)).paths if printable(path) in conflicts]
    return [printable(path) for path in await commits.mirror.unresolved(commits.work.head, sorted(paths))]


class Examination:
    def __init__(self, ticket: Ticket, environment: Environment, files: tuple[str, ...], is_change: bool) -> None:
        self._ticket = ticket
        self._environment = environment
        self._files = files
        self._is_change = is_change
        self._warnings: list[WorkWarning] = []
        commands = environment.commands
        self._commands = union(ticket.brief.verification, commands.checks if is_change else ())
        found = commands.found_check
        self._found = found if found in self._commands and found not in ticket.brief.verification else None
        if self._found:
            # Last, so that every other check has run even if this one turns out to be unusable.
            self._commands = union([each for each in self._commands if each != found], [self._found])

    async def run(self) -> Examined:
        environment, commands = self._environment, self._environment.commands
        keys = await self._keys()
        family = await environment.runtime.read(lambda tx: tx.tickets.family(tx.tickets.get(self._ticket.root)))
        known = {key: result for member in family for key, result in member.passed.items()}
        # A check may rely on what an earlier one has built, so only those at the end are skipped.
        due = max((number for number, key in enumerate(keys, 1) if key not in known), default=0)
        if self._found in self._commands[:due]:
            await environment.prove()
        checked = await environment.check(self._commands[:due], environment.commits.work.head) if due else Checked()
        results, fault = await self._judge(checked)
        if not fault:
            results += tuple(known[key] for key in keys[due:])
            await self._remember_proposals()
        if self._commands:
            self._warn("proposed", *commands.setup.proposed_checks)
            self._warn("proposed", commands.prepare if commands.prepare_is_proposed else None)
        evidence = Evidence(files=self._files, checks=results, warnings=tuple(self._warnings))
        by_command = {result.command: result for result in results if result.passed and not checked.setup}
        passed = {
            key: by_command[shown(c)] for key, c in zip(keys, self._commands, strict=True) if shown(c) in by_command
        }
        return Examined(evidence, fault, self._is_change, passed)

    async def _keys(self) -> list[str]:
        environment = self._environment
        tree = await environment.commits.mirror.tree(environment.commits.work.head) if self._commands else ""
        setting = [tree, environment.commands.prepare, environment.commands.repository.model_dump_json()]
        return [hashlib.sha256(json.dumps([*setting, each]).encode()).hexdigest()[:32] for each in self._commands]

    async def _judge(self, checked: Checked) -> tuple[tuple[CheckResult, ...], str | None]:
        results, failed, hint = checked.results, checked.failed, ""
        if (setup := checked.setup) and not results:
            # If it works where the Ticket began, it is the work that broke it.
            if checked.failed_before or (await self._environment.try_on_base(None)).setup_failure:
                raise setup
            return (setup.result,), self._broken(setup.step, setup.result)
        if setup:
            self._warn("not prepared", setup.result.command)
            hint = f"\n\nBefore that, `{setup.result.command}` failed:\n{clip_middle(setup.result.output, 2000)}"
        if failed and self._found and failed.command == shown(self._found):
            return await self._judge_found(results, failed, hint, unprepared=bool(setup))
        fault = _fault(failed, hint)
        return results, fault

    async def _judge_found(
        self, results: tuple[CheckResult, ...], failed: CheckResult, hint: str, *, unprepared: bool
    ) -> tuple[tuple[CheckResult, ...], str | None]:
        """Nobody asked for this check, so it must not condemn work for what was wrong before."""
        before = await self._environment.prove(on_this_commit=True)
        if not before.runs and (unprepared or failed.tests_nothing):
            self._warn("cannot verify", failed.command)
            return results[:-1], None
        fault = f"The check `{failed.command}` exited with {failed.exit_code}:\n{failed.output}{hint}"
        if before.result and not before.result.passed:
            if self._ticket.retries:
                raise Blocked(
                    f"The check that Retinue found, `{failed.command}`, fails both with this change and without it. "
                    "Answer `verify: COMMAND` to check the work another way, `verify: none` to deliver it unchecked, "
                    f"or say what the agent should do.\n{clip_middle(failed.output, 1200)}"
                )
            fault += "\n\nIt fails without your change too."
        return results, fault

    def _broken(self, step: str, result: CheckResult) -> str:
        fault = f"The change breaks the {step} command `{result.command}`, which exited with {result.exit_code}"
        if step == "prepare" and self._environment.commands.repository.secrets.prepare:
            fault += " (on changed files it runs without its secrets)"
        return f"{fault}:\n{result.output}"

    async def _remember_proposals(self) -> None:
        setup, url = self._environment.commands.setup, self._environment.url
        proposed = {"suggested_prepare": setup.proposed_prepare, "suggested_verify": " && ".join(setup.proposed_checks)}
        if known := {name: command for name, command in proposed.items() if command}:
            await self._environment.runtime.write(lambda tx: tx.repositories.remember(url, **known))

    def _warn(self, kind: Kind, *commands: str | None) -> None:
        self._warnings += [WorkWarning(kind=kind, subject=shown(command)) for command in commands if command]


def _fault(failed: CheckResult | None, hint: str = "") -> str | None:
    if failed is None:
        return None
    if failed.could_not_start:
        raise Blocked(
            f"The check `{failed.command}` cannot start ({failed.output.strip()[-300:]}): install what is "
            f"missing and retry, or answer `verify: COMMAND` to replace the Brief's check.{hint}"
        )
    return f"The check `{failed.command}` exited with {failed.exit_code}:\n{failed.output}{hint}"
