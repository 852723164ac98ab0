"""The machine's proxy for the SDKs that use aiohttp, which itself speaks only to HTTP proxies."""

from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies

import aiohttp

from retinue.adapters.proxies import is_socks, proxy_for, socks_options

NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError)


class Way(NamedTuple):
    connector: aiohttp.TCPConnector
    """For the session, which closes it."""
    proxy: str | None
    """For each request."""


def way_to(origin: str) -> Way:
    proxy = proxy_for(urlsplit(origin), getproxies())
    if proxy and is_socks(proxy):
        from retinue.adapters.channels.socks_connector import SocksConnector

        return Way(SocksConnector(**socks_options(proxy), limit=0), None)
    return Way(aiohttp.TCPConnector(limit=0), proxy.geturl() if proxy else None)
