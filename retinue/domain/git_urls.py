"""Comparing repository URLs."""

import re

URL = re.compile(r"(?:[a-z+]+://)?(?:[^/@]+@)?(?P<host>[^/:]+)(?::\d+(?=/))?[:/](?P<path>.+?)(?:\.git)?/?")


def same_repository(one: str, other: str) -> bool:
    """Whether two URLs name the same repository, whatever their protocol."""
    first, second = (URL.fullmatch(url.lower()) for url in (one, other))
    return bool(first and second and first.groups() == second.groups())
