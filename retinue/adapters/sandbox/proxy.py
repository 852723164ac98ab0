"""A sandbox's only way out: an HTTP proxy that connects to allowed domains and nothing else."""

import base64
import contextlib
import re
import socket
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from retinue.adapters.proxies import is_socks, looks_up_names, proxy_for, socks_options

MAX_HEAD = 65_536
MAX_CONNECTIONS = 400
CONNECT_SECONDS = 30
HOP_BY_HOP = re.compile(rb"(?im)^(connection|keep-alive|proxy-[a-z-]+):.*\n")
PLAIN_HOST = re.compile(r"[a-z0-9._-]+")


def listed(host: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(host.lower(), pattern.lower()) for pattern in patterns)


class Proxy:
    def __init__(self, domains: Sequence[str], upstream: Mapping[str, str], login: str = "") -> None:
        """`upstream` is the machine's own proxies, as `proxy_for` takes them.

        `login` is the `USER:PASSWORD` that clients must give, for a proxy that the machine's other users can reach.
        """
        self._login = base64.b64encode(login.encode())
        self._domains = domains
        self._upstream = upstream
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def serve(self, listener: socket.socket) -> None:
        while listener.fileno() >= 0 and self._slots.acquire():
            try:
                threading.Thread(target=self._handle, args=[listener.accept()[0]], daemon=True).start()
            except OSError:
                self._slots.release()
                time.sleep(0.1)  # Out of file descriptors, most likely, until a connection ends.

    def _handle(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client:
            try:
                server = self._open(client)
            except PermissionError as error:
                _refuse(client, "403 Not an allowed domain", error)
            except (OSError, ValueError) as error:
                _refuse(client, "502 Could not connect", error)
            else:
                with server:
                    threading.Thread(target=_relay, args=[client, server], daemon=True).start()
                    _relay(server, client)
        self._slots.release()

    def _open(self, client: socket.socket) -> socket.socket:
        """Read the request's head, connect, and pass on whatever the server needs to hear of it."""
        head, rest = _head(client)
        line, _, headers = head.partition(b"\r\n")
        if self._login not in headers:
            raise PermissionError("This proxy is private.")
        method, target, version = line.decode("ascii").split()
        tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if tunnel else target)
        host, port = url.hostname or "", url.port or (443 if tunnel else 80)
        named = f"{host}:{port}" in self._domains
        if not named and not (PLAIN_HOST.fullmatch(host) and listed(host, self._domains)):
            raise PermissionError(f"The sandbox may not reach {host}. Add it to the repository's `domains`.")
        # One request for each connection, so that a second cannot name another host.
        headers = b"" if tunnel else HOP_BY_HOP.sub(b"", headers) + b"Connection: close\r\n"
        path = url._replace(scheme="", netloc="").geturl() or "/"
        parent = proxy_for(url, self._upstream)
        if parent and looks_up_names(parent) and not named and _is_spelled_local(host):
            raise _not_this_machine(host)
        if parent and not is_socks(parent):
            server = _through(parent)
            target = f"{host}:{port}" if tunnel else f"http://{host}:{port}{path}"
            if not tunnel:
                return _sent(server, f"{method} {target} {version}\r\n{_signed_in(parent)}", headers, rest)
            return _sent(server, f"CONNECT {target} {version}\r\nHost: {target}\r\n{_signed_in(parent)}", b"", rest)
        server = _connect(host, port, parent, may_be_local=named)
        if not tunnel:
            return _sent(server, f"{method} {path} {version}\r\n", headers, rest)
        client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        server.sendall(rest)
        return server


def _head(client: socket.socket) -> tuple[bytes, bytes]:
    data = b""
    while (end := data.find(b"\r\n\r\n")) < 0:
        if len(data) > MAX_HEAD or not (more := client.recv(MAX_HEAD)):
            raise ValueError("That is not an HTTP request.")
        data += more
    return data[: end + 2], data[end + 4 :]


def _connect(host: str, port: int, socks: SplitResult | None, *, may_be_local: bool) -> socket.socket:
    """Connect to the very address that was checked, since a name may resolve to this machine the second time."""
    if socks and looks_up_names(socks):
        return _through_socks(socks, host, port)
    failure: OSError = _not_this_machine(host)
    for family, *_, (address, *_) in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        if may_be_local or not _is_local(family, str(address)):
            try:
                if socks:
                    return _through_socks(socks, str(address), port)
                return socket.create_connection((str(address), port), CONNECT_SECONDS)
            except OSError as error:
                failure = error
    raise failure


def _not_this_machine(host: str) -> PermissionError:
    return PermissionError(f"{host} is an address of this machine, which the sandbox may not reach.")


def _is_spelled_local(host: str) -> bool:
    """Whether the host is this machine without any lookup, which behind a proxy may be impossible."""
    try:
        return _is_local(socket.AF_INET, socket.inet_ntoa(socket.inet_aton(host.rstrip("."))))
    except OSError:
        return f".{host.rstrip('.')}".endswith(".localhost")


def _is_local(family: socket.AddressFamily, address: str) -> bool:
    """Whether the address is this machine's own, or link-local, where a cloud keeps the machine's credentials."""
    import ipaddress

    parsed = ipaddress.ip_address(address)
    if (getattr(parsed, "ipv4_mapped", None) or parsed).is_link_local:
        return True
    try:
        with socket.socket(family) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True


def _through(parent: SplitResult) -> socket.socket:
    secure = parent.scheme == "https"
    server = socket.create_connection((parent.hostname, parent.port or (443 if secure else 80)), CONNECT_SECONDS)
    if not secure:
        return server
    import ssl

    return ssl.create_default_context().wrap_socket(server, server_hostname=parent.hostname)


def _through_socks(parent: SplitResult, host: str, port: int) -> socket.socket:
    from python_socks import ProxyError, sync

    try:
        return sync.Proxy(**socks_options(parent)).connect(host, port, CONNECT_SECONDS)
    except (ProxyError, OSError) as error:  # The library's text may name the proxy, which stays outside.
        raise ConnectionError(f"The machine's SOCKS proxy did not connect ({type(error).__name__}).") from None


def _signed_in(parent: SplitResult) -> str:
    pair = unquote(f"{parent.username}:{parent.password or ''}").encode()
    return f"Proxy-Authorization: Basic {base64.b64encode(pair).decode()}\r\n" if parent.username else ""


def _sent(server: socket.socket, start: str, headers: bytes, body: bytes) -> socket.socket:
    server.sendall(start.encode() + headers + b"\r\n" + body)
    return server


def _relay(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        source.settimeout(None)
        sink.settimeout(None)
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**18):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _refuse(client: socket.socket, status: str, error: Exception) -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{error}\n".encode())
