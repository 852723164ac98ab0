"""GitHub's REST API: signing in, conditional requests and paging."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from httpx import Response

from retinue.adapters.channels.base import OutcomeUnknown, TryLater
from retinue.adapters.channels.forge.client import Client, Json
from retinue.adapters.channels.forge.errors import (
    MALFORMED,
    Forbidden,
    Gone,
    Invalid,
    RateLimited,
    Unauthorized,
)
from retinue.adapters.channels.github.options import GitHubOptions
from retinue.domain.forge import Author

_TOKEN_MARGIN = timedelta(minutes=10)  # Long enough for the clone or push that it is handed to.
_PAGE_SIZE = 100
_CACHE_BYTES = 16 * 2**20


class _Page(NamedTuple):
    etag: str
    content: bytes
    following: dict[str, str] | None
    """The query that gives the next page."""


class GitHubClient(Client):
    media_type = "application/vnd.github+json"
    options: GitHubOptions

    def __init__(self, options: GitHubOptions) -> None:
        super().__init__(options)
        self._tokens: dict[str, tuple[str, datetime]] = {}
        self._pages: dict[str, _Page] = {}
        self._cached_bytes = 0

    def rate_limit_of(self, peer: str) -> str:
        """A token has one rate limit, and an App has one for each account that installed it."""
        return peer.partition("/")[0].lower() if self.options.app_id else ""

    async def author(self) -> Author:
        if self.options.app_id:  # The App's own signature does not open /users.
            url = f"{self.options.api_url}/users/{quote((await self.account()).login)}"
            user = self.parsed((await self.request("GET", self.options.repositories[0], url)).content)
        else:
            user = await self.get(None, "/user")
        with self.reading("an account"):
            email = f"{user['id']}+{user['login']}@users.noreply.{urlsplit(self.options.web_url).hostname}"
            return Author(name=user.get("name") or user["login"], email=email)

    async def mutate(self, peer: str, mutation: str, pull: str) -> None:
        """Applies a GraphQL mutation that takes only a pull request's node id."""
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        url = f"{self.options.api_url.removesuffix('/v3')}/graphql"
        response = await self.request("POST", peer, url, json={"query": query, "variables": {"id": pull}})
        for error in self.parsed(response.content, OutcomeUnknown).get("errors") or ():
            if error.get("type") == "RATE_LIMITED":
                raise RateLimited("GitHub's rate limit is reached.", 60)
            refusal = Forbidden if error.get("type") == "FORBIDDEN" else Invalid
            raise refusal(f"GitHub refused {mutation} ({error.get('message')}).")

    async def ping(self) -> None:
        # A server with limits turned off answers 404, which counts too.
        with suppress(Gone, Forbidden, RateLimited):
            await self.request("GET", None, "/app" if self.options.app_id else "/rate_limit")

    async def get(self, peer: str | None, path: str = "", **query: Any) -> Json:
        return self.parsed((await self._page(peer, path, query)).content)

    async def list(self, peer: str, path: str, within: str | None = None, **query: Any) -> list[Any]:
        items: list[Any] = []
        following: dict[str, Any] | None = {**query, "per_page": _PAGE_SIZE}
        while following:
            page = await self._page(peer, path, following)
            items += self._items(page.content, within, f"{peer}{path}")
            following = page.following if page.following != following else None
        return items

    async def tail(self, peer: str, path: str, size: int) -> str:
        headers = {"Authorization": f"Bearer {await self._token(peer)}"}
        return (await (await self.wire()).tail(f"/repos/{peer}{path}", headers, size)).decode(errors="replace")

    async def installation(self, peer: str) -> Json:
        try:
            return await self.get(None, f"/repos/{peer}/installation")
        except Gone:
            raise Gone(f"The App is not installed on {peer}. Add it under Install App in its settings.") from None

    async def request(
        self, method: str, peer: str | None, path: str, headers: Mapping[str, str] | None = None, **request: Any
    ) -> Response:
        attempt = partial(super().request, method, peer, path, headers, **request)
        if self.options.app_id:
            # A token may be revoked early, and the first signature is dated by our own clock, which may be wrong.
            with suppress(Unauthorized):
                return await attempt()
            self._tokens.pop(peer or "", None)
        return await attempt()

    async def _login(self) -> object:
        if not self.options.app_id:
            return await super()._login()
        slug = (await self.get(None, "/app")).get("slug")
        return slug and f"{slug}[bot]"

    async def _page(self, peer: str | None, path: str, query: Mapping[str, Any]) -> _Page:
        """Fetches one page, conditionally if it is cached. 'Not modified' uses none of the rate limit."""
        key = f"{peer}{path}{sorted(query.items())}"
        known = self._pages.get(key)
        headers = {"If-None-Match": known.etag} if known else {}
        response = await self.request("GET", peer, path, headers, params=query)
        if known and response.status_code == 304:
            return self._keep(key, known)
        # Only the link's query is taken, so that the credentials go to no other address.
        following = dict(parse_qsl(urlsplit(response.links.get("next", {}).get("url", "")).query))
        page = _Page(response.headers.get("etag", ""), response.content, following or None)
        # A full last page would look the same after another has come to follow it.
        return self._keep(key, page) if page.etag and (following or not _is_full(page)) else page

    def _keep(self, key: str, page: _Page) -> _Page:
        self._forget(key)
        self._pages[key] = page
        self._cached_bytes += _weight(page)
        while self._cached_bytes > _CACHE_BYTES:
            self._forget(next(iter(self._pages)))
        return page

    def _forget(self, key: str) -> None:
        if page := self._pages.pop(key, None):
            self._cached_bytes -= _weight(page)

    async def _token(self, peer: str | None) -> str:
        if not self.options.app_id:
            return self.options.credential
        now = await self.now()
        if peer is None:
            return await asyncio.to_thread(_sign, self.options, now)
        if peer not in self._tokens or self._tokens[peer][1] - now < _TOKEN_MARGIN:
            try:
                path = f"/app/installations/{(await self.installation(peer))['id']}/access_tokens"
                minted = (await self.request("POST", None, path, json={"repositories": [peer.split("/")[1]]})).json()
                self._tokens[peer] = minted["token"], datetime.fromisoformat(minted["expires_at"])
            except MALFORMED:
                raise TryLater(f"GitHub gave no token for {peer}. Check the channel's baseUrl.") from None
        return self._tokens[peer][0]


def _sign(options: GitHubOptions, now: datetime) -> str:
    """The App's JSON Web Token. `now` is GitHub's time, because it refuses a token from a clock two minutes fast."""
    import jwt

    claims = {"iss": options.app_id, "iat": now - timedelta(minutes=1), "exp": now + timedelta(minutes=5)}
    try:
        return jwt.encode(claims, jwt.Key.load(options.credential, "RS256"))
    except (jwt.PyJWTError, *MALFORMED):
        raise Unauthorized(f"{options.credential_env} holds no RSA key. Generate one in the App's settings.") from None


def _is_full(page: _Page) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(body := json.loads(page.content), list) and len(body) >= _PAGE_SIZE
    return False


def _weight(page: _Page) -> int:
    return len(page.content) + 1024  # With its key and headers.
