"""Web search through SearXNG, Brave or Tavily. Only the service is ever called, never a page that it finds."""

import asyncio
import html
import json
import re
from collections.abc import Callable
from typing import Any

import httpx

from retinue.adapters.config.settings import Search
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.values import Value, clip

TIMEOUT_SECONDS = 20
ANSWER_BYTES = 2_000_000

_ADDRESSES = {"brave": "https://api.search.brave.com", "tavily": "https://api.tavily.com"}
_KEYS = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"}
_LINK = re.compile(r"https?://[^\s\x00-\x1f\x7f]{1,1000}")


class Hit(Value):
    title: str
    url: str
    snippet: str

    def __str__(self) -> str:
        return f"{self.title}\n{self.url}\n{self.snippet}".strip()


async def search(settings: Search, secret: Callable[[str], str], query: str, limit: int) -> list[Hit]:
    variable = settings.key_env or _KEYS.get(settings.provider)
    key = secret(variable).strip() if variable else ""
    if not re.fullmatch(r"[!-~]*", key):
        raise Blocked(f"{variable} holds characters that no key has. Copy the key again.")
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            answer = json.loads(await _exchange(settings, key, variable, query, limit))
        return _hits(settings.provider, answer, key)[:limit]
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        # Only the kind of failure: its text may quote a header.
        cause = f"Could not reach {settings.provider} ({type(error).__name__})."
        raise RetinueError(f"{cause} Check the network, and search.baseUrl in retinue.yml.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RetinueError(f"The answer was not {settings.provider}'s. Check search.baseUrl in retinue.yml.") from None


async def _exchange(settings: Search, key: str, variable: str | None, query: str, limit: int) -> bytes:
    base = (settings.base_url or _ADDRESSES[settings.provider]).rstrip("/")
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS, headers={"Accept": "application/json"}) as client:
        match settings.provider:
            case "searxng":
                call = client.stream("GET", f"{base}/search", params={"q": query, "format": "json"}, headers=bearer)
            case "brave":
                path, token = f"{base}/res/v1/web/search", {"X-Subscription-Token": key}
                call = client.stream("GET", path, params={"q": query, "count": limit}, headers=token)
            case "tavily":
                call = client.stream(
                    "POST", f"{base}/search", json={"query": query, "max_results": limit}, headers=bearer
                )
        async with call as response:
            if (status := response.status_code) != 200:
                raise RetinueError(f"{settings.provider} answered HTTP {status}. {_fix(settings, variable, status)}")
            content = bytearray()
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > ANSWER_BYTES:
                    raise ValueError("too long")
    return bytes(content)


def _fix(settings: Search, variable: str | None, status: int) -> str:
    if status == 403 and settings.provider == "searxng":
        return "Add json to search.formats in its settings.yml."
    if status in (401, 403, 422):
        return f"Check the key in {variable}." if variable else "Name its key with search.keyEnv in retinue.yml."
    if status in (402, 429, 432, 433):
        return "Its rate limit or quota is used up: wait, or raise the plan."
    return "Try again later." if status >= 500 else "Check search.baseUrl in retinue.yml."


def _hits(provider: str, answer: Any, key: str) -> list[Hit]:
    def plain(text: Any, limit: int) -> str:
        words = html.unescape(re.sub(r"</?(strong|b|em)>", "", str(text or ""))).split()
        line = "".join(filter(str.isprintable, " ".join(words)))
        return clip(line.replace(key, "[hidden]") if key else line, limit)

    if provider == "brave":
        # Brave leaves out `web` when it finds nothing.
        results = [] if "web" not in answer and answer["type"] == "search" else answer["web"]["results"]
    else:
        results = answer["results"]
    return [
        Hit(
            title=plain(each.get("title"), 200),
            url=each["url"],
            snippet=plain(each.get("content") or each.get("description"), 500),
        )
        for each in results
        if _LINK.fullmatch(str(each.get("url")))
    ]
