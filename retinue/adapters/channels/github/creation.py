"""Creates a GitHub App from a manifest. GitHub takes one only as a browser's form, so a page on loopback holds it."""

import asyncio
import json
import secrets
import socket
from collections.abc import Callable, Mapping
from html import escape
from typing import Any
from urllib.parse import quote

import httpx
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from retinue.adapters.channels.base import ChannelError, Created, Rejected
from retinue.adapters.channels.github.options import site_of
from retinue.adapters.channels.github.permissions import NEEDED
from retinue.adapters.channels.wire import http_client, json_object, unanswered
from retinue.adapters.web_server import WebServer

_WAIT_SECONDS = 15 * 60
_PAGE = """<!doctype html><title>Retinue</title><form method="post" action="{action}">
<input type="hidden" name="manifest" value="{manifest}"><button>Create the App on GitHub</button></form>"""


async def create(name: str, options: Mapping[str, Any], tell: Callable[[str], None]) -> Created:
    api, site, account = site_of(name, options)
    in_organisation = (await _call("GET", f"{api}/users/{account}")).get("type") == "Organization"
    form = f"{site}{f'/organizations/{account}' if in_organisation else ''}/settings/apps/new"
    created: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
    # Other users of this machine can reach the port, and must not hand in an App of their own.
    state, pages = secrets.token_urlsafe(16), FastAPI(openapi_url=None)

    @pages.get(f"/{state}")
    async def offer() -> Response:
        manifest = {
            "name": f"Retinue {account}"[:34],
            "url": f"{site}/{account}",
            "redirect_url": f"{here}/created",
            "public": False,
            "default_permissions": {key: level for key, (_, level) in NEEDED.items()} | {"actions": "read"},
        }
        return HTMLResponse(_PAGE.format(action=escape(f"{form}?state={state}"), manifest=escape(json.dumps(manifest))))

    @pages.get(f"/{state}/created")
    async def take(code: str) -> Response:
        try:
            created.set_result(app := await _call("POST", f"{api}/app-manifests/{quote(code, safe='')}/conversions"))
        except ChannelError as error:
            return Response(str(error), 502, media_type="text/plain")
        return RedirectResponse(f"{app['html_url']}/installations/new")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        here = f"http://127.0.0.1:{listener.getsockname()[1]}/{state}"
        tell(f"Open this in a browser on this machine, create the App, and install it on the repositories:\n{here}\n")
        app = await _serve_until(created, pages, listener)
    return Created(
        options={"appId": str(app["id"])},
        secret=" ".join(app["pem"].split()),
        secret_option="privateKeyEnv",
        default_variable="GITHUB_APP_PRIVATE_KEY",
        owner=None if in_organisation else app["owner"]["login"],
    )


async def _serve_until(done: asyncio.Future[dict[str, Any]], pages: FastAPI, listener: socket.socket) -> dict[str, Any]:
    server = WebServer(pages)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        return await asyncio.wait_for(done, _WAIT_SECONDS)
    except TimeoutError:
        raise Rejected("No App was created in 15 minutes. Run this again, or add --manual.") from None
    finally:
        server.should_exit = True
        await serving


async def _call(method: str, url: str) -> dict[str, Any]:
    try:
        async with http_client("GitHub") as client:
            response = await client.request(method, url)
    except httpx.HTTPError as error:
        raise unanswered("GitHub", error, writes=False) from None
    if not response.is_success:
        raise Rejected(f"GitHub refused the request (HTTP {response.status_code}). Check the names, or add --manual.")
    return json_object(response.content)
