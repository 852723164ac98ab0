"""Asking an agent decider about a failed attempt."""

from functools import partial

from retinue.activities.supervision import metered, run_step
from retinue.adapters.executors.judge import judge
from retinue.adapters.models import settings_of
from retinue.domain.deciders import DeciderAnswer
from retinue.domain.plan import Plan
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.retries import decided_by_agent
from retinue.operations.tickets.steps import Ending


async def decide(runtime: Runtime, id: str) -> Plan:
    return await run_step(runtime, id, "decide", partial(_decide, runtime))


async def _decide(runtime: Runtime, ticket: Ticket) -> Ending:
    org, position = await runtime.read(lambda tx: tx.org), ticket.decider or ""
    instructions, evidence = prompts.DECIDING.format(position=position), prompts.evidence(org, ticket, position)
    held = org.position(position)
    preset = runtime.home.preset(held.occupant.preset) if held and held.occupant.preset else None
    model = metered(runtime, ticket, position, "pro", preset.model if preset else None)
    settings = settings_of(preset) if preset else None
    answer = await judge(model, "decide", DeciderAnswer, instructions, evidence, settings)
    return partial(decided_by_agent, decider=position, answer=answer)
