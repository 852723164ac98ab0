"""What Retinue sends each provider, against the types that the provider's own SDK publishes."""

from importlib import import_module

import pytest
from jsonschema import Draft202012Validator
from pydantic import ConfigDict, TypeAdapter

from retinue.adapters.scripted_model import Call
from tests.standins.model_providers import Said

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
    replies = Said("First.", calls=[Call("note", {"text": "kept"}), Call("unknown", {})]), Said("All done.")

    await rig.play(provider, *replies).turn(effort="high")

    assert (len(rig.requests), [error.json_path for error in validator.iter_errors(rig.requests)]) == (2, [])
    assert not validator.is_valid([rig.requests[-1] | {"tools": [{"type": "function", "name": 7}]}])
