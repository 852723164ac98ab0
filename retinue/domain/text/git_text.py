"""Text for git: comparing repository URLs, and writing commit messages."""

import re

URL = re.compile(r"(?:[a-z+]+://)?(?:[^/@]+@)?(?P<host>[^/:]+)(?::\d+(?=/))?[:/](?P<path>.+?)(?:\.git)?/?")
CLOSING = re.compile(r"\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[:\s]*(?=\S*#\d|https?://|gh-\d)", re.IGNORECASE)


def same_repository(one: str, other: str) -> bool:
    """Whether two URLs name the same repository, whatever their protocol."""
    first, second = (URL.fullmatch(url.lower()) for url in (one, other))
    return bool(first and second and first.groups() == second.groups())


def commit_subject(title: str) -> str:
    """The title, made safe for a commit message.

    A forge would otherwise close the issues and notify the people that it names.
    """
    return re.sub(r"(?<!\w)@(?=\w)", "", CLOSING.sub(r"\1 issue ", title))


def commit_message(title: str, ticket: str, position: str) -> str:
    return f"{commit_subject(title)}\n\nTicket: {ticket}\nPosition: {position}\n".replace("\0", "")
