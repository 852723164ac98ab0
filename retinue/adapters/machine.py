"""The machine's own settings, which Retinue and the owners' programs follow alike."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

CERTIFICATES = (
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)
_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_EXEMPT = ("no_proxy", "NO_PROXY")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def inherited() -> dict[str, str]:
    """The variables that an action or an MCP command gets without naming them."""
    names = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", *_PROXIES, *_EXEMPT, *CERTIFICATES)
    return {name: os.environ[name] for name in names if name in os.environ}


def settle() -> None:
    """Spell this process's certificates and proxies as every library reads them, and exempt loopback from the proxies.

    It is done in the environment, which is the one setting that all the SDKs, git and child processes share.
    """
    _share_bundle()
    _share_proxies()


def _share_bundle() -> None:
    # A path that is out of date would otherwise break the programs that ignored it.
    given = (os.environ.get(name, "") for name in _BUNDLES)
    if bundle := next(filter(os.path.isfile, given), None):
        names = (*_BUNDLES, "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS")
        os.environ.update({name: str(Path(bundle).absolute()) for name in names if not os.environ.get(name)})


def _share_proxies() -> None:
    if not any(os.environ.get(name) for name in _PROXIES):
        return
    every = _proxy("all")
    # Node and urllib would speak HTTP to a SOCKS proxy, so only an HTTP one fills these in.
    http = "" if every.startswith("socks") else every
    secure = _proxy("https")
    proxies = {"all": every, "http": _proxy("http") or http, "https": secure or http}
    for scheme, url in proxies.items():
        os.environ.update(dict.fromkeys((f"{scheme}_proxy", f"{scheme.upper()}_PROXY"), url) if url else {})
    # websockets does not read ALL_PROXY, and sends a password without decoding it.
    for name, url in ("ws_proxy", proxies["http"] or every), ("wss_proxy", proxies["https"] or every):
        if url.startswith("socks") or "%" in url:
            os.environ.setdefault(name, unquote(url))
    # GNOME lists ranges such as 127.0.0.0/8, which few libraries match.
    listed = [host.strip() for name in _EXEMPT for host in os.environ.get(name, "").split(",") if host.strip()]
    os.environ.update(dict.fromkeys(_EXEMPT, "*" if "*" in listed else ",".join(dict.fromkeys([*listed, *_LOOPBACK]))))


def _proxy(scheme: str) -> str:
    """GNOME writes `socks://` for SOCKS 5 with names looked up by the proxy, and curl's users leave out `http://`."""
    url = os.environ.get(f"{scheme}_proxy") or os.environ.get(f"{scheme.upper()}_PROXY", "")
    return re.sub("^socks://", "socks5h://", url) if "://" in url or not url else f"http://{url}"
