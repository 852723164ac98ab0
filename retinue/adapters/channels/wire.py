"""What channels share for calling a platform: errors for failed calls, downloads, and concurrent jobs."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NoReturn

import httpx

from retinue.adapters.channels.base import ChannelError, Inlet, OutcomeUnknown, Rejected, TryLater

MAX_DOWNLOAD = 30 * 2**20
DOWNLOAD_SECONDS = 120
UPLOAD_SECONDS = 300
TIMEOUT = httpx.Timeout(20, connect=10)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


def http_client(platform: str) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(timeout=TIMEOUT)
    except (ImportError, ValueError):  # Its text may hold the proxy's password.
        raise TryLater(f"{platform} cannot use this proxy. Set HTTPS_PROXY and ALL_PROXY to an HTTP one.") from None


def json_object(payload: bytes | str) -> dict[str, Any]:
    """The payload as a JSON object, or an empty one if it is anything else."""
    try:
        body = json.loads(payload.decode(errors="replace") if isinstance(payload, bytes) else payload)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def unanswered(platform: str, error: Exception, *, writes: bool, never_sent: bool = False) -> ChannelError:
    """The error for a call that got no answer.

    It names only the exception's type, since the text may hold a URL with a token in it.
    """
    if never_sent or isinstance(error, NEVER_SENT):
        return TryLater(f"Could not connect to {platform} ({type(error).__name__}). Check the network and baseUrl.")
    return (OutcomeUnknown if writes else TryLater)(f"{platform}'s answer did not arrive ({type(error).__name__}).")


def unusable(platform: str, detail: str = "check baseUrl", *, writes: bool) -> ChannelError:
    return (OutcomeUnknown if writes else TryLater)(f"{platform} gave no usable answer ({detail}).")


def too_fast(platform: str, seconds: float | None = None) -> TryLater:
    return TryLater(f"{platform} asks the bot to slow down.", seconds)


def transient_error(platform: str, status: int, headers: Mapping[str, str], *, writes: bool) -> ChannelError | None:
    """The error for a rate limit or a server error. None for any other status."""
    if status == 429:
        wait = headers.get("retry-after", "")
        return too_fast(platform, float(wait) if wait.isdecimal() else None)
    return unusable(platform, f"HTTP {status}", writes=writes) if status >= 500 else None


async def download(platform: str, name: str, url: str, headers: Mapping[str, str] | None = None) -> bytes:
    return (await download_with_headers(platform, name, url, headers))[0]


async def download_with_headers(
    platform: str, name: str, url: str, headers: Mapping[str, str] | None = None
) -> tuple[bytes, Mapping[str, str]]:
    """Downloads a file and returns it with the headers. A redirect to another origin drops `Authorization`."""
    data = bytearray()
    try:
        async with (
            asyncio.timeout(DOWNLOAD_SECONDS),  # The client's limit is for each read, so a trickle would never end.
            http_client(platform) as client,
            client.stream("GET", url, headers=headers, follow_redirects=True) as response,
        ):
            if not response.is_success:
                gone = Rejected(f"{platform} no longer gives {name} (HTTP {response.status_code}). Send it again.")
                raise transient_error(platform, response.status_code, response.headers, writes=False) or gone
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_DOWNLOAD:
                    raise Rejected(f"{name} is over {MAX_DOWNLOAD >> 20} MB. Send a smaller file or a link.")
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        raise unanswered(platform, error, writes=False) from None
    return bytes(data), response.headers


def require_signature(headers: Mapping[str, str], header: str, secret: str, body: bytes) -> None:
    """Raises `Rejected` unless the header holds the body's HMAC-SHA256 in hexadecimal. It may start with `sha256=`."""
    given = next((value for name, value in headers.items() if name.lower() == header.lower()), "")
    expected = hmac.new(secret.encode(), body, "sha256").hexdigest()
    if not hmac.compare_digest(given.lower().removeprefix("sha256=").encode(errors="replace"), expected.encode()):
        raise Rejected(f"The signature in {header} does not match the body. Check the secret on both sides.")


async def keep_alive(inlet: Inlet, seconds: float, probe: Callable[[], Awaitable[object]] | None = None) -> NoReturn:
    """Reports the channel as alive now and every `seconds`.

    `probe` calls the platform before each later report, and raises if it no longer answers.
    """
    while True:
        await inlet.alive()
        await asyncio.sleep(seconds)
        if probe:
            await probe()


async def together(*jobs: Awaitable[Any]) -> None:
    """Runs the jobs until one ends, then cancels the rest. If that one failed, its error is raised."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
