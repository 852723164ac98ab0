"""Leaves out of a request the team tools that have nothing to act on yet, since every request pays for its tools."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestContext

from retinue.adapters.executors.base import TeamTool


@dataclass
class Unlisted(AbstractCapability[None]):
    tools: Sequence[TeamTool]

    async def before_model_request(
        self, ctx: RunContext[None], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        called = {
            call.tool_name for each in ctx.messages if isinstance(each, ModelResponse) for call in each.tool_calls
        }
        unlisted = {tool.name for tool in self.tools if tool.useful_after and tool.useful_after not in called}
        parameters = request_context.model_request_parameters
        listed = [tool for tool in parameters.function_tools if tool.name not in unlisted]
        return replace(request_context, model_request_parameters=replace(parameters, function_tools=listed))
