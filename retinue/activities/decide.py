"""Asking an agent decider about a failed attempt."""

from functools import partial

from retinue.activities.supervision import metered, run_step
from retinue.adapters.executors.judge import judge
from retinue.adapters.models import settings_of
from retinue.domain import prompts
from retinue.domain.deciding import Verdict
from retinue.domain.plan import Plan
from retinue.domain.ticket import Ticket
from retinue.operations.failures import decided_by_agent
from retinue.operations.runtime import Runtime
from retinue.operations.steps import Ending


async def decide(runtime: Runtime, id: str) -> Plan:
    return await run_step(runtime, id, "decide", partial(_decide, runtime))


async def _decide(runtime: Runtime, ticket: Ticket) -> Ending:
    org, position = await runtime.read(lambda tx: tx.org), ticket.decider or ""
    model = metered(runtime, ticket, position, "pro")
    instructions, evidence = prompts.DECIDING.format(position=position), prompts.evidence(org, ticket, position)
    held = org.position(position)
    settings = settings_of(runtime.home.preset(held.occupant.preset)) if held and held.occupant.preset else None
    verdict = await judge(model, "decide", Verdict, instructions, evidence, settings)
    return partial(decided_by_agent, decider=position, verdict=verdict)
