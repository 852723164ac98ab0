"""Tool schemas that every server takes."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic_ai import ToolDefinition
from pydantic_ai.models import Model, ModelRequestParameters

LONGEST_STATED = 1000
SCHEMAS_KEPT = 1000


def with_portable_schemas(model: Model) -> Model:
    """Have the model make each tool's schema portable, and adapt it to its provider, once and not for each request."""
    for_provider = model.customize_request_parameters

    @lru_cache(SCHEMAS_KEPT)
    def adapted(name: str, schema: str, strict: bool | None) -> ToolDefinition:
        tool = ToolDefinition(name=name, parameters_json_schema=_portable(json.loads(schema)), strict=strict)
        return for_provider(ModelRequestParameters(function_tools=[tool])).function_tools[0]

    def adapt(tool: ToolDefinition) -> ToolDefinition:
        known = adapted(tool.name, json.dumps(tool.parameters_json_schema), tool.strict)
        return replace(tool, parameters_json_schema=known.parameters_json_schema, strict=known.strict)

    def customize(given: ModelRequestParameters) -> ModelRequestParameters:
        return replace(
            for_provider(replace(given, function_tools=[], output_tools=[])),
            function_tools=[*map(adapt, given.function_tools)],
            output_tools=[*map(adapt, given.output_tools)],
        )

    model.customize_request_parameters = customize  # type: ignore[method-assign, assignment]
    return model


def _portable(value: Any) -> Any:
    """A schema without patterns and large length limits, which each tool checks for itself.

    llama.cpp compiles a schema into a grammar, and refuses the whole request over one that it cannot compile.
    """
    if isinstance(value, list):
        return [_portable(item) for item in value]
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items() if not _left_out(key, item)}
    return value


def _left_out(key: str, value: Any) -> bool:
    """Whether to drop this schema keyword. A tool's argument with the same name holds a schema, and stays."""
    if key == "pattern":
        return isinstance(value, str)
    return key == "maxLength" and isinstance(value, int) and value > LONGEST_STATED
