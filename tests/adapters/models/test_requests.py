"""What Retinue sends each provider, against the types that the provider's own SDK publishes."""

import json
from importlib import import_module

import pytest
from google.genai import types as google
from jsonschema import Draft202012Validator
from pydantic import ConfigDict, TypeAdapter, ValidationError

from retinue.adapters.scripted_model import Call
from tests.standins.model_providers import Said

REPLIES = Said("First.", calls=[Call("note", {"text": "kept"}), Call("unknown", {})]), Said("All done.")
CHAT = "openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming"
TYPES = {
    "anthropic": "anthropic.types.beta.message_create_params.MessageCreateParamsBase",
    "openai": "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming",
    "deepseek": CHAT,
    "local": CHAT,
}


@pytest.mark.parametrize("provider", TYPES)
async def test_each_request_of_a_turn_has_the_published_shape(rig, provider):
    module, _, name = TYPES[provider].rpartition(".")
    # As a list's item, since a TypedDict itself takes no configuration.
    published = TypeAdapter(list[getattr(import_module(module), name)], config=ConfigDict(arbitrary_types_allowed=True))
    validator = Draft202012Validator(published.json_schema())

    await rig.play(provider, *REPLIES).turn(effort="high")

    assert (len(rig.requests), [error.json_path for error in validator.iter_errors(rig.requests)]) == (2, [])
    assert not validator.is_valid([rig.requests[-1] | {"tools": [{"type": "function", "name": 7}]}])


class GoogleRequest(google.Content.__base__):
    """The SDK has a type for each part of the body, and none for the whole. Its base refuses unknown fields."""

    contents: list[google.Content]
    system_instruction: google.Content
    tools: list[google.Tool]
    tool_config: google.ToolConfig | None = None
    generation_config: google.GenerationConfig


@pytest.mark.filterwarnings("error:.*is not a valid")  # The SDK only warns of a value that is in none of its lists.
async def test_each_request_to_google_has_the_published_shape(rig):
    await rig.play("google", *REPLIES).turn(effort="high")

    assert len([GoogleRequest.model_validate_json(json.dumps(request)) for request in rig.requests]) == 2
    with pytest.raises(ValidationError):
        GoogleRequest.model_validate(rig.requests[-1] | {"tools": [{"functionDeclarations": [{"title": "note"}]}]})
