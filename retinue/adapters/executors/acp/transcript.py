"""What the agent does, stored as the built-in executor's messages so that a Ticket can move between the two."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from retinue.adapters.executors.acp import mcp
from retinue.adapters.executors.acp.connection import Fault
from retinue.adapters.executors.acp.recap import GO_ON, unfinished
from retinue.adapters.executors.base import Reading, TeamTool, Turn
from retinue.adapters.executors.builtin.loops import Loops
from retinue.adapters.executors.builtin.once import INTERRUPTED
from retinue.adapters.executors.conversation import Conversation, prompts, report_in
from retinue.domain.live import Live
from retinue.domain.report import Report
from retinue.domain.values import clip, clip_middle

MAX_REPLY = 1_000_000
MAX_RESULT = 8000
MAX_UNSEEN_REPEATS = 10
FAILED = re.compile(r"""exit(?:ed with)?[ _]?(?:code|status)?\W{1,4}[1-9]""", re.IGNORECASE)
"""Matches a failing exit code in the output. Some agents call a command completed whatever its exit code."""
AGAIN = "You made this very call before the interruption, so it was not made again. It returned: "


class Ended(Exception):
    """The turn is over: the agent has reported, or, with no report, a person is asked."""

    def __init__(self, report: Report | None) -> None:
        self.report = report


class Transcript:
    def __init__(self, turn: Turn, conversation: Conversation) -> None:
        self._conversation = conversation
        self._tools = {tool.name: tool for tool in turn.tools}
        names = "|".join(map(re.escape, self._tools))
        self._team_title = re.compile(rf"(\w+: )?(mcp[\W_]+)?{mcp.NAME}[\W_]+({names})\b|({names}) \({mcp.NAME}\b")
        self._show = turn.show
        self._replies = 0
        self._saving = asyncio.Lock()
        self._said = ""
        self._unsaved: list[ModelMessage] = []
        self._delegated: dict[str, str] = {}
        self._loops = Loops()
        self._warning: str | None = None
        self._last_calls: tuple[str, int] | None = None
        self._repeats = 0
        self.steps = 0
        """How many tool calls have finished in this turn."""
        self.running: dict[str, dict[str, Any]] = {}
        """The agent's unfinished tool calls, each as its updates describe it."""
        self.session: dict[str, str] = {}

    @property
    def messages(self) -> Sequence[ModelMessage]:
        return self._conversation.messages

    @property
    def command_running(self) -> str | None:
        commands = (call for call in self.running.values() if call.get("kind") == "execute")
        return next((clip(str(call.get("title")), 300) for call in commands), None)

    async def settle(self, results: dict[str, str | None]) -> None:
        """Give results to the calls that the last turn ended on, before a checkpoint can clear them."""
        if self._conversation.calls_pending and isinstance(last := self.messages[-1], ModelResponse):
            returns = [_returned(call, await self._result_of(call, results)) for call in last.tool_calls]
            await self._conversation.save([*self.messages, ModelRequest(returns)])
        parts = [part for message in unfinished(self.messages) for part in message.parts]
        asked = {p.tool_call_id: p for p in parts if isinstance(p, ToolCallPart) and p.tool_name == "team_delegate"}
        for part in parts:
            if isinstance(part, ToolReturnPart) and (call := asked.get(part.tool_call_id)):
                self._delegated[_key(call.args_as_dict())] = part.model_response_str().removeprefix(AGAIN)

    async def prompted(self, readings: Sequence[Reading], note: str | None) -> None:
        self.running = {id: call for id, call in self.running.items() if call.get("kind") == "execute"}
        told = [*prompts(readings), *([UserPromptPart(note)] if note else [])]
        await self._save(ModelRequest(told or [UserPromptPart(GO_ON)]), read=readings)

    async def hear(self, update: dict[str, Any]) -> bool:
        """Record one of the agent's updates.

        Returns whether a step is over: a tool call has finished, and no other is running.
        """
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._said += text
                if len(self._said) > MAX_REPLY:
                    raise Fault(f"printed without end: one reply passed {MAX_REPLY:,} characters.")
                self._show(Live(key=f"said {self._replies}", kind="said", text=self._said))
            case {"sessionUpdate": "tool_call" | "tool_call_update" as kind, "toolCallId": str(id)}:
                if kind == "tool_call":
                    self.running[id] = {"said": self._take_said(), "name": update.get("title")}
                if (call := self.running.get(id)) is None:
                    return False
                call |= {key: value for key, value in update.items() if value}
                self._show_output(id, call)
                if call.get("status") in ("completed", "failed"):
                    self.steps += 1
                    self._note(self.running.pop(id))
                    if failure := self._loops.failure:
                        await self._save()
                        raise Ended(failure)
                    if not self.running:
                        await self._save()
                        return True
        return False

    async def use(self, tool: TeamTool, arguments: dict[str, Any]) -> str:
        """Run a team tool.

        The call is stored before it runs, and nothing else until its result is, so a crash can lose neither.
        """
        call = ToolCallPart(tool.name, arguments, f"call_{uuid4().hex[:16]}")
        earlier = self._delegated.pop(_key(arguments), None) if tool.name == "team_delegate" else None
        async with self._saving:
            said = "".join(running.pop("said", "") for running in self.running.values()) + self._take_said()
            await self._append(_reply(said, call))
            result = AGAIN + earlier if earlier else await tool.run(call.tool_call_id, arguments)
            if result is None:
                raise Ended(None)
            await self._append(ModelRequest([_returned(call, result)]), settling=True)
            self.steps += 1
            warning = self._loops.note([_reply("", call)], ModelRequest([_returned(call, result)]))
            if report := report_in(self.messages) or self._loops.failure:
                raise Ended(report)
        return f"{result}\n\n{warning}" if warning else result

    def replied(self, calls: str) -> None:
        """Stop a loop that the agent does not show, as when its model keeps calling a tool that does not exist."""
        repeat = calls and not self.running and (calls, self.steps) == self._last_calls
        self._last_calls, self._repeats = (calls, self.steps), self._repeats + 1 if repeat else 1
        if self._repeats == MAX_UNSEEN_REPEATS:
            raise Fault(f"was stopped: its model kept repeating a call that did nothing. {clip(calls, 300)}")

    def take_warning(self) -> str | None:
        warning, self._warning = self._warning, None
        return warning

    async def answered(self) -> Report | None:
        await self._save(*([_reply(said)] if (said := self._take_said()).strip() else []))
        return report_in(self.messages)

    def cut_short(self) -> None:
        """Drop the text so far, because half a reply must never be stored as a final answer."""
        self._said = ""
        self._show(Live(key=f"said {self._replies}", kind="said", text=""))

    async def _result_of(self, call: ToolCallPart, results: dict[str, str | None]) -> str:
        if (stored := results.get(call.tool_call_id)) is not None:
            return value if isinstance(value := json.loads(stored), str) else clip_middle(stored, MAX_RESULT)
        if call.tool_call_id in results or call.tool_name not in self._tools:
            return INTERRUPTED
        # A team tool stores its result with its changes, so this one has changed nothing yet.
        if (result := await self._tools[call.tool_name].run(call.tool_call_id, call.args_as_dict())) is None:
            raise Ended(None)
        return result

    def _note(self, done: dict[str, Any]) -> None:
        is_team_tool = any(self._team_title.match(str(done.get(key))) for key in ("name", "title"))
        if is_team_tool and done["status"] == "completed":
            return  # It was stored when it ran. One that failed was turned down by the agent itself.
        given = done.get("rawInput")
        arguments = given if isinstance(given, dict) else {"title": done.get("title")}
        if len(text := json.dumps(arguments)) > MAX_RESULT:
            arguments = {"input": clip_middle(text, MAX_RESULT)}
        # Providers take only such names, and none may pass for a team tool's.
        name = "agent_" + re.sub(r"[^a-z_]", "", clip(str(done.get("kind", "tool")), 30))
        call = ToolCallPart(name, arguments, f"call_{uuid4().hex[:16]}")
        output = "\n".join(_texts(done.get("content"))) or json.dumps(done.get("rawOutput") or done["status"])
        result = ModelRequest([_returned(call, clip_middle(output, MAX_RESULT))])
        self._unsaved += [_reply(done.get("said", ""), call), result]
        failed = done["status"] == "failed" or FAILED.search(f"{output[-200:]} {str(done.get('rawOutput'))[-300:]}")
        outcome = replace(_returned(call, output), outcome="failed" if failed else "success")
        self._warning = self._loops.note([_reply("", call)], ModelRequest([outcome])) or self._warning

    def _show_output(self, id: str, call: dict[str, Any]) -> None:
        if call.get("kind") == "execute":
            output, command = "\n".join(_texts(call.get("content"))), clip(str(call.get("title")), 1000)
            self._show(Live(key=id, kind="output", text=output, command=command))

    def _take_said(self) -> str:
        said, self._said = self._said, ""
        if said.strip():
            # With its line ended, since no more of it will come.
            self._show(Live(key=f"said {self._replies}", kind="said", text=f"{said.rstrip()}\n"))
        self._replies += 1
        return said

    async def _save(self, *messages: ModelMessage, read: Sequence[Reading] = ()) -> None:
        async with self._saving:
            await self._append(*messages, read=read)

    async def _append(self, *messages: ModelMessage, read: Sequence[Reading] = (), settling: bool = False) -> None:
        if not settling:
            if self._conversation.calls_pending or (report_in(self.messages) and not read):
                # The turn is ending on a team tool, and a checkpoint now would bury how.
                raise Ended(report_in(self.messages))
            messages, self._unsaved = (*self._unsaved, *messages), []
        for message in messages:
            message.metadata = {"acp": self.session}
        await self._conversation.save([*self.messages, *messages], read)


def _reply(said: str, *calls: ToolCallPart) -> ModelResponse:
    return ModelResponse([*([TextPart(said)] if said.strip() else []), *calls])


def _returned(call: ToolCallPart, result: str) -> ToolReturnPart:
    return ToolReturnPart(call.tool_name, result, call.tool_call_id)


def _key(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, sort_keys=True)


def _texts(content: Any) -> list[str]:
    match content:
        case list():
            return [text for item in content for text in _texts(item)]
        case {"content": {"text": str(text)}} | {"type": "diff", "path": str(text)}:
            return [text]
    return []
