"""The machine's own settings, which Retinue and the owners' programs follow alike."""

import os
import re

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
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_EXEMPT = ("no_proxy", "NO_PROXY")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def inherited() -> dict[str, str]:
    """The variables that an action or an MCP command gets without naming them."""
    names = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", *_PROXIES, *_EXEMPT, *CERTIFICATES)
    return {name: os.environ[name] for name in names if name in os.environ}


def settle_proxies() -> None:
    """Exempt loopback from this process's proxies, and spell them as every library reads them.

    It is done in the environment, which is the one setting that all the SDKs, git and child processes share.
    """
    if not (proxies := {name: os.environ[name] for name in _PROXIES if os.environ.get(name)}):
        return
    # GNOME writes `socks://` for SOCKS 5, and lists ranges such as 127.0.0.0/8, which few libraries match.
    os.environ.update({name: re.sub("^socks://", "socks5://", url) for name, url in proxies.items()})
    listed = [host.strip() for name in _EXEMPT for host in os.environ.get(name, "").split(",") if host.strip()]
    os.environ.update(dict.fromkeys(_EXEMPT, "*" if "*" in listed else ",".join(dict.fromkeys([*listed, *_LOOPBACK]))))
