"""Text that names a repository, or goes into one."""

import re

URL = re.compile(r"(?:[a-z+]+://)?(?:[^/@]+@)?(?P<host>[^/:]+)(?::\d+(?=/))?[:/](?P<path>.+?)(?:\.git)?/?")
CLOSING = re.compile(r"\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[:\s]*(?=\S*#\d|https?://|gh-\d)", re.IGNORECASE)


def same_repository(one: str, other: str) -> bool:
    """Whatever the protocol."""
    first, second = (URL.fullmatch(url.lower()) for url in (one, other))
    return bool(first and second and first.groups() == second.groups())


def commit_subject(title: str) -> str:
    """A forge acts on commit messages too: it closes the issues and notifies the people that they name."""
    return re.sub(r"(?<!\w)@(?=\w)", "", CLOSING.sub(r"\1 issue ", title))


def commit_message(title: str, ticket: str, position: str) -> str:
    return f"{commit_subject(title)}\n\nTicket: {ticket}\nPosition: {position}\n".replace("\0", "")
