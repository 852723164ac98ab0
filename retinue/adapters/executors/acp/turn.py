"""One turn: start the agent in the sandbox, resume its session, and prompt it until it reports or must wait."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import httpx
from pydantic_ai.messages import ModelRequest

from retinue.adapters.executors.acp import mcp, permissions, questions
from retinue.adapters.executors.acp.connection import Connection, Declined, Fault
from retinue.adapters.executors.acp.exchange import Exchange
from retinue.adapters.executors.acp.launch import Launch
from retinue.adapters.executors.acp.proxy import Proxy, TransientFault
from retinue.adapters.executors.acp.recap import GO_ON, pictures, recap_of, unfinished
from retinue.adapters.executors.acp.session import Session, last_session, open_session
from retinue.adapters.executors.acp.transcript import Ended, Transcript
from retinue.adapters.executors.base import Reading, Turn
from retinue.adapters.executors.builtin.turn import DISCARDED, UNFINISHED_IN_A_ROW
from retinue.adapters.executors.conversation import Conversation, prompts, report_in
from retinue.adapters.models import UnfinishedReply
from retinue.adapters.models.replies import Kind
from retinue.adapters.sandbox.stream import Stream
from retinue.domain.errors import Blocked
from retinue.domain.report import Report

TOOLS = f"Your team's tools, `report` among them, are those of the MCP server {mcp.NAME}."
STILL_RUNNING = (
    "Your words were not taken as a report, because this command is still running: {command}\n"
    "Nothing will wake you when it ends. Wait for its result now, or stop it, and then call `report`."
)
CANCEL_SECONDS = 3
"""How long a model call is held while its prompt is cancelled. Some agents hear nothing until the call returns."""
UNFINISHED: dict[str, Kind] = {"max_tokens": "cut off", "refusal": "refused"}
"""The kind of unfinished reply, by the protocol's reason for stopping."""


async def run_turn(turn: Turn) -> Report | None:
    checkpoints, results = await turn.journal.load()
    transcript = Transcript(turn, Conversation(turn.journal, checkpoints))
    try:
        await transcript.settle(results)
    except Ended as ended:
        return ended.report
    readings = await turn.journal.unread()
    if not readings and (report := report_in(transcript.messages)):
        return report

    launch = Launch.of(turn.home, turn.preset)
    await turn.meter.check()
    turn.meter.stalled = True  # Installing is not the attempt's time.
    await launch.program()
    turn.meter.stalled = False
    await turn.workspace.sandbox()
    # Setting the workspace up may have left the agent something to read.
    readings += [new for new in await turn.journal.unread() if new.seq not in {each.seq for each in readings}]
    async with httpx.AsyncClient() as client:
        proxy = Proxy(
            launch.provider,
            turn.meter,
            client,
            turn.home,
            forget_words=transcript.cut_short,
            replied=transcript.replied,
        )
        return await _run_with_restarts(turn, launch, transcript, proxy, readings)


async def _run_with_restarts(
    turn: Turn, launch: Launch, transcript: Transcript, proxy: Proxy, readings: list[Reading]
) -> Report | None:
    """Run the agent, and restart it after a reply that was cut off or broken. Not every agent would go on by itself."""
    note, discarded, steps = None, 0, None
    while True:
        try:
            await Run(turn, launch, transcript, proxy, readings, note).run()
        except BaseExceptionGroup as group:
            # Retinue's own reasons come first: the agent's may only be their echo.
            cause = min(group.exceptions, key=lambda error: (isinstance(error, Fault), isinstance(error, Ended)))
        match cause:
            case Ended():
                return cause.report
            case Fault() if isinstance(proxy.last_error, Blocked):
                raise proxy.last_error
            case Fault() if isinstance(proxy.last_error, TransientFault):
                # The provider's fault brought the agent down. The outage's clock limits how often.
                note = None
            case Fault():
                return Report(state="failed", summary=f"The agent {launch.agent.label} {cause}".strip())
            case UnfinishedReply():
                discarded, steps = discarded + 1 if transcript.steps == steps else 1, transcript.steps
                if cause.kind == "refused" or discarded == UNFINISHED_IN_A_ROW:
                    return Report(state="failed", summary=str(cause))
                note = DISCARDED.format(fault=cause)
            case _:
                raise cause
        transcript.cut_short()
        transcript.running.clear()
        readings, proxy.last_error = await turn.journal.unread(), None


class Run:
    """One run of the agent's process. Whichever of its tasks raises first ends them all."""

    def __init__(
        self,
        turn: Turn,
        launch: Launch,
        transcript: Transcript,
        proxy: Proxy,
        readings: list[Reading],
        note: str | None,
    ) -> None:
        self._turn = turn
        self._launch = launch
        self._transcript = transcript
        self._proxy = proxy
        self._readings = readings
        self._note = note
        """Retinue's own words for the next prompt."""
        self._left_running = 0
        self._token = secrets.token_urlsafe(24)
        self._prompting: str | None = None
        """The session's id while a prompt runs.

        At other times updates are ignored: a session that loads replays its past, which is stored already.
        """
        self._may_call = asyncio.Event()
        self._may_call.set()
        self._served = 0

    async def run(self) -> None:
        sandbox = await self._turn.workspace.sandbox()
        arrivals: asyncio.Queue[Stream] = asyncio.Queue()
        async with sandbox.listen(arrivals.put_nowait) as port:
            url = f"http://127.0.0.1:{port}"
            argv, env = await self._launch.prepare(self._turn.workspace, url, self._token)
            async with sandbox.spawn(argv, env) as process, asyncio.TaskGroup() as tasks:
                self._connection = Connection(process)
                tasks.create_task(self._connection.listen(self._handle))
                tasks.create_task(self._watch())
                tasks.create_task(self._converse(url))
                while True:
                    tasks.create_task(self._serve(await arrivals.get()))

    async def _converse(self, url: str) -> NoReturn:
        transcript, agent = self._transcript, self._launch.agent
        last = last_session(transcript.messages)
        earlier = last.get("session") if last.get("agent") == agent.label else None
        cwd = await self._turn.workspace.working_dir()
        session = await open_session(self._connection, agent, earlier, cwd, mcp.described(url, self._token))
        digest = hashlib.sha256(self._turn.instructions.encode()).hexdigest()[:12]
        transcript.session = {"agent": agent.label, "session": session.id, "instructions": digest}
        instructed = session.resumed and last.get("instructions") == digest
        opening = [
            "" if instructed else f"{self._turn.instructions}\n\n{TOOLS}",
            recap_of(unfinished(transcript.messages) if session.resumed else transcript.messages),
        ]
        while True:
            report = await self._prompt(session, opening)
            self._readings, opening = self._readings or await self._turn.journal.unread(), []
            if report and not self._readings:
                raise Ended(report)

    async def _prompt(self, session: Session, opening: Sequence[str]) -> Report | None:
        """Send one prompt, and return its report. None if it was cut short and must be prompted again."""
        readings, note, self._readings, self._note = self._readings, self._note, [], None
        told = [*(reading.text for reading in readings), *([note] if note else [])]
        await self._transcript.prompted(readings, note)
        text = "\n\n".join(filter(None, [*opening, *(told or [GO_ON])]))
        blocks = [{"type": "text", "text": text}]
        if session.sees_pictures:
            shown = pictures([ModelRequest(prompts(readings))])
            blocks += [{"type": "image", "mimeType": each.media_type, "data": each.base64} for each in shown]
        self._prompting, self._proxy.last_error = session.id, None
        self._may_call.set()
        try:
            stop = (await self._connection.request("session/prompt", sessionId=session.id, prompt=blocks)).get(
                "stopReason"
            )
        except Declined:
            if not (self._readings or self._note or self._proxy.last_error):
                raise
            stop = None
        self._prompting = None
        if self._readings or self._note or isinstance(self._proxy.last_error, TransientFault):
            self._transcript.cut_short()
            self._transcript.running.clear()
            return None
        return await self._ending(stop)

    async def _ending(self, stop: object) -> Report | None:
        if self._proxy.last_error:
            raise self._proxy.last_error
        if kind := UNFINISHED.get(str(stop)):
            raise UnfinishedReply(kind, str(stop))
        if stop != "end_turn":
            raise Fault(f"stopped early, giving the reason {stop!r:.80}.")
        if command := self._transcript.command_running:
            # "The tests are running" is no report: ending the turn would kill them unread.
            self._left_running += 1
            if self._left_running == UNFINISHED_IN_A_ROW:
                raise Fault(f"kept ending its turn while a command was still running: {command}")
            self._transcript.cut_short()
            self._note = STILL_RUNNING.format(command=command)
            return None
        if not (report := await self._transcript.answered()):
            raise Fault("ended with no answer.")
        return report

    async def _handle(self, method: str, params: dict[str, Any]) -> dict[str, Any] | None:
        match method, params:
            case "session/request_permission", _:
                return await permissions.decide(self._turn, self._transcript, params)
            case "elicitation/create", _:
                return await questions.ask_person(self._turn, self._transcript, params)
            case "session/update", {"sessionId": str(id), "update": dict(update)} if id == self._prompting:
                if await self._transcript.hear(update):
                    await self._steer(id)
        return None

    async def _steer(self, session: str) -> None:
        """Between two steps, cancel the prompt if there is a follow-up or a warning.

        The protocol cannot add to a prompt, so they go in the next one.
        """
        if self._readings or self._note:
            return
        self._readings, self._note = await self._turn.journal.unread(), self._transcript.take_warning()
        if self._readings or self._note:
            self._may_call.clear()
            self._connection.notify("session/cancel", sessionId=session)

    async def _serve(self, stream: Stream) -> None:
        if exchange := await Exchange.receive(stream, self._token):
            if exchange.target != mcp.PATH:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._may_call.wait(), CANCEL_SECONDS)
            self._served += 1
            if exchange.target == mcp.PATH:
                await mcp.serve(exchange, self._turn.tools, self._transcript.use)
            elif self._may_call.is_set():
                await self._proxy.serve(exchange)
            else:
                exchange.refuse(400, "This prompt has been cancelled.")
            self._served -= 1
            self._connection.heard = time.monotonic()
        stream.close()

    async def _watch(self) -> NoReturn:
        minutes = self._launch.agent.idle_minutes
        while True:
            await asyncio.sleep(1)
            if self._served or not self._prompting:
                self._connection.heard = time.monotonic()
            elif time.monotonic() - self._connection.heard > minutes * 60:
                raise Fault(f"hung: it was silent for {minutes:g} minutes. If it needs longer, raise `idleMinutes`.")
