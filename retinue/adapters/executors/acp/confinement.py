"""Removes from a model call whatever makes the provider search, fetch or call a URL, which would bypass the sandbox."""

from typing import Any

OUTWARD = ("mcp_servers", "web_search_options", "plugins", "container", "search_parameters", "enable_search")
# These name something that is kept at the provider, and may bring tools of its own.
STORED = ("prompt", "cachedContent", "cached_content")
OWN_TOOLS = ("function", "custom", "local_shell", "apply_patch", "bash_", "text_editor_")
ADDRESSES = ("url", "image_url", "file_url", "fileUri", "file_uri")
# These hold schemas, or what the agent's own tools were given or gave back. There an address is only text.
DATA = ("args", "arguments", "response", "definition", "schema", "response_format", "generationConfig")


class Fetches(Exception):
    """The call names something for the provider to fetch."""


def confined(body: dict[str, Any]) -> dict[str, Any]:
    """The call without the tools that run at the provider, wherever they are in it. Raises `Fetches`."""
    body = _fields({key: value for key, value in body.items() if key not in (*OUTWARD, *STORED)}, DATA)
    return {key: value for key, value in body.items() if key != "tools" or value}


def _fields(fields: dict[str, Any], data: tuple[str, ...]) -> dict[str, Any]:
    if any(isinstance(at := fields.get(key), str) and not at.startswith("data:") for key in ADDRESSES):
        raise Fetches
    return {
        key: _own(value) if key == "tools" else value if key in data else _value(value) for key, value in fields.items()
    }


def _value(value: Any) -> Any:
    match value:
        case list():
            return [_value(item) for item in value if not _adds_none_of_its_own(item)]
        case dict():
            return _fields(value, (*DATA, "input") if value.get("type") == "tool_use" else DATA)
    return value


def _adds_none_of_its_own(item: Any) -> bool:
    """Whether the item adds only tools that are not the agent's own.

    OpenAI and Anthropic both let a conversation add tools as it goes.
    """
    match item:
        case {"type": "additional_tools"}:
            return not _own(item.get("tools"))
        case {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}:
            return _own([tool]) != [tool]
        case {"type": "tool_addition", "tool": {"type": "tool_reference"}}:
            return False
        case {"type": "tool_addition"}:
            return True
    return False


def _own(tools: Any) -> list[dict[str, Any]]:
    own = []
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"type": "namespace"}:
                own += [tool | {"tools": inner}] if (inner := _own(tool.get("tools"))) else []
            case dict() if _runs_here(tool):
                own.append(tool)
    return own


def _runs_here(tool: dict[str, Any]) -> bool:
    match tool:
        case {"type": "tool_search", "execution": "client"} | {"type": "shell", "environment": {"type": "local"}}:
            return True
        case {"type": kind} if kind:
            return str(kind).startswith(OWN_TOOLS)
    return "input_schema" in tool or tool.keys() <= {"functionDeclarations", "function_declarations"}
