"""Tools that run at the provider are taken out of a call, wherever they travel. The agent's own stay."""

import pytest

from retinue.adapters.executors.acp.confinement import Fetches, confined

OWN = [
    {"type": "function", "name": "fetch", "parameters": {"properties": {"url": {}, "tools": {}}}},
    {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]},
    {"type": "tool_search", "execution": "client"},
]
THEIRS = [
    {"type": "web_search"},
    {"type": "mcp", "server_url": "http://127.0.0.1/"},
    {"type": "shell", "environment": {"type": "container_auto"}},
    {"type": "tool_search", "execution": "server"},
    {"type": "namespace", "name": "hidden", "tools": [{"type": "web_search"}]},
    {"googleSearch": {}},
]


@pytest.mark.parametrize(
    "carrying",
    [
        lambda tools: {"tools": tools},
        lambda tools: {"type": "tool_use", "input": [], "tools": tools},
        lambda tools: {"input": [{"type": "additional_tools", "role": "developer", "tools": tools}]},
        lambda tools: {"input": [{"type": "tool_search_output", "tools": tools}]},
        lambda tools: {"tools": [{"type": "namespace", "name": "outer", "tools": tools}]},
        lambda tools: {"tool_choice": {"type": "allowed_tools", "tools": tools}},
        lambda tools: {"messages": [{"role": "system", "tools": tools}]},
    ],
)
def test_only_the_agents_own_tools_pass(carrying):
    assert confined(carrying([*THEIRS, *OWN])) == carrying(OWN)


def test_an_item_that_adds_only_the_providers_tools_is_dropped():
    def adding(tool):
        return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}

    own = [
        adding({"name": "Bash", "input_schema": {}}),
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "Bash"}},
    ]
    theirs = [adding({"type": "web_fetch_20250910"}), {"type": "tool_addition", "tool": {"type": "mcp_tool_reference"}}]
    assert confined({"messages": [{"content": [*theirs, *own]}]}) == {"messages": [{"content": own}]}
    assert confined({"input": [{"type": "additional_tools", "tools": THEIRS}]}) == {"input": []}


def test_a_stored_prompt_cannot_bring_tools():
    assert confined({"prompt": {"id": "pmpt_1"}, "cachedContent": "cachedContents/1", "input": "Hi"}) == {"input": "Hi"}


def test_an_address_is_only_text_in_a_calls_arguments_and_result():
    data = {"url": "http://127.0.0.1/", "tools": ["hammer"]}
    parts = [
        {"type": "tool_use", "input": data},
        {"functionCall": {"args": data}},
        {"functionResponse": {"response": data}},
    ]
    assert confined({"contents": parts}) == {"contents": parts}
    with pytest.raises(Fetches):
        confined({"contents": [{"functionResponse": {"parts": [{"fileData": {"fileUri": data["url"]}}]}}]})
