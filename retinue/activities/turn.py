"""An agent's turn: one heartbeating activity that returns only to wait or to end."""

import asyncio
import json
import time
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4
from zoneinfo import ZoneInfo

from retinue.activities.drafts import Drafting
from retinue.activities.journal import StoredJournal
from retinue.activities.lease import Lease
from retinue.activities.shift import Shift
from retinue.activities.supervision import Interrupted, ending_of, interrupt_if_stopped, meter
from retinue.activities.turn_repository import TurnRepository
from retinue.adapters.config import Preset
from retinue.adapters.executors import find_executor
from retinue.adapters.executors.base import Executor, TeamTool, Turn
from retinue.adapters.store import Transaction
from retinue.adapters.workspace import CommitFailed, Workspace
from retinue.domain import prompts
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.org import Org
from retinue.domain.plan import Plan
from retinue.domain.report import Report
from retinue.domain.scope import Caller
from retinue.domain.team import Occupant, Position
from retinue.domain.usage import OverBudget
from retinue.operations import people, permits, steps, tools
from retinue.operations.acts import Act, Arguments, RemoteAct, as_json
from retinue.operations.advancing import advance
from retinue.operations.commits import folder
from retinue.operations.lifecycle import note
from retinue.operations.organisation.briefing import brief_on_organisation
from retinue.operations.runtime import Runtime
from retinue.operations.steps import Ending


async def turn(runtime: Runtime, shift: Shift, id: str) -> Plan:
    token = uuid4().hex
    ticket = await runtime.write(steps.begin_turn, id, token, shift.worker)
    if ticket is None:
        return await runtime.write(advance, id)
    running = RunningTurn(Lease(runtime, ticket, token), shift)
    return await runtime.write(steps.conclude, ticket, await ending_of(running.work(), running.look), token)


class RunningTurn:
    def __init__(self, lease: Lease, shift: Shift) -> None:
        self._lease = lease
        self._shift = shift
        self._ticket = lease.ticket
        self._meter = meter(lease.runtime, self._ticket, self._ticket.position)
        self._repository: TurnRepository | None = None
        self._occupant: Occupant | None = None
        self._replaced = False
        self._looked = time.monotonic()

    async def look(self) -> None:
        """Keep the lease, and end the turn if it was stopped, replaced or is out of time."""
        # A longer gap is an outage or a frozen machine, and not the attempt's time.
        elapsed, self._looked = min(time.monotonic() - self._looked, 5), time.monotonic()
        id = self._ticket.id

        def renew(tx: Transaction) -> tuple[float, Position | None]:
            interrupt_if_stopped(tx, id)
            ran = steps.renew_lease(tx, id, self._lease.token, 0 if self._meter.stalled else elapsed)
            return ran, tx.org.position(self._ticket.position)

        ran, position = await self._lease.write(renew)
        if self._occupant and (position is None or position.occupant != self._occupant):
            self._replaced = True
            raise Interrupted(people.start_over)
        if ran > (minutes := self._ticket.brief.timeout_minutes) * 60:
            raise Interrupted(_failure(f"The attempt timed out after {minutes:g} minutes of running."))

    async def work(self) -> Ending:
        runtime, ticket = self._lease.runtime, self._ticket
        org = await runtime.read(lambda tx: tx.org)
        position = org.position(ticket.position)
        if position is None or position.occupant.kind != "agent":
            return people.start_over
        self._occupant = position.occupant
        preset = runtime.home.preset(position.occupant.preset or "").for_attempt(ticket.retries)
        executor = find_executor(name := "acp" if preset.agent else preset.executor)
        repository = await TurnRepository.gather(self._lease)
        async with Workspace(
            folder(runtime, self._lease.ticket.workspace),
            private=[runtime.home.path],
            domains=ticket.domains,
            project=(repository.project, repository.keep if preset.tools == "write" else None) if repository else None,
        ) as workspace:
            drafting = Drafting(
                self._lease, workspace, repository.commits if repository else None, self._shift.in_fleet
            )
            journal = StoredJournal(self._lease, workspace, self._shift, drafting.after_step, name == "builtin")
            self._repository = repository
            try:
                await drafting.take_in_scratch()
                report = await self._converse(executor, await self._turn(org, preset, drafting, journal), drafting)
            except asyncio.CancelledError:
                if self._replaced:
                    # The next occupant may be a person, who can only have what is committed.
                    await _try_to_keep(drafting)
                raise
            except (OverBudget, Interrupted):
                await _try_to_keep(drafting)
                raise
            finally:
                await drafting.stop()
        return partial(steps.end_turn, report=report)

    async def _turn(self, org: Org, preset: Preset, drafting: Drafting, journal: StoredJournal) -> Turn:
        ticket, home = self._ticket, self._lease.runtime.home
        context: tuple[str, ...] = await self._repository.instructions() if self._repository else ()
        if self._repository:
            context = ({"write": prompts.DELIVERY, "run": prompts.THROWN_AWAY}.get(preset.tools, ""), *context)

        def brief(tx: Transaction) -> tuple[str, ...]:
            behind = prompts.request_behind(tx.tickets.get(ticket.root)) if ticket.parent else ""
            hours = tx.org.team.policy.working_hours
            today = f"{tx.now.astimezone(ZoneInfo(hours.timezone) if hours else None):%A %Y-%m-%d (%Z)}"
            return today, *context, behind, brief_on_organisation(tx, ticket.id)

        briefing = await self._lease.write(brief)
        return Turn(
            home=home,
            preset=preset,
            instructions=prompts.instructions(org, ticket, preset.instructions, *briefing),
            meter=self._meter,
            workspace=drafting.workspace,
            journal=journal,
            tools=await self._tools(preset, drafting),
            permit=lambda call, shown: self._lease.write(permits.use, ticket.id, call, shown),
        )

    async def _converse(self, executor: Executor, turn: Turn, drafting: Drafting) -> Report | None:
        """An agent whose files are not delivered as it left them gets to answer that before its report counts."""
        told = False
        while True:
            report = await executor(turn)
            if repository := self._repository:
                repository.warned = False
            fault = await _try_to_keep(drafting)
            if not (repository and (fault or repository.warned) and report and report.state in ("done", "answered")):
                return report
            if fault and told:
                return Report(state="failed", summary=fault)
            if told := bool(fault):
                await self._lease.write(note, self._ticket, f"{fault}\nThen give your whole report again.")
            turn = replace(turn, tools=await self._tools(turn.preset, drafting))

    async def _tools(self, preset: Preset, drafting: Drafting) -> list[TeamTool]:
        runtime, ticket = self._lease.runtime, self._lease.ticket
        org, after = await runtime.read(lambda tx: (tx.org, tools.useful_after(tx, ticket)))
        commands = self._repository.environment.commands if self._repository else None
        offered = tools.offered(org, ticket, preset, runtime.home.settings(), commands)
        reviews = preset.tools != "write" and not org.leads(self._ticket.position)
        return [self._team_tool(tool, drafting, after.get(tool), reviews=reviews) for tool in offered]

    def _team_tool(self, tool: tools.Offered, drafting: Drafting, after: str | None, *, reviews: bool) -> TeamTool:
        async def run(call: str, arguments: dict[str, Any]) -> str | None:
            if issubclass(tool, tools.Tool) and tool.needs_commit and (fault := await _try_to_keep(drafting)):
                return f"REFUSED: {fault}"
            try:
                if issubclass(tool, RemoteAct):
                    return await self._reach_out(tool.parse(arguments), call)
                if issubclass(tool, tools.Tool | Act):
                    return await self._lease.write(tools.use, self._ticket.id, tool, call, arguments)
                return await self._act_on_repository(tool.parse(arguments), drafting)
            except RetinueError as refusal:
                return f"{refusal.code if isinstance(refusal, Refused) else 'REFUSED'}: {refusal}"

        return TeamTool(tool.name, tool.__doc__ or "", tools.schema(tool, reviews=reviews), run, after)

    async def _act_on_repository(self, asked: Arguments, drafting: Drafting) -> str:
        """These tools are safe to repeat, so none stores its result."""
        repository, files = self._repository, drafting.workspace.repository
        assert repository
        assert files
        async with drafting.lock:
            if isinstance(asked, tools.ViewDiff):
                return await repository.diff(files, asked.path)
            if isinstance(asked, tools.ProposeSetup):
                return await repository.propose(files, asked)
            return await repository.merge_base(files)

    async def _reach_out(self, act: RemoteAct, call: str) -> str:
        id, runtime = self._ticket.id, self._lease.runtime
        if act.writes:
            await self._lease.write(lambda tx: tx.calls.put(id, call, None))
        try:
            result = as_json(
                await act.run(runtime, await runtime.read(lambda tx: Caller.of_ticket(tx.org, self._ticket)))
            )
        except RetinueError:
            await self._lease.write(lambda tx: tx.calls.forget(id, call))
            raise
        await self._lease.write(lambda tx: tx.calls.put(id, call, json.dumps(result)))
        return result


async def _try_to_keep(drafting: Drafting) -> str | None:
    """Commit what has changed, and store the commits. Files that cannot be stay as they are, and this says why."""
    if files := drafting.workspace.repository:
        await drafting.stop()
        try:
            async with drafting.lock:
                await files.commit()
        except CommitFailed as error:
            return str(error)
    return None


def _failure(reason: str) -> Ending:
    return partial(steps.end_turn, report=Report(state="failed", summary=reason))
