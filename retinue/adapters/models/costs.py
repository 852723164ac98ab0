"""What a reply cost, in money and against the token budget."""

import json
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.usage import RequestUsage

from retinue.domain.usage import Usage

USUAL_CACHE_PRICE = 0.1
"""The price of a cache read as a share of fresh input, for a model with no known price."""
CHARACTERS_PER_TOKEN = 4


def usage_of(response: ModelResponse) -> Usage:
    """A reply's tokens and cost. In the budget, a cached token is weighted by its price relative to a fresh one."""
    used = response.usage
    weighed = used.input_tokens - (1 - USUAL_CACHE_PRICE) * used.cache_read_tokens
    try:
        price = response.cost()
        if used.cache_read_tokens or used.cache_write_tokens:
            uncached = replace(response, usage=RequestUsage(input_tokens=used.input_tokens)).cost()
            if uncached.input_price:
                weighed = used.input_tokens * float(price.input_price / uncached.input_price)
        usd = float(price.total_price)
    except (LookupError, ValueError):
        # An unpriced model is bounded by the token budget alone.
        usd = 0
    return Usage(tokens=used.total_tokens, usd=usd, weighed=round(weighed) + used.output_tokens)


def at_least_estimated(
    messages: Sequence[ModelMessage], parameters: ModelRequestParameters, response: ModelResponse
) -> RequestUsage:
    """Usage for a reply that broke off. A stream states its input early or never, and its output only at its end."""
    stated, guessed = copy(response.usage), estimated(messages, parameters, response)
    stated.input_tokens = stated.input_tokens or guessed.input_tokens
    stated.output_tokens = max(stated.output_tokens, guessed.output_tokens)
    return stated


def estimated(
    messages: Sequence[ModelMessage], parameters: ModelRequestParameters, response: ModelResponse
) -> RequestUsage:
    """Usage estimated from the text's length, for a server that states none and would otherwise escape the budget."""
    tools = [(tool.name, tool.description, tool.parameters_json_schema) for tool in parameters.function_tools]
    fixed = len(json.dumps(tools)) + sum(len(part.content) for part in parameters.instruction_parts or ())
    return RequestUsage(
        input_tokens=(fixed + sum(map(_characters, messages))) // CHARACTERS_PER_TOKEN + 1,
        output_tokens=_characters(response) // CHARACTERS_PER_TOKEN + 1,
    )


def _characters(message: ModelMessage) -> int:
    total = 0
    for part in message.parts:
        content = part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", "")
        total += sum(len(each) for each in (content if isinstance(content, list) else [content]) if type(each) is str)
    return total
