"""One turn: resume from the last checkpoint, and run until the agent reports or must wait."""

import asyncio
from contextlib import AsyncExitStack
from importlib import import_module

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.exceptions import UnexpectedModelBehavior
from pydantic_ai.messages import ModelRequest, UserPromptPart

from retinue.adapters.executors.base import Turn, unwatched
from retinue.adapters.executors.builtin.agent import TicketAgent, build_agent
from retinue.adapters.executors.builtin.loops import Loops
from retinue.adapters.executors.builtin.once import Once
from retinue.adapters.executors.builtin.overflow import clipped, shrunk, without_pictures
from retinue.adapters.executors.builtin.skills import skills
from retinue.adapters.executors.builtin.text_files import TextFiles
from retinue.adapters.executors.conversation import Conversation, prompts, report_in
from retinue.adapters.models import ContextOverflow, Metered, RequestRefused, UnfinishedReply
from retinue.domain.report import Report

# The budget and the Brief's timeout bound a turn, not a count of requests.
UNLIMITED = UsageLimits(request_limit=None)
UNFINISHED_IN_A_ROW = 3
DISCARDED = (
    "{fault} It was discarded, and none of its calls ran. Go on in smaller steps: make one call at a time, write a "
    "long file in parts, and keep your answer short."
)
OVERTAKEN = "You reported before these results came, so that was not taken. Read them, and then report again."


async def run_turn(turn: Turn) -> Report | None:
    checkpoints, results = await turn.journal.load()
    conversation = Conversation(turn.journal, checkpoints)
    if not conversation.calls_pending and (readings := await turn.journal.unread()):
        await conversation.save([*conversation.messages, ModelRequest(prompts(readings))], readings)
    if report := report_in(conversation.messages):
        return report

    show = None if turn.show is unwatched else turn.show
    model = Metered(turn.home, turn.preset.tier, turn.meter, turn.preset.fallback, only=turn.preset.model, show=show)
    async with AsyncExitStack() as servers:
        tools = []
        if turn.preset.mcp:
            # The client takes seconds to import, for which the heartbeats of every turn would stop.
            await asyncio.to_thread(import_module, f"{__package__}.mcp_tools")
            from retinue.adapters.executors.builtin.mcp_tools import mcp_tools

            tools = await mcp_tools(turn, servers)
        once = Once(turn.journal, results, frozenset(tool.name for tool in turn.tools) | {tool.name for tool in tools})
        abilities = [once, *await skills(turn.home, turn.preset)]
        agent = build_agent(model, turn.preset, turn.instructions, turn.tools, tools, abilities)
        return await _run_with_retries(turn, model, agent, conversation, once)


async def _run_with_retries(
    turn: Turn, model: Metered, agent: TicketAgent, conversation: Conversation, once: Once
) -> Report | None:
    loops, discarded, last_whole = Loops(), 0, None
    while True:
        try:
            return await _run(turn, agent, conversation, once, loops)
        except ContextOverflow as refusal:
            await conversation.save(await shrunk(turn, model, conversation.messages, refusal))
        except RequestRefused:
            # A model without vision refuses the whole conversation for one picture.
            if not await conversation.save(without_pictures(conversation.messages)):
                raise
        except UnfinishedReply as fault:
            discarded = discarded + 1 if conversation.last_reply == last_whole else 1
            last_whole = conversation.last_reply
            if fault.kind == "refused" or discarded == UNFINISHED_IN_A_ROW:
                return Report(state="failed", summary=model.describe(fault))
            note = ModelRequest([UserPromptPart(DISCARDED.format(fault=model.describe(fault)))])
            await conversation.save([*conversation.messages, note])
        except UnexpectedModelBehavior as error:
            return Report(state="failed", summary=f"The model's replies could not be used: {model.describe(error)}")


async def _run(turn: Turn, agent: TicketAgent, conversation: Conversation, once: Once, loops: Loops) -> Report | None:
    history, last = list(conversation.messages), conversation.last_reply
    # A report that was made beside other calls knows nothing of a person's answer to them, or of their interruption.
    resumes_several = bool(conversation.calls_pending and last and len(last.tool_calls) > 1)
    async with agent.iter(message_history=history, workspace=TextFiles(turn.workspace), usage_limits=UNLIMITED) as run:
        async for node in run:
            if Agent.is_call_tools_node(node):
                await conversation.save(run.all_messages())
            elif Agent.is_model_request_node(node):
                # Some providers number their calls from zero in every reply.
                once.earlier.clear()
                reply = run.all_messages()[-1:]
                report = report_in([*reply, node.request])
                warning = OVERTAKEN if report and resumes_several else None
                report, resumes_several = None if warning else report, False
                readings = [] if report else await turn.journal.unread()
                if not (report or readings or warning):
                    warning = loops.note(reply, node.request)
                node.request.parts = [
                    *(clipped(part, turn.workspace) for part in node.request.parts),
                    *prompts(readings),
                    *([UserPromptPart(warning)] if warning else []),
                ]
                await conversation.save([*run.all_messages(), node.request], readings)
                if report := report or loops.failure:
                    return report
    if conversation.calls_pending:
        return None
    return report_in(conversation.messages) or Report(state="failed", summary="The model ended with no answer.")
