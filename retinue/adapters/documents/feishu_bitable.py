"""A Feishu Bitable table with a row for each document."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from retinue.adapters.channels.feishu.client import Json, Refusal
from retinue.adapters.config import Home
from retinue.adapters.documents.base import Document, check_options, unsupported
from retinue.adapters.documents.feishu import APP_FORMS, TOKEN, App, moment

_FORMS = APP_FORMS | {
    "appToken": (TOKEN, "the part of the table's address after /base/"),
    "tableId": (TOKEN, "the part of the table's address after table=, which starts with tbl"),
    "titleField": (r".+", "the name of a text column"),
    "bodyField": (r".+", "the name of a text column"),
}
_NO_SUCH_RECORD = 1254043


class FeishuBitable:
    def __init__(self, name: str, options: Mapping[str, Any], home: Home) -> None:
        check_options(name, options, _FORMS, "appId", "appToken", "tableId")
        self._app = App(name, options, home)
        self._records = f"bitable/v1/apps/{options['appToken']}/tables/{options['tableId']}/records"
        self._title, self._body = options.get("titleField", "标题"), options.get("bodyField", "正文")

    async def list(self) -> Sequence[Document]:
        return await self._rows({})

    async def search(self, query: str) -> Sequence[Document]:
        condition = {"field_name": self._title, "operator": "contains", "value": [query]}
        return await self._rows({"filter": {"conjunction": "and", "conditions": [condition]}})

    async def get(self, id: str) -> Document | None:
        if not re.fullmatch(r"rec[A-Za-z0-9]+", id):
            return None
        try:
            record = (await self._app.call("GET", f"{self._records}/{id}", automatic_fields="true"))["record"]
        except Refusal as refusal:
            if refusal.code == _NO_SUCH_RECORD:
                return None
            raise
        return self._document(record).but(body=_text(record["fields"].get(self._body)))

    async def create(self, title: str, body: str, team_id: str | None, by: str) -> Document:
        if team_id:
            raise unsupported("A Bitable row cannot be kept to one team. Leave out teamId, or use another provider.")
        row = {"fields": {self._title: title, self._body: body}}
        return self._document((await self._app.call("POST", self._records, row, client_token=str(uuid4())))["record"])

    async def update(
        self, seen: Document, title: str | None, body: str | None, expected_version: str | None, by: str
    ) -> Document:
        if expected_version:
            raise unsupported("Bitable rows have no version to compare. Leave out expectedVersion.")
        fields = {field: value for field, value in ((self._title, title), (self._body, body)) if value is not None}
        await self._app.call("PUT", f"{self._records}/{seen.id}", {"fields": fields})
        return Document(id=seen.id, title=title or seen.title)

    async def check(self) -> str:
        # Naming both columns makes Feishu refuse if either is missing.
        found = await self._app.call(
            "POST", f"{self._records}/search", {"field_names": [self._title, self._body]}, page_size=1
        )
        return f"{found.get('total', 0)} documents in the table"

    def close(self) -> None:
        self._app.close()

    async def _rows(self, wanted: Json) -> Sequence[Document]:
        wanted = wanted | {"field_names": [self._title], "automatic_fields": True}
        return [self._document(row) for row in await self._app.all("POST", f"{self._records}/search", "items", wanted)]

    def _document(self, record: Json) -> Document:
        title, changed = _text(record["fields"].get(self._title)), moment(record.get("last_modified_time"), 1000)
        return Document(id=record["record_id"], title=title, updated_at=changed)


def _text(cell: Any) -> str:
    """A text cell's content. Some calls give it as a string, and others as a list of segments."""
    if isinstance(cell, list):
        return "".join(map(_text, cell))
    return str(cell.get("text", "") if isinstance(cell, dict) else "" if cell is None else cell)
