"""A forge's REST API, as one account. A subclass signs in and pages."""

import asyncio
import json
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple

from httpx import Response

from retinue.adapters.channels.base import OutcomeUnknown, TryLater
from retinue.adapters.channels.forge.errors import MALFORMED, reading
from retinue.adapters.channels.forge.options import Options
from retinue.adapters.channels.forge.wire import Wire
from retinue.domain.forge import Author

Json = dict[str, Any]


class Account(NamedTuple):
    login: str
    mention: str
    """What people type after the @."""


def moment(timestamp: str) -> datetime:
    return datetime.fromisoformat(timestamp).astimezone(UTC)


def stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


class Client(ABC):
    """Paths are relative to the repository `peer`, or with None to the API's root."""

    media_type: ClassVar[str] = "application/json"

    def __init__(self, options: Options) -> None:
        self.options = options
        self._wire: Wire | None = None
        self._opening = asyncio.Lock()
        self._account: Account | None = None

    @abstractmethod
    async def author(self) -> Author: ...

    @abstractmethod
    async def ping(self) -> None:
        """Checks that the forge answers, using none of a rate limit."""

    @abstractmethod
    async def list(self, peer: str, path: str, within: str | None = None, **query: Any) -> list[Any]:
        """The items of every page. `within` names the list in an answer that is an object."""

    async def wire(self) -> Wire:
        async with self._opening:
            # In a thread, because it loads certificates.
            self._wire = self._wire or await asyncio.to_thread(Wire, self.options, self.media_type)
            return self._wire

    async def close(self) -> None:
        if wire := self._wire:
            self._wire = None
            await wire.http.aclose()

    async def now(self) -> datetime:
        return (await self.wire()).now()

    async def account(self, *, afresh: bool = False) -> Account:
        if afresh or self._account is None:
            if not isinstance(login := await self._login(), str):
                raise TryLater(self._misdirected("did not say whose credentials these are"))
            self._account = Account(login, self.options.mention or login.removesuffix("[bot]"))
        return self._account

    def rate_limit_of(self, peer: str) -> str:
        """A name that is the same for the repositories which share a rate limit."""
        return ""

    def reading(self, what: str) -> AbstractContextManager[None]:
        return reading(self.options.platform, what)

    async def get(self, peer: str | None, path: str = "", **query: Any) -> Json:
        return self.parsed((await self.request("GET", peer, path, params=query)).content)

    async def write(self, method: str, peer: str, path: str, **fields: Any) -> Json:
        written = self.parsed((await self.request(method, peer, path, json=fields)).content, OutcomeUnknown)
        if "id" not in written:
            raise OutcomeUnknown(self._misdirected("did not say what it wrote"))
        return written

    async def git_authorization(self, peer: str) -> str:
        return "Basic " + b64encode(f"x-access-token:{await self._token(peer)}".encode()).decode()

    async def request(
        self, method: str, peer: str | None, path: str, headers: Mapping[str, str] | None = None, **request: Any
    ) -> Response:
        """Sends one request with the peer's credentials. `path` may also be a whole URL."""
        signed = {**(headers or {}), "Authorization": f"Bearer {await self._token(peer)}"}
        url = f"/repos/{peer}{path}" if peer and not path.startswith("http") else path
        return await (await self.wire()).send(method, url, signed, repeatable=method == "GET" or not peer, **request)

    def parsed(self, content: bytes, unsure: type[TryLater | OutcomeUnknown] = TryLater) -> Json:
        with suppress(ValueError, RecursionError):
            if isinstance(body := json.loads(content), dict):
                return body
        raise unsure(self._misdirected("gave an answer that is not a JSON object"))

    def _items(self, content: bytes, within: str | None, where: str) -> Sequence[Any]:
        with suppress(*MALFORMED):
            body = json.loads(content)
            if isinstance(items := body[within] if within else body, list | None):
                return items or []
        raise TryLater(self._misdirected(f"gave an answer for {where} that is not a list"))

    async def _login(self) -> object:
        return (await self.get(None, "/user")).get("login")

    async def _token(self, peer: str | None) -> str:
        return self.options.credential

    def _misdirected(self, sign: str) -> str:
        return f"{self.options.platform} {sign}. Check the channel's baseUrl."
