"""One turn: start the agent in the sandbox, resume its session, and prompt it until it reports or must wait."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import httpx
from pydantic_ai.messages import ModelRequest

from retinue.adapters.executors.acp import mcp, permissions
from retinue.adapters.executors.acp.account import GO_ON, account, pictures, unfinished
from retinue.adapters.executors.acp.connection import Connection, Declined, Fault
from retinue.adapters.executors.acp.exchange import Exchange
from retinue.adapters.executors.acp.launch import Launch
from retinue.adapters.executors.acp.proxy import Proxy
from retinue.adapters.executors.acp.session import Session, last_session, open_session
from retinue.adapters.executors.acp.transcript import Ended, Transcript
from retinue.adapters.executors.base import Reading, Turn
from retinue.adapters.executors.conversation import Conversation, prompts, report_in
from retinue.adapters.sandbox.stream import Stream
from retinue.domain.report import Report

TOOLS = f"Your team's tools, `report` among them, are those of the MCP server {mcp.NAME}."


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
        proxy = Proxy(launch.provider, turn.meter, client, turn.home.environment())
        try:
            await Run(turn, launch, transcript, proxy, readings).run()
        except BaseExceptionGroup as group:
            # Retinue's own reasons come first: the agent's may only be their echo.
            cause = min(group.exceptions, key=lambda error: (isinstance(error, Fault), isinstance(error, Ended)))
    if isinstance(cause, Ended):
        return cause.report
    if isinstance(cause, Fault):
        return Report(state="failed", summary=f"The agent {launch.agent.label} {cause}".strip())
    raise cause


class Run:
    """Whichever of its tasks raises first ends them all."""

    def __init__(
        self, turn: Turn, launch: Launch, transcript: Transcript, proxy: Proxy, readings: list[Reading]
    ) -> None:
        self._turn = turn
        self._launch = launch
        self._transcript = transcript
        self._proxy = proxy
        self._readings = readings
        self._token = secrets.token_urlsafe(24)
        self._prompting: str | None = None
        """The session, while it has a prompt. A session that loads replays its past, which is stored already."""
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
            account(unfinished(transcript.messages) if session.resumed else transcript.messages),
        ]
        while True:
            report = await self._prompt(session, opening)
            self._readings, opening = self._readings or await self._turn.journal.unread(), []
            if report and not self._readings:
                raise Ended(report)

    async def _prompt(self, session: Session, opening: Sequence[str]) -> Report | None:
        """Nothing if it was cut short, and is to be prompted again."""
        readings, self._readings = self._readings, []
        await self._transcript.prompted(readings)
        text = "\n\n".join(filter(None, [*opening, *([reading.text for reading in readings] or [GO_ON])]))
        blocks = [{"type": "text", "text": text}]
        if session.sees_pictures:
            shown = pictures([ModelRequest(prompts(readings))])
            blocks += [{"type": "image", "mimeType": each.media_type, "data": each.base64} for each in shown]
        self._prompting, self._proxy.faltered = session.id, False
        self._may_call.set()
        try:
            stop = (await self._connection.request("session/prompt", sessionId=session.id, prompt=blocks)).get(
                "stopReason"
            )
        except Declined:
            if not (self._readings or self._proxy.faltered or self._proxy.refusal):
                raise
            stop = None
        self._prompting = None
        if self._readings or self._proxy.faltered:
            self._transcript.cut_short()
            return None
        if self._proxy.refusal:
            # Some agents pass the error on as their answer.
            raise Fault(f"ended on a model call that failed: {self._proxy.refusal}")
        if stop != "end_turn":
            raise Fault(f"stopped early, giving the reason {stop!r:.80}.")
        if not (report := await self._transcript.answered()):
            raise Fault("ended with no answer.")
        return report

    async def _handle(self, method: str, params: dict[str, Any]) -> dict[str, Any] | None:
        match method, params:
            case "session/request_permission", _:
                return await permissions.decide(self._turn, self._transcript, params)
            case "session/update", {"sessionId": str(id), "update": dict(update)} if id == self._prompting:
                if await self._transcript.hear(update):
                    await self._steer(id)
        return None

    async def _steer(self, session: str) -> None:
        """The protocol cannot add to a prompt, so between two steps a follow-up cancels it and starts the next."""
        if not self._readings and (readings := await self._turn.journal.unread()):
            self._readings = readings
            self._may_call.clear()
            self._connection.notify("session/cancel", sessionId=session)

    async def _serve(self, stream: Stream) -> None:
        if exchange := await Exchange.receive(stream, self._token):
            if exchange.target != mcp.PATH:
                await self._may_call.wait()
            self._served += 1
            if exchange.target == mcp.PATH:
                await mcp.serve(exchange, self._turn.tools, self._transcript.use)
            else:
                await self._proxy.serve(exchange)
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
