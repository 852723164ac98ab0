"""Running an action that a person has allowed."""

import asyncio
from functools import partial
from pathlib import Path

from retinue.activities.supervision import nothing, run_step
from retinue.adapters.action_runner import environment, run_action
from retinue.adapters.git.trees import remove_tree
from retinue.domain.errors import Blocked
from retinue.domain.plan import Plan
from retinue.domain.request import Wait
from retinue.domain.subjects import ActionCall
from retinue.domain.ticket import Ticket
from retinue.operations.repositories.commits import load_commits
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import actions
from retinue.operations.tickets.steps import Ending


async def act(runtime: Runtime, id: str) -> Plan:
    # A stop waits for it: half a deployment is worse than a whole one.
    return await run_step(runtime, id, "action", partial(_act, runtime), stoppable=False)


async def _act(runtime: Runtime, ticket: Ticket) -> Ending:
    wait = await runtime.read(actions.approved, ticket)
    if wait is None or (call := wait.request.action) is None:
        return nothing
    export = runtime.home.path / "exports" / wait.request.id if call.commit else None
    try:
        variables = environment(runtime.home, call)
        # Made afresh, since a crash may have left half of one; but never under an action that may still be running.
        if export and call.commit and not await runtime.read(actions.started, wait):
            await asyncio.to_thread(remove_tree, export)
            if commits := await load_commits(runtime, ticket):
                await commits.mirror.export(call.commit, export)
    except Blocked as error:
        return partial(actions.close, wait=wait, outcome=f"{call.name} did not run. {error}")
    if await runtime.write(actions.begin, ticket, wait, call):
        # Temporal gives up on a step while it is down itself. The action has begun, so it is seen to its end.
        await asyncio.shield(_run(runtime, ticket, wait, call, variables, export))
    return nothing


async def _run(
    runtime: Runtime, ticket: Ticket, wait: Wait, call: ActionCall, variables: dict[str, str], export: Path | None
) -> None:
    result = await run_action(runtime.home, call, variables, export)
    outcome = f"{call.name} ran and exited with {result.exit_code}:\n{result.output}"
    await runtime.write(actions.finish, ticket, wait, result.passed, outcome)
    if export:
        await asyncio.to_thread(remove_tree, export)
