"""A forge's refusals and malformed answers, as channel errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from retinue.adapters.channels.base import Rejected, TryLater

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading raw JSON of the wrong shape raises."""


class RateLimited(TryLater):
    seconds: float


class Unauthorized(Rejected):
    """The credentials are wrong, so every other call would fail too."""


class Forbidden(Rejected):
    pass


class Gone(Rejected):
    """The resource is deleted, or hidden from these credentials: a forge does not say which."""


class Invalid(Rejected):
    pass


class Unreadable(Rejected):
    pass


@contextmanager
def reading(platform: str, what: str) -> Iterator[None]:
    """Turns the errors of malformed JSON into `Unreadable`.

    Never put it around the inlet, whose failures must stop a cursor and not skip an event.
    """
    try:
        yield
    except MALFORMED as error:
        raise Unreadable(f"{platform} sent {what} that cannot be read ({type(error).__name__}).") from None
