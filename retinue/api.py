"""The HTTP server: the API, the team room and the channel listeners."""

import asyncio
import secrets
import socket
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning

from retinue.adapters.config import Home
from retinue.adapters.web_server import WebServer
from retinue.endpoints import guarded, public, refusals
from retinue.endpoints.guarded import TOKEN_VARIABLE
from retinue.operations.intake.listeners import listen
from retinue.operations.runtime import Runtime
from retinue.room import create_room
from retinue.room.visit import ROOT


def create_app(runtime: Runtime) -> FastAPI:
    # FastAPI silences this about its own fields while it makes them, but our values are built later, at first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    # The interactive pages would load their scripts from a CDN; /openapi.json stands alone.
    app = FastAPI(title="Retinue", version=version("retinue"), docs_url=None, redoc_url=None)
    app.state.runtime, app.state.token = runtime, _token(runtime.home)
    app.include_router(public.router)
    app.include_router(guarded.router)
    app.state.room = create_room(runtime)
    app.mount(ROOT, app.state.room)
    refusals.install(app)
    return app


def _token(home: Home) -> str:
    if not home.environment().get(TOKEN_VARIABLE):
        home.set_secret(TOKEN_VARIABLE, secrets.token_urlsafe(32))
    return home.secret(TOKEN_VARIABLE)


@asynccontextmanager
async def serving(runtime: Runtime, listener: socket.socket) -> AsyncIterator[None]:
    """Serve HTTP, and host the channel listeners."""
    # asyncio turns Nagle's delay off only on sockets that name their protocol; it holds each answer back by 40 ms.
    tcp = socket.fromfd(listener.fileno(), listener.family, listener.type, socket.IPPROTO_TCP)
    app = create_app(runtime)
    server = WebServer(app)
    http = asyncio.create_task(server.serve([tcp]))
    # The same after a restart, so the leases of a process that was killed need not run out first.
    channels = asyncio.create_task(listen(runtime, f"{socket.gethostname()}:{listener.getsockname()[1]}"))
    try:
        yield
    finally:
        server.should_exit = app.state.room.state.closing = True
        channels.cancel()
        await asyncio.gather(http, channels, return_exceptions=True)
        listener.close()
