"""The harness's file tools, described in few words because every model call pays for them."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, ValidatedToolArgs
from pydantic_ai.messages import ToolCallPart
from pydantic_ai_harness.file_system import FileSystem

from retinue.adapters.executors.builtin.text_files import PlainEdits

READING = {
    "read_file": "Read a text file with line numbers (`limit` lines from line `offset`), or view an image or PDF.",
    "list_files": "List files recursively, without ignored or hidden ones.",
    "grep": "Search files with ripgrep, without ignored or hidden ones.",
}
WRITING = {
    "write_file": "Create a file and its folders, or replace its whole content.",
    "edit_file": "Replace `old_text`, which must occur exactly once, with `new_text`; or give several `replacements`.",
}
DESCRIPTIONS = READING | WRITING


@cache
def file_tools(writing: bool) -> Sequence[AbstractCapability[None]]:
    """The file tools. Turns share them, since building their schemas costs more than the rest of a short turn."""
    # The sandbox draws the line around the files, which lets the tools reach attachments too.
    files = FileSystem[None](
        root_dir="/",
        read_only=not writing,
        read_only_patterns=[],
        tools=tuple(DESCRIPTIONS if writing else READING),
        content_hashes=False,
        max_read_chars=50_000,
        max_image_side=1024,
    )
    return [files, ShortSchemas(), *([PlainEdits(), ParentFolders()] if writing else [])]


@dataclass
class ShortSchemas(AbstractCapability[None]):
    async def prepare_tools(self, ctx: RunContext[None], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        return [_shortened(tool) if tool.name in DESCRIPTIONS else tool for tool in tool_defs]


@dataclass
class ParentFolders(AbstractCapability[None]):
    """Creates a new file's folders, which saves the model a failed call and a `mkdir`."""

    async def before_tool_execute(
        self, ctx: RunContext[None], *, call: ToolCallPart, tool_def: ToolDefinition, args: ValidatedToolArgs
    ) -> ValidatedToolArgs:
        if call.tool_name == "write_file" and (parent := posixpath.dirname(args["path"])):
            # The tool itself says what is wrong with the path.
            with suppress(OSError, ValueError):
                await ctx.workspace.make_dir(parent)
        return args


def _shortened(tool: ToolDefinition) -> ToolDefinition:
    schema = _bare(tool.parameters_json_schema, tool.parameters_json_schema.get("$defs", {}))
    # Strict mode would make the model spell out every optional argument.
    return replace(tool, description=DESCRIPTIONS[tool.name], parameters_json_schema=schema, strict=False)


def _bare(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """A schema with only names, types and what is required.

    An optional argument is left out, so it need not be nullable too.
    """
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    bare = {key: schema[key] for key in ("type", "required") if key in schema}
    if "items" in schema:
        bare["items"] = _bare(schema["items"], definitions)
    if "properties" in schema:
        bare["properties"] = {name: _bare(each, definitions) for name, each in schema["properties"].items()}
    return bare
