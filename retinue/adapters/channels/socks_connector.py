"""A connector for SOCKS proxies that fails as aiohttp's own does, which aiohttp-socks's does not."""

from typing import Any

from aiohttp import ClientProxyConnectionError, ClientRequest
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError


class SocksConnector(ProxyConnector):
    async def connect(self, req: ClientRequest, *arguments: Any, **options: Any) -> Connection:
        try:
            return await super().connect(req, *arguments, **options)
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError, OSError, EOFError) as error:
            raise ClientProxyConnectionError(req.connection_key, OSError(type(error).__name__)) from None
