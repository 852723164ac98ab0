"""The agent for one turn. Its preset decides which tools exist, so "never do it yourself" needs no prompt."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai import Agent, CallDeferred, DeferredToolRequests, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, CompactionThreshold
from pydantic_ai.settings import ModelSettings
from pydantic_ai_harness.compaction import ClearToolResults, SummarizingCompaction

from retinue.adapters.config import Preset
from retinue.adapters.executors.base import TeamTool
from retinue.adapters.executors.builtin.file_tools import DESCRIPTIONS, file_tools
from retinue.adapters.executors.builtin.shell import SHELL, SHELL_TOOL
from retinue.adapters.executors.builtin.unlisted import Unlisted
from retinue.adapters.models import Metered, settings_of

MAX_CONTEXT = 200_000
"""The most context to use, in tokens.

Every step pays for the whole context, and some providers double their prices beyond this.
"""
# A call that fails in the same way is stopped sooner, as a loop.
FAILURES_IN_A_ROW = 12
EMPTY_REPLIES = 3

TicketAgent = Agent[None, str | DeferredToolRequests]


def build_agent(
    model: Metered,
    preset: Preset,
    instructions: str,
    team_tools: Sequence[TeamTool],
    tools: Sequence[Tool[None]] = (),
    abilities: Sequence[AbstractCapability[None]] = (),
) -> TicketAgent:
    files = () if preset.tools == "none" else file_tools(writing=preset.tools == "write")
    return Agent(
        model,
        output_type=[str, DeferredToolRequests],
        instructions=instructions,
        model_settings=settings_of(preset),
        tools=[*([SHELL_TOOL] if preset.tools in ("write", "run") else []), *map(_tool, team_tools), *tools],
        capabilities=[*abilities, Unlisted(team_tools), *files, *_compaction(model)],
        retries={"tools": FAILURES_IN_A_ROW, "output": EMPTY_REPLIES},
    )


def _compaction(model: Metered) -> list[AbstractCapability[None]]:
    """Compaction in two stages: drop old output that can be had again, then summarise.

    Each frees a lot at once, because it invalidates the prompt cache.
    """
    # A model that states no window, and has less room than this, is handled when it refuses.
    room = min(model.context_window or MAX_CONTEXT, MAX_CONTEXT)
    clearing = ClearToolResults[None](tools=[*DESCRIPTIONS, SHELL], keep_pairs=10, min_clear_tokens=room // 5)
    return [
        CompactionThreshold(tokens=int(0.6 * room), capability=clearing),
        clearing,
        CompactionThreshold(tokens=int(0.8 * room)),
        SummarizingCompaction(keep_tokens=room // 10, model_settings=ModelSettings(cache=False)),
    ]


def _tool(tool: TeamTool) -> Tool[None]:
    async def call(context: RunContext[None], /, **arguments: Any) -> str:
        result = await tool.run(context.tool_call_id or "", arguments)
        if result is None:
            raise CallDeferred
        return result

    return Tool.from_schema(call, tool.name, tool.description, tool.schema, takes_ctx=True, sequential=True)
