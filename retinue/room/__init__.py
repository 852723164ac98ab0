"""The team room: pages rendered on the server, kept live by server-sent events."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from retinue.adapters.store import Outage
from retinue.domain.errors import RetinueError
from retinue.operations.runtime import Runtime
from retinue.room import door, live
from retinue.room.pages import board, configuration, files, home, memory, organisation, owners, search, tickets, trials
from retinue.room.visit import SignedOut


def create_room(runtime: Runtime) -> FastAPI:
    room = FastAPI(openapi_url=None, redirect_slashes=False)
    room.state.runtime, room.state.closing = runtime, False
    room.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for pages in door, live, home, tickets, files, board, memory, organisation, owners, configuration, search, trials:
        room.include_router(pages.router)
    room.add_exception_handler(SignedOut, door.show_sign_in)
    for kind in RetinueError, Outage, HTTPException, RequestValidationError:
        room.add_exception_handler(kind, door.explain)
    room.middleware("http")(door.guard)
    return room
