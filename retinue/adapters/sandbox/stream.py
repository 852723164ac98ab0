"""Bytes to and from a program or a connection inside the sandbox."""

import asyncio
from collections.abc import Callable

MAX_UNREAD = 64 * 2**20


class Stream:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._unread = bytearray()
        self._arrived = asyncio.Event()
        self.ended = False
        self.flooded = False
        """Whether it was closed because the other end wrote far more than was read.

        All streams share one pipe, so none can wait.
        """

    def feed(self, data: bytes) -> None:
        """Add received data. Empty data ends the stream."""
        self._unread += data
        self.ended |= not data
        self._arrived.set()
        if len(self._unread) > MAX_UNREAD:
            self.flooded = True
            self._unread.clear()
            self.close()

    async def read(self) -> bytes:
        while not (self._unread or self.ended):
            self._arrived.clear()
            await self._arrived.wait()
        data = bytes(self._unread)
        self._unread.clear()
        return data

    def write(self, data: bytes) -> None:
        if data and not self.ended:
            self._send(data)

    def close(self) -> None:
        self._send(b"")
        self.feed(b"")
