"""What Feishu's two document providers share: the app, and calls through the channel's client."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from retinue.adapters.channels.base import TryLater
from retinue.adapters.channels.feishu.client import Client, Json, request
from retinue.adapters.channels.feishu.options import Options
from retinue.adapters.config import Home
from retinue.adapters.documents.base import MAX_DOCUMENTS
from retinue.domain.config.section import VARIABLE
from retinue.domain.errors import Blocked

TOKEN = r"[A-Za-z0-9_-]+"
APP_FORMS = {
    "appId": (r"cli_[A-Za-z0-9_]+", "the App ID under Credentials & Basic Info, which starts with cli_"),
    "appSecretEnv": (VARIABLE, "the name of the variable that holds it, such as FEISHU_APP_SECRET"),
    "baseUrl": (r"https?://[^\s/]+\S*", "an address that starts with https:// or http://"),
}
_PAGE = 200
_RETRIES = 3


class App:
    def __init__(self, name: str, options: Mapping[str, Any], home: Home) -> None:
        self._name = name
        self._client = Client(Options.read(name, {key: options.get(key) for key in APP_FORMS}, home.secret))

    async def call(self, method: str, path: str, body: Json | None = None, **query: str | int) -> Json:
        address = f"/open-apis/{path}?{urlencode(query)}".rstrip("?")
        retries = _RETRIES
        while True:
            try:
                return dict((await self._client.call(request(method, address, body))).get("data") or {})
            except TryLater as error:
                # A document takes three edits a second, and a longer wait is not worth holding the caller for.
                if not retries or error.seconds is None or error.seconds > 5:
                    raise
                retries -= 1
                await asyncio.sleep(error.seconds)

    async def all(self, method: str, path: str, key: str, body: Json | None = None, **query: str) -> list[Json]:
        items: list[Json] = []
        for _ in range(MAX_DOCUMENTS // _PAGE):
            page = await self.call(method, path, body, page_size=_PAGE, **query)
            items += page.get(key) or ()
            if not page.get("has_more"):
                return items
            query["page_token"] = page.get("next_page_token") or page["page_token"]
        raise Blocked(f"documents.{self._name} holds more than {MAX_DOCUMENTS} entries in one place. Split them up.")

    def close(self) -> None:
        self._client.close()


def moment(stamp: str | int | None, per_second: int = 1) -> datetime | None:
    return datetime.fromtimestamp(int(stamp) // per_second, UTC) if stamp else None
