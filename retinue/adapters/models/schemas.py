"""Tool schemas that every server takes."""

from dataclasses import replace
from typing import Any

from pydantic_ai import ToolDefinition
from pydantic_ai.models import ModelRequestParameters

LONGEST_STATED = 1000


def portable(parameters: ModelRequestParameters) -> ModelRequestParameters:
    """The tools without patterns and large length limits, which each tool checks for itself.

    llama.cpp compiles a schema into a grammar, and refuses the whole request over one that it cannot compile.
    """
    return replace(
        parameters,
        function_tools=[_tool(tool) for tool in parameters.function_tools],
        output_tools=[_tool(tool) for tool in parameters.output_tools],
    )


def _tool(tool: ToolDefinition) -> ToolDefinition:
    return replace(tool, parameters_json_schema=_schema(tool.parameters_json_schema))


def _schema(value: Any) -> Any:
    if isinstance(value, list):
        return [_schema(item) for item in value]
    if isinstance(value, dict):
        return {key: _schema(item) for key, item in value.items() if not _left_out(key, item)}
    return value


def _left_out(key: str, value: Any) -> bool:
    """Whether to drop this schema keyword. A tool's argument with the same name holds a schema, and stays."""
    if key == "pattern":
        return isinstance(value, str)
    return key == "maxLength" and isinstance(value, int) and value > LONGEST_STATED
