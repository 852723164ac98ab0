"""The agent for one turn. Its preset decides which tools exist, so "never do it yourself" needs no prompt."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from pydantic_ai import Agent, CallDeferred, DeferredToolRequests, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, CompactionThreshold
from pydantic_ai_harness.coder import Coder
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.file_system import FileSystem
from pydantic_ai_harness.shell import Shell
from pydantic_ai_harness.tool_output_limits import ToolOutputLimits

from retinue.adapters.executors.base import TeamTool, Turn
from retinue.adapters.executors.builtin.once import Once
from retinue.adapters.executors.builtin.shell import SHELL
from retinue.adapters.executors.builtin.skills import skills
from retinue.adapters.executors.builtin.text_files import PlainEdits
from retinue.adapters.models import Metered

USUAL_WINDOW = 200_000

TicketAgent = Agent[None, str | DeferredToolRequests]


async def build_agent(turn: Turn, model: Metered, once: Once, tools: Sequence[Tool[None]]) -> TicketAgent:
    # A model that states no window, and has less room than this, is handled when it refuses.
    threshold = CompactionThreshold(tokens=int(0.85 * (model.context_window or USUAL_WINDOW)))
    abilities = [*_hands(turn.preset.tools), *await skills(turn.home, turn.preset)]
    return Agent(
        model,
        output_type=[str, DeferredToolRequests],
        instructions=turn.instructions,
        tools=[*([SHELL] if turn.preset.tools == "write" else []), *map(_tool, turn.tools), *tools],
        capabilities=[once, *abilities, threshold, SummarizingCompaction()],
        retries=5,
    )


@cache
def _hands(tools: Literal["write", "read", "none"]) -> Sequence[AbstractCapability[None]]:
    """Turns share them, since building their tools' schemas costs more than the rest of a short turn."""
    # The sandbox draws the line around the files, which lets the tools reach attachments too.
    match tools:
        case "write":
            # Sub-agents would escape the checkpoints, and the context probe would start the sandbox.
            coder = Coder[None](sub_agents=False, repo_context=False, unrestricted_filesystem=True)
            # These two would write into the checkout.
            return [
                PlainEdits(),
                *(each for each in coder.capabilities if not isinstance(each, Shell | ToolOutputLimits)),
            ]
        case "read":
            names = ("read_file", "list_files", "grep")
            return [FileSystem(root_dir="/", read_only=True, tools=names, content_hashes=False, max_image_side=1024)]
        case "none":
            return []


def _tool(tool: TeamTool) -> Tool[None]:
    async def call(context: RunContext[None], /, **arguments: Any) -> str:
        result = await tool.run(context.tool_call_id or "", arguments)
        if result is None:
            raise CallDeferred
        return result

    return Tool.from_schema(call, tool.name, tool.description, tool.schema, takes_ctx=True, sequential=True)
