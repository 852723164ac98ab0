"""Doctor: try each part for real, and name the fix for any that fails."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from retinue.adapters.channels.base import ChannelError
from retinue.adapters.config import Home, Preset, read_team, read_text
from retinue.adapters.executors.acp.trial import try_agent
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.models.voice import try_voice
from retinue.adapters.temporal.client import NotRunning
from retinue.adapters.workspace import Checks, verify
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.config.actions import Action
from retinue.domain.config.team import Team
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.scope import Caller
from retinue.domain.values import OPERATOR, Value, clip, clip_middle
from retinue.operations.admin import disk_space
from retinue.operations.admin.model_checks import check_models
from retinue.operations.organisation.oversight import faults
from retinue.operations.repositories.environments import Environment, check_policy
from retinue.operations.runtime import Runtime
from retinue.operations.tools.documents import check_provider
from retinue.operations.tools.web_search import check_search


class Finding(Value):
    name: str
    ok: bool
    detail: str


async def doctor(runtime: Runtime) -> list[Finding]:
    team = await runtime.read(lambda tx: tx.org.team)
    presets = _presets(runtime.home, team)
    checks: dict[str, Callable[[Runtime], Awaitable[str]]] = {
        "team.yml": _team,
        "organisation": _organisation,
        "store": _store,
        "disk": disk_space.check,
        "temporal": _temporal,
        "model": partial(check_models, presets),
        **({"voice": lambda runtime: try_voice(runtime.home)} if runtime.home.settings().models.voice else {}),
        "sandbox": try_sandbox,
        "agents": _agents,
        **{f"channel {name}": partial(_channel, name) for name in runtime.home.settings().channels},
        **{f"documents {name}": partial(check_provider, name=name) for name in runtime.home.settings().documents},
        **({"search": check_search} if runtime.home.settings().search else {}),
        **{f"skills {preset.id}": partial(_skills, preset) for preset in presets if preset.skills},
        **{f"mcp {preset.id}/{name}": partial(_server, preset, name) for preset in presets for name in preset.mcp},
        **{f"repository {name}": partial(_repository, name) for name in team.repositories},
        **{f"action {name}": partial(_action, action) for name, action in team.actions.items()},
    }
    fault = runtime.home.settings_fault()
    findings = [Finding(name="retinue.yml", ok=False, detail=fault)] if fault else []
    for name, check in checks.items():
        try:
            findings.append(Finding(name=name, ok=True, detail=await check(runtime)))
        except (RetinueError, ChannelError) as error:
            findings.append(Finding(name=name, ok=False, detail=str(error)))
    return findings


async def _team(runtime: Runtime) -> str:
    home = runtime.home
    team = read_team(read_text(home.team_file) if home.team_file.exists() else "").require()
    for preset in {position.occupant.preset for position in team.positions if position.occupant.kind == "agent"}:
        home.preset(preset or "")
    reachable = {"local", *home.settings().channels}
    for position in team.positions:
        if position.occupant.identities and not reachable & {account.channel for account in position.occupant.im}:
            raise RetinueError(
                f"{position.id} cannot be reached: retinue.yml has no channel {position.occupant.im[0].channel}. "
                "Connect it, or answer for them from `retinue inbox`."
            )
    return f"{len(team.nodes)} node(s), {len(team.positions)} position(s)"


async def _organisation(runtime: Runtime) -> str:
    if found := await runtime.read(lambda tx: faults(tx, Caller.person(tx.org, OPERATOR))):
        raise RetinueError("\n".join(found[:20]))
    return "every position can be reached, and no Ticket is blocked"


async def _store(runtime: Runtime) -> str:
    count, paused = await runtime.write(lambda tx: (len(tx.tickets.open_ids()), tx.paused))
    if paused:
        raise RetinueError("Retinue is paused, so nothing new starts; run `retinue resume`.")
    return f"{runtime.store.engine.name}, {count} open Ticket(s)"


async def _temporal(runtime: Runtime) -> str:
    try:
        return f"{await runtime.temporal.count_running()} workflow(s) running"
    except NotRunning:
        return "embedded; it starts with `retinue up`"


def _presets(home: Home, team: Team) -> list[Preset]:
    """The presets that are in use and can be read. The check of team.yml reports the others."""
    presets = {}
    for id in sorted({position.occupant.preset or "" for position in team.positions}):
        with suppress(Blocked):
            preset = home.preset(id)
            presets[preset.id] = preset
    return list(presets.values())


async def _skills(preset: Preset, runtime: Runtime) -> str:
    from retinue.adapters.executors.builtin.skills import skills

    await skills(runtime.home, preset)
    return ", ".join(preset.skills)


async def _server(preset: Preset, name: str, runtime: Runtime) -> str:
    from retinue.adapters.executors.builtin.mcp_client import Connection

    async with Connection(runtime.home, preset, name) as connection:
        guarded = [tool.name for tool in connection.tools if connection.needs_approval(tool)]
        return f"{len(connection.tools)} tool(s); approval is needed for {clip(', '.join(guarded), 300) or 'none'}"


async def try_sandbox(runtime: Runtime) -> str:
    hidden = f"test ! -s {shlex.quote(str(runtime.home.presets_folder / 'coder.yml'))}"
    if (await verify(check_policy(runtime, None), None, Checks([hidden], 60, {}))).failed:
        raise RetinueError("The sandbox can read Retinue's home; move the home out of any folder on the PATH.")
    return "starts, and cannot read the home"


async def _agents(runtime: Runtime) -> str:
    """Check that each outside agent is installed, and opens a session in a sandbox."""
    occupants = await runtime.read(lambda tx: [position.occupant for position in tx.org.team.positions])
    ids = {occupant.preset or "" for occupant in occupants if occupant.kind == "agent"}
    presets = [preset for preset in map(runtime.home.preset, sorted(ids)) if preset.agent]
    return "; ".join([await _agent(preset, runtime) for preset in presets]) or "every preset in use is built in"


async def _agent(preset: Preset, runtime: Runtime) -> str:
    scratch = check_policy(runtime, None).folder
    try:
        async with Workspace(scratch, private=[runtime.home.path]) as workspace:
            return await try_agent(runtime.home, preset, workspace)
    finally:
        await asyncio.to_thread(remove_tree, scratch)


async def _channel(name: str, runtime: Runtime) -> str:
    channel = runtime.channel(name)
    health = await runtime.read(lambda tx: tx.channels.health(name))
    # Signing in would throw the listener off.
    occupied = channel.traits.one_socket and health.listening
    bot = "The bot" if occupied else await channel.identify()
    if health.unresponsive or (health.listening and health.error):
        raise RetinueError(f"{bot} signs in, but its listener receives nothing: {health.error or 'check the network.'}")
    if not occupied and (missing := await channel.missing()):
        raise RetinueError("\n".join([f"{bot} signs in, but:", *missing]))
    return f"{bot}, {'listening' if health.listening else 'not listening yet'}, {health.skipped} event(s) skipped"


async def _repository(name: str, runtime: Runtime) -> str:
    proved = await (await Environment.of_base(runtime, name)).prove(anew=True)
    if (result := proved.setup_failure or proved.result) and not result.passed:
        raise RetinueError(
            f"`{result.command}` exits with {result.exit_code} in the sandbox before any change; fix it, or set "
            f"`prepare`, `verify` or `domains` in team.yml.\n{clip_middle(result.output, 1500)}"
        )
    return f"`{proved.verify}` passes" if proved.verify else "checks out; it has no `verify`, and none was found"


async def _action(action: Action, runtime: Runtime) -> str:
    for name in action.env:
        runtime.home.secret(name)
    program = action.run[0]
    if not shutil.which(runtime.home.path / program if os.sep in program else program):
        raise RetinueError(f"{program} is not an executable, from {runtime.home.path}; put it there and `chmod +x` it.")
    return "its program and secrets are there"
