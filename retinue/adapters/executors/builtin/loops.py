"""Detects an agent that repeats itself. It is warned, and then stopped.

The harness's `DetectLoops` takes a test that fails alike after each new edit for a loop, and never sees one whose
output has a duration in it.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    ToolCallPart,
    ToolReturnPart,
)

from retinue.domain.report import Report
from retinue.domain.values import clip

FAILURES_WARNED, FAILURES_STOPPED = 2, 7
"""After how many identical failures the agent is warned, and then stopped."""
REPEATS_WARNED, REPEATS_STOPPED = 25, 50
"""The same for calls that succeed or that wait, which may be polling."""

FAILED = re.compile(r"\A([A-Z_]{4,}|Path not found): |\[exit code -?[1-9]\d*\]\Z")
WAITS = re.compile(r"\bsleep\b")
NOISE = re.compile(r"\d+\.\d+|\d+ ?m?s\b|\d\d:\d\d:\d\d|0x[0-9a-f]+|/tmp/\S+|earlier bytes are in \S+")
WARNING = (
    "You are repeating calls that give the same result as before. Try something else; if you are waiting, wait "
    "longer; if you cannot go on, say so with `report`. If this continues, the attempt will be stopped."
)
STOPPED = "The agent was stopped: after a warning, it kept repeating a call with the same result."


@dataclass
class Loops:
    """Counts the steps in a row that bring nothing new. Any new call or new result starts the count again."""

    seen: set[int] = field(default_factory=set)
    failures: int = 0
    repeats: int = 0
    failure: Report | None = None
    """How the attempt ends, once a warning has been ignored."""

    def note(self, reply: Sequence[ModelMessage], results: ModelRequest) -> str | None:
        """Returns a warning for the agent when one is due."""
        outcomes = _outcomes(reply, results)
        marks = {hash((_written(call), NOISE.sub("", text))) for call, text, _ in outcomes}
        if not marks or not marks <= self.seen:
            self.seen |= marks
            self.failures = self.repeats = 0
            return None
        failed = [each for each in outcomes if each[2] and not WAITS.search(str(each[0].args_as_dict().get("command")))]
        self.failures += bool(failed)
        self.repeats += 1
        if self.failures >= FAILURES_STOPPED or self.repeats >= REPEATS_STOPPED:
            call, text, _ = (failed or outcomes)[0]
            self.failure = Report(state="failed", summary=f"{STOPPED} {clip(_written(call), 300)}\n{text[-1000:]}")
        return WARNING if (failed and self.failures == FAILURES_WARNED) or self.repeats == REPEATS_WARNED else None


def _outcomes(reply: Sequence[ModelMessage], results: ModelRequest) -> list[tuple[ToolCallPart, str, bool]]:
    """Each call with its result, and whether it failed."""
    calls = {call.tool_call_id: call for each in reply if isinstance(each, ModelResponse) for call in each.tool_calls}
    found = []
    for part in results.parts:
        if isinstance(part, RetryPromptPart) and part.tool_call_id in calls:
            found.append((calls[part.tool_call_id], part.model_response(), True))
        elif isinstance(part, ToolReturnPart) and part.tool_call_id in calls:
            text = part.model_response_str()
            found.append((calls[part.tool_call_id], text, part.outcome != "success" or bool(FAILED.search(text))))
    return found


def _written(call: ToolCallPart) -> str:
    return f"{call.tool_name} {json.dumps(call.args_as_dict(), sort_keys=True, ensure_ascii=False)}"
