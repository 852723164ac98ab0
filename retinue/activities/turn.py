"""An agent's turn: one long activity that returns only to wait or to end."""

import asyncio
import json
import time
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4
from zoneinfo import ZoneInfo

from retinue.activities.attachments import Attachments, page
from retinue.activities.edits import EditKeeper
from retinue.activities.handed_over import HandOver
from retinue.activities.journal import StoredJournal
from retinue.activities.lease import Lease
from retinue.activities.live import LiveText
from retinue.activities.supervision import Interrupted, claim, interrupt_if_stopped, meter, supervise
from retinue.activities.turn_repository import TurnRepository
from retinue.activities.worker_state import WorkerState
from retinue.adapters.config import Preset
from retinue.adapters.executors import find_executor
from retinue.adapters.executors.base import Executor, TeamTool, Turn
from retinue.adapters.store import Transaction
from retinue.adapters.workspace import CommitFailed
from retinue.adapters.workspace.backend import Workspace
from retinue.adapters.workspace.commands import showing_output
from retinue.domain import review
from retinue.domain.config.team import Occupant, Position
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.org import Org
from retinue.domain.plan import Plan
from retinue.domain.report import Report
from retinue.domain.scope import Caller
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.usage import OverBudget
from retinue.operations.acts import Act, Arguments, RemoteAct, as_json
from retinue.operations.organisation.briefing import brief_on_organisation
from retinue.operations.repositories import review_material
from retinue.operations.repositories.commits import folder
from retinue.operations.repositories.delivery import delivers
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import human_tasks, steps, tool_approvals
from retinue.operations.tickets.lifecycle import note
from retinue.operations.tickets.next_step import advance
from retinue.operations.tickets.steps import Ending
from retinue.operations.tools import catalog


async def turn(runtime: Runtime, worker: WorkerState, id: str) -> Plan:
    token = uuid4().hex

    def begin(tx: Transaction) -> tuple[Ticket | None, Org]:
        claim(tx, id)
        return steps.begin_turn(tx, id, token, worker.id), tx.org

    ticket, org = await runtime.write(begin)
    if ticket is None:
        return await runtime.write(advance, id)
    running = RunningTurn(Lease(runtime, ticket, token), worker)
    with showing_output(running.live.show):
        return await runtime.write(steps.conclude, ticket, await supervise(running.work(org), running.poll), token)


class RunningTurn:
    def __init__(self, lease: Lease, worker: WorkerState) -> None:
        self._lease = lease
        self._worker = worker
        self._ticket = lease.ticket
        self._meter = meter(lease.runtime, self._ticket, self._ticket.position)
        self._repository: TurnRepository | None = None
        self._occupant: Occupant | None = None
        self.live = LiveText(self._ticket.id)
        self._replaced = False
        self._polled_at = time.monotonic()

    async def poll(self) -> None:
        """Count its time, and end the turn if it was stopped, its occupant was replaced, or it is out of time."""
        # A longer gap is an outage or a frozen machine, and not the attempt's time.
        elapsed, self._polled_at = min(time.monotonic() - self._polled_at, 5), time.monotonic()
        id = self._ticket.id

        def count(tx: Transaction) -> tuple[float, Position | None]:
            interrupt_if_stopped(tx, id)
            tx.slots.add_time(id, 0 if self._meter.stalled else elapsed)
            store_live(tx)
            return tx.slots.ran(id), tx.org.position(self._ticket.position)

        with self.live.storing() as store_live:
            ran, position = await self._lease.write_own(count)
        if self._occupant and (position is None or position.occupant != self._occupant):
            self._replaced = True
            raise Interrupted(human_tasks.start_over)
        if ran > (minutes := self._ticket.brief.timeout_minutes) * 60:
            raise Interrupted(_failure(f"The attempt timed out after {minutes:g} minutes of running."))

    async def work(self, org: Org) -> Ending:
        runtime, ticket = self._lease.runtime, self._ticket
        position = org.position(ticket.position)
        if position is None or position.occupant.kind != "agent":
            return human_tasks.start_over
        self._occupant = position.occupant
        preset = runtime.home.preset(position.occupant.preset or "")
        if ticket.reviewing and preset.tools != "run":
            preset = runtime.home.preset(review.PRESET)
        preset = (preset.but(mcp={}) if ticket.trial else preset).for_attempt(ticket.attempt.retries)
        executor = find_executor(name := "acp" if preset.agent else preset.executor)
        repository = await TurnRepository.gather(self._lease)
        async with Workspace(
            folder(runtime, self._lease.ticket.workspace),
            private=[runtime.home.path],
            domains=ticket.grants.domains,
            # An index may have a later release of the project itself.
            offline=ticket.trial is not None,
            project=(repository.project, repository.keep if preset.tools == "write" else None) if repository else None,
        ) as workspace:
            edits = EditKeeper(
                self._lease, workspace, repository.commits if repository else None, self._worker.in_fleet
            )
            attachments = Attachments(self._lease, workspace, file_tools=preset.tools != "none")
            journal = StoredJournal(
                self._lease, attachments, self._worker, edits.after_step, name == "builtin", self.live
            )
            self._repository = repository
            try:
                await edits.load_scratch_files()
                report = await self._run_agent(executor, await self._turn(org, preset, edits, journal), edits)
                scratch = preset.tools == "write" and not repository and catalog.SendFile.name not in preset.without
                if scratch and report and report.state in ("done", "answered"):
                    await self._hand_over(edits).rescue(report.summary)
            except asyncio.CancelledError:
                if self._replaced:
                    # The next occupant may be a person, who can only have what is committed.
                    await _try_to_keep(edits)
                raise
            except (OverBudget, Interrupted):
                await _try_to_keep(edits)
                raise
            finally:
                await edits.stop()
        if ticket.reviewing and report and repository:
            report = await review_material.placed(report, repository.commits)
        return partial(steps.end_turn, report=report)

    async def _turn(self, org: Org, preset: Preset, edits: EditKeeper, journal: StoredJournal) -> Turn:
        ticket, home = self._ticket, self._lease.runtime.home
        context: tuple[str, ...] = await self._repository.instructions() if self._repository else ()
        if self._repository and await self._writes_commit(preset):
            context = (*context, await self._repository.conventions())
        if self._repository:
            context = ({"write": prompts.DELIVERY, "run": prompts.THROWN_AWAY}.get(preset.tools, ""), *context)
        tools = await self._tools(preset, edits)
        if not self._repository:
            context = (prompts.SCRATCH if any(t.name == catalog.SendFile.name for t in tools) else prompts.NO_FILES,)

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
            workspace=edits.workspace,
            journal=journal,
            tools=tools,
            permit=lambda call, shown: self._lease.act(tool_approvals.use, ticket.id, call, shown),
            show=self.live.show,
        )

    async def _run_agent(self, executor: Executor, turn: Turn, edits: EditKeeper) -> Report | None:
        """Run the agent until it waits or reports, and commit its files.

        If some cannot be delivered as it left them, it gets to respond before its report counts.
        """
        told = False
        while True:
            report = await executor(turn)
            if repository := self._repository:
                repository.warned = False
            fault = await _try_to_keep(edits)
            if not (repository and (fault or repository.warned) and report and report.state in ("done", "answered")):
                return report
            if fault and told:
                return Report(state="failed", summary=fault)
            if told := bool(fault):
                await self._lease.write(note, self._ticket, f"{fault}\nThen give your whole report again.")
            turn = replace(turn, tools=await self._tools(turn.preset, edits))

    async def _tools(self, preset: Preset, edits: EditKeeper) -> list[TeamTool]:
        runtime, ticket = self._lease.runtime, self._lease.ticket
        org, after = await runtime.read(lambda tx: (tx.org, catalog.useful_after(tx, ticket)))
        commands = self._repository.environment.commands if self._repository else None
        offered = catalog.offered(org, ticket, preset, runtime.home.settings(), commands)
        commits = await self._writes_commit(preset)
        unused = catalog.unused_in_report(
            reviews=ticket.reviewing is not None or (preset.tools != "write" and not org.leads(ticket.position)),
            on_lines=ticket.reviewing is not None,
            commits=commits,
            proposes=commits and self._repository is not None and self._repository.commits.source.forge is not None,
        )
        return [self._team_tool(tool, preset, edits, after.get(tool), unused) for tool in offered]

    async def _writes_commit(self, preset: Preset) -> bool:
        """Whether this agent's report words a commit: it can cause a change, and its Ticket delivers that."""
        ticket = self._ticket

        def writes(tx: Transaction) -> bool:
            return (preset.tools == "write" or tx.org.leads(ticket.position)) and delivers(tx, ticket)

        return bool(self._repository and not ticket.reviewing and await self._lease.runtime.read(writes))

    def _team_tool(
        self, tool: catalog.Offered, preset: Preset, edits: EditKeeper, after: str | None, unused: frozenset[str]
    ) -> TeamTool:
        async def run(call: str, arguments: dict[str, Any]) -> str | None:
            if issubclass(tool, catalog.Tool) and tool.needs_commit and (fault := await _try_to_keep(edits)):
                return f"REFUSED: {fault}"
            try:
                if issubclass(tool, catalog.SendFile):
                    commits = self._repository is not None and preset.tools == "write"
                    return await self._hand_over(edits).send(tool.parse(arguments).path, commits=commits)
                if issubclass(tool, RemoteAct):
                    return await self._run_remote_act(tool.parse(arguments), call)
                if issubclass(tool, catalog.Tool | Act):
                    return await self._lease.act(catalog.use, self._ticket.id, tool, call, arguments)
                if issubclass(tool, catalog.ReadAttachment):
                    return page(edits.workspace, tool.parse(arguments))
                return await self._act_on_repository(tool.parse(arguments), edits)
            except RetinueError as refusal:
                return f"{refusal.code if isinstance(refusal, Refused) else 'REFUSED'}: {refusal}"

        return TeamTool(tool.name, tool.__doc__ or "", catalog.schema(tool, unused), run, after)

    def _hand_over(self, edits: EditKeeper) -> HandOver:
        secrets = self._repository.project.secrets if self._repository else {}
        return HandOver(self._lease, edits.workspace, secrets.values())

    async def _act_on_repository(self, asked: Arguments, edits: EditKeeper) -> str:
        """Run `view_diff`, `propose_setup` or `merge_base`. They are safe to repeat, so none stores its result."""
        repository, files = self._repository, edits.workspace.repository
        assert repository
        assert files
        async with edits.lock:
            if isinstance(asked, catalog.ViewDiff):
                return await repository.diff(files, asked.path, asked.page or 1)
            if isinstance(asked, catalog.ProposeSetup):
                return await repository.propose(files, asked)
            return await repository.merge_base(files)

    async def _run_remote_act(self, act: RemoteAct, call: str) -> str:
        id, runtime = self._ticket.id, self._lease.runtime
        if act.writes:
            await self._lease.act(lambda tx: tx.calls.put(id, call, None))
        try:
            result = as_json(
                await act.run(runtime, await runtime.read(lambda tx: Caller.of_ticket(tx.org, self._ticket)))
            )
        except RetinueError:
            await self._lease.write_own(lambda tx: tx.calls.forget(id, call))
            raise
        await self._lease.write_own(lambda tx: tx.calls.put(id, call, json.dumps(result)))
        return result


async def _try_to_keep(edits: EditKeeper) -> str | None:
    """Commit the changed files and store the commits. If that fails, leave the files and return the reason."""
    if files := edits.workspace.repository:
        await edits.stop()
        try:
            async with edits.lock:
                await files.commit()
        except CommitFailed as error:
            return str(error)
    return None


def _failure(reason: str) -> Ending:
    return partial(steps.end_turn, report=Report(state="failed", summary=reason))
