"""The HTTP server, as one part of a command."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI


class WebServer(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to the command, which stops its parts itself, in order."""
        yield
