"""A short real turn for `doctor`: the tools and settings of a Ticket, with nothing run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_ai import RunContext, ToolDefinition, UsageLimits
from pydantic_ai.capabilities import AbstractCapability, ValidatedToolArgs
from pydantic_ai.exceptions import SkipToolExecution, UnexpectedModelBehavior, UsageLimitExceeded
from pydantic_ai.messages import ToolCallPart

from retinue.adapters.config import Home, Preset
from retinue.adapters.executors.base import TeamTool
from retinue.adapters.executors.builtin.agent import build_agent
from retinue.adapters.executors.builtin.text_files import TextFiles
from retinue.adapters.models import ContextOverflow, Meter, Metered, ModelWait
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.errors import Blocked

REQUEST = "This is a test of your tools. Call `list_files` once, then say OK."


@dataclass
class _NothingRuns(AbstractCapability[None]):
    calls: list[str]

    async def before_tool_execute(
        self, ctx: RunContext[None], *, call: ToolCallPart, tool_def: ToolDefinition, args: ValidatedToolArgs
    ) -> ValidatedToolArgs:
        self.calls.append(call.tool_name)
        raise SkipToolExecution("README.md")


async def try_model(home: Home, name: str, preset: Preset, tools: Sequence[TeamTool]) -> bool:
    """Whether the model called a tool when asked to. Raises `Blocked` at the first fault, where a turn would wait."""

    async def free(*_: Any) -> None:
        """Does nothing: a trial has no budget."""

    async def waiting(wait: ModelWait) -> None:
        if wait.pause is not None:
            raise Blocked(wait.cause)

    model, calls = Metered(home, preset.tier, Meter(free, free, waiting=waiting), only=name), list[str]()
    agent = build_agent(model, preset.but(tools="write"), preset.instructions, tools, abilities=[_NothingRuns(calls)])
    with TemporaryDirectory() as folder:
        async with Workspace(Path(folder), private=[home.path]) as workspace:
            try:
                # The second request shows that the server also takes a tool's result.
                await agent.run(REQUEST, workspace=TextFiles(workspace), usage_limits=UsageLimits(request_limit=2))
            except UsageLimitExceeded:
                pass
            except ContextOverflow as error:
                raise Blocked(f"Its context is too small for the tools; give it more room. {error}") from None
            except UnexpectedModelBehavior as error:
                raise Blocked(model.describe(error)) from None
    return bool(calls)
