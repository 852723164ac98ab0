"""One page of a long list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

PAGE = 25

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    next: str | int | None = None
    """Where the page after it begins."""


def numbered(items: Iterable[Item], page: int, size: int = PAGE) -> Page[Item]:
    """One page of the items, which are read no further than that needs."""
    found = list(islice(items, (page - 1) * size, page * size + 1))
    return Page(found[:size], page + 1 if len(found) > size else None)
