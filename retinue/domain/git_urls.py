"""Comparing repository URLs."""

import re

URL = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://)?(?:[^/@]+@)?(?P<host>[^/:]+)(?::(?P<port>\d+)(?=/))?[:/](?P<path>.+?)(?:\.git)?/?"
)


def same_repository(one: str, other: str) -> bool:
    """Whether two URLs name the same repository, whatever their protocol."""
    first, second = (URL.fullmatch(url.lower()) for url in (one, other))
    if not (first and second and first.group("host", "path") == second.group("host", "path")):
        return False
    # One machine may run two forges. SSH has a port of its own, which says nothing about that.
    web = [url["port"] for url in (first, second) if url["scheme"] in ("http", "https")]
    return len({None if port in ("80", "443") else port for port in web}) < 2
