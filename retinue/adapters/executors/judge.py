"""One structured answer from a model: a decider's verdict, or an Eval's judgement."""

from typing import TypeVar

from pydantic_ai import Agent, ToolOutput
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.settings import ModelSettings

from retinue.adapters.models import ContextOverflow, Metered, UnfinishedReply

Answer = TypeVar("Answer")

ASKED_AGAIN = 2
BRIEFLY = "Answer briefly, and only by calling `{tool}`."
# The material is read once, and writing it to the cache would cost more than it saves.
SETTINGS = ModelSettings(cache={"messages": False})


async def judge(
    model: Metered,
    tool: str,
    answer: type[Answer],
    instructions: str,
    material: str,
    settings: ModelSettings | None = None,
) -> Answer | None:
    """The model's answer, or None if it stays unusable.

    Some models cannot be made to call a tool, so a prose answer is asked for again.
    """
    agent = Agent(model, instructions=instructions, output_type=ToolOutput(answer, name=tool), retries=ASKED_AGAIN)
    for prompt in material, f"{material}\n\n{BRIEFLY.format(tool=tool)}":
        try:
            return (await agent.run(prompt, model_settings=SETTINGS | (settings or {}))).output
        except UnfinishedReply as fault:
            if fault.kind == "refused":
                break
        except (AgentRunError, ContextOverflow):
            break
    return None
