"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

PAGE = 25

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    next: str | int | None = None
    """Where the page after it begins."""


def numbered(items: Sequence[Item], page: int, size: int = PAGE) -> Page[Item]:
    return Page(items[(page - 1) * size : page * size], page + 1 if len(items) > page * size else None)
