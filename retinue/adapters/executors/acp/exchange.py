"""One HTTP request from inside the sandbox.

Not a web framework, which would turn a spent budget or a lost lease into a 500: here they end the turn.
"""

import json
from dataclasses import dataclass
from hmac import compare_digest
from typing import Any, Self

import h11

from retinue.adapters.models.replies import encodable
from retinue.adapters.sandbox.stream import Stream

LARGEST_BODY = 32 * 2**20
CREDENTIALS = ("authorization", "x-api-key", "x-goog-api-key")


@dataclass
class Exchange:
    stream: Stream
    method: str
    target: str
    headers: dict[str, str]
    body: dict[str, Any]
    begun: bool = False

    @classmethod
    async def receive(cls, stream: Stream, token: str) -> Self | None:
        """Reads one request. Returns None after refusing one that is malformed or has the wrong token."""
        parser, body = h11.Connection(h11.SERVER), bytearray()
        exchange = cls(stream, "", "", {}, {})
        try:
            while not isinstance(event := parser.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    parser.receive_data(await stream.read())
                elif isinstance(event, h11.Request):
                    exchange.method, exchange.target = event.method.decode(), event.target.decode()
                    exchange.headers = {name.decode(): value.decode("ascii") for name, value in event.headers}
                    offered = (exchange.headers.get(name, "").removeprefix("Bearer ") for name in CREDENTIALS)
                    if not any(compare_digest(each, token) for each in offered):
                        exchange.refuse(401, "This is not the turn's token.")
                        return None
                elif isinstance(event, h11.Data) and len(body) + len(event.data) <= LARGEST_BODY:
                    body += event.data
                else:
                    raise ValueError
            exchange.body = {**encodable(json.loads(body or "{}"))}
        except (h11.ProtocolError, ValueError, TypeError, RecursionError):
            exchange.refuse(400, f"Send one JSON object of at most {LARGEST_BODY >> 20} MiB.")
            return None
        return exchange

    def begin(self, status: int, kind: str) -> None:
        """Sends the response's head. The body that follows ends when the connection does."""
        if not self.begun:
            self.stream.write(f"HTTP/1.1 {status} \r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n".encode())
        self.begun = True

    def answer(self, status: int, body: Any = None) -> None:
        self.begin(status, "application/json")
        self.stream.write(b"" if body is None else json.dumps(body).encode())

    def refuse(self, status: int, reason: str) -> None:
        self.answer(status, {"error": {"message": reason}})
