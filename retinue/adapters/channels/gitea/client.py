"""Gitea's REST API: the account, and paging."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.forge.client import Client
from retinue.adapters.channels.forge.errors import Forbidden
from retinue.domain.forge import Author

_PAGE_SIZE = 50


class GiteaClient(Client):
    async def author(self) -> Author:
        """Uses the address that strangers see, which Gitea links to the account as it does the private one."""
        user = await self.get(None, "/user")
        with self.reading("an account"):
            with suppress(Rejected):  # A private site shows strangers nothing.
                public = await (await self.wire()).send("GET", f"/users/{user['login']}", {}, repeatable=True)
                user["email"] = self.parsed(public.content).get("email") or user["email"]
            return Author(name=user.get("full_name") or user["login"], email=user["email"])

    async def ping(self) -> None:
        with suppress(Forbidden):
            await self.request("GET", None, "/version")

    async def page(self, peer: str, path: str, **query: Any) -> Sequence[Any]:
        """One answer's items."""
        response = await self.request("GET", peer, path, params={"limit": _PAGE_SIZE, **query})
        return self._items(response.content, None, f"{peer}{path}")

    async def list(self, peer: str, path: str, within: str | None = None, **query: Any) -> list[Any]:
        """Counts the pages itself: many lists have no Link header, and some ignore the page or cap its size.

        The first request names no page, to which some lists answer with everything.
        """
        items: dict[str, Any] = {}
        for page in count(1):
            paging = {"limit": _PAGE_SIZE} | ({"page": page} if page > 1 else {})
            response, known = await self.request("GET", peer, path, params=query | paging), len(items)
            items |= {_identity(item): item for item in self._items(response.content, within, f"{peer}{path}")}
            # A timeline's total is that of the one page.
            total = "" if path.endswith("/timeline") else response.headers.get("x-total-count", "")
            if len(items) == known or (total.isdecimal() and len(items) >= int(total)):
                break
        return [*items.values()]

    async def _login(self) -> object:
        try:
            return await super()._login()
        except Forbidden as error:
            if "read:user" not in str(error):
                raise
            raise Forbidden(self.missing_scope("read:user")) from None

    def missing_scope(self, scope: str) -> str:
        return (
            f"The token needs the scope {scope}. Create one with write:repository, write:issue and read:user "
            f"at {self.options.web_url}/user/settings/applications."
        )


def _identity(item: object) -> str:
    return repr(item.get("id", item) if isinstance(item, dict) else item)
