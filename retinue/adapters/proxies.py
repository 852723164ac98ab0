"""Choosing the machine's proxy for an address, for the clients that do not read the variables themselves.

The sandbox's gateway imports this, so it loads nothing slow until there is a proxy.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit


def proxy_for(url: SplitResult, proxies: Mapping[str, str]) -> SplitResult | None:
    """`proxies` has the proxy for each scheme or for `all`, and under `no` the hosts that bypass it."""
    if not (address := proxies.get(url.scheme) or proxies.get("all")):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(url.netloc, proxies):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def is_socks(proxy: SplitResult) -> bool:
    return proxy.scheme.startswith("socks")


def looks_up_names(proxy: SplitResult) -> bool:
    """Whether the proxy is given a host's name rather than its address. The schemes mean what they do to curl."""
    return proxy.scheme not in ("socks4", "socks5")


def socks_options(proxy: SplitResult) -> dict[str, Any]:
    """The arguments for python-socks, whose own parser knows neither `socks5h` nor the usual port."""
    from python_socks import ProxyType

    return {
        "proxy_type": ProxyType.SOCKS4 if proxy.scheme.startswith("socks4") else ProxyType.SOCKS5,
        "host": proxy.hostname,
        "port": proxy.port or 1080,
        "username": unquote(proxy.username or ""),
        "password": unquote(proxy.password or ""),
        "rdns": looks_up_names(proxy),
    }
