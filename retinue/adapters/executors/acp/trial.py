"""Starting an agent only to see that it can open a session. No model is called."""

import asyncio
from typing import Any

from retinue.adapters.config import Home, Preset
from retinue.adapters.executors.acp import mcp
from retinue.adapters.executors.acp.connection import Connection, Fault
from retinue.adapters.executors.acp.exchange import Exchange
from retinue.adapters.executors.acp.launch import Launch
from retinue.adapters.executors.acp.session import open_session
from retinue.adapters.sandbox.stream import Stream
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.errors import RetinueError

TOKEN = "only-a-trial"


async def try_agent(home: Home, preset: Preset, workspace: Workspace) -> str:
    launch, sandbox = Launch.of(home, preset), await workspace.sandbox()
    tasks: list[asyncio.Task[Any]] = []
    async with sandbox.listen(lambda stream: tasks.append(asyncio.create_task(_serve(stream)))) as port:
        url = f"http://127.0.0.1:{port}"
        async with sandbox.spawn(*await launch.prepare(workspace, url, TOKEN)) as process:
            connection, cwd = Connection(process), await workspace.working_dir()
            opening = open_session(connection, launch.agent, None, cwd, mcp.described(url, TOKEN))
            tasks += (racing := [asyncio.create_task(opening), asyncio.create_task(connection.listen(_ignore))])
            try:
                await next(asyncio.as_completed(racing))
            except Fault as fault:
                raise RetinueError(f"In the preset {preset.id}, the agent {launch.agent.label} {fault}") from None
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
    return f"{preset.id}: {launch.agent.label} opens a session, for {launch.provider.model}"


async def _serve(stream: Stream) -> None:
    if exchange := await Exchange.receive(stream, TOKEN):
        await mcp.serve(exchange, (), _ignore)
    stream.close()


async def _ignore(*_: Any) -> Any:
    return None
