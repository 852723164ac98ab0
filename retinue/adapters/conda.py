"""Installing a package from conda-forge. It imports rattler, which is large, and needed on a first run only."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import getproxies

import rattler

from retinue.adapters.sandbox.proxy import Proxy

CHANNEL = "conda-forge"


async def install(package: str, prefix: Path, downloads: Path) -> None:
    with _client() as client:
        records = await rattler.solve(
            [CHANNEL],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False, client=client)


@contextmanager
def _client() -> Iterator[rattler.Client | None]:
    """None for rattler's own. That cannot use a SOCKS proxy, so it then goes through an HTTP one of ours that can."""
    proxies = getproxies()
    if not (proxies.get("https") or proxies.get("all", "")).startswith("socks"):
        yield None
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        login = f"retinue:{secrets.token_hex()}"
        threading.Thread(target=Proxy(["*"], proxies, login).serve, args=[listener], daemon=True).start()
        url = f"http://{login}@127.0.0.1:{listener.getsockname()[1]}"
        try:
            yield rattler.Client.from_config(rattler.Config.from_toml(f'[proxy-config]\nhttp="{url}"\nhttps="{url}"'))
        finally:
            listener.shutdown(socket.SHUT_RDWR)
