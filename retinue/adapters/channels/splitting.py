"""Cuts a message into parts that a platform takes. The same message always gives the same parts."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from retinue.domain.chat import Block, Message

Blocks = tuple[Block, ...]

_BREAKS = ("\n\n", "\n", " ", "。")
_FENCE = re.compile(
    r"^(?P<indent>[ >]{0,16}(?:(?:[-*+]|\d{1,3}[.)]) )?)(?P<marker>`{3,32}(?!.*`)|~{3,32}(?!~))(?P<info>.*)\n?",
    re.MULTILINE,
)


def split(message: Message, fits: Callable[[Message], bool]) -> list[Message]:
    """Cut between blocks where possible, else at the end of a paragraph, line or word. Buttons go on the last part."""
    return [message] if fits(message) else list(_parts(message, fits))


@lru_cache(maxsize=16)
def _parts(message: Message, fits: Callable[[Message], bool]) -> Sequence[Message]:
    """Remembered, since a long message takes a second to cut, and is asked for again after each rate limit."""
    parts = _pack(message.blocks, lambda blocks: fits(Message(blocks=blocks, language=message.language)))
    # Some platforms allow less text beside buttons.
    *parts[-1:], last = _pack(parts[-1], lambda blocks: fits(message.but(blocks=blocks)))
    return [*(Message(blocks=blocks, language=message.language) for blocks in parts), message.but(blocks=last)]


def _pack(blocks: Blocks, fits: Callable[[Blocks], bool]) -> list[Blocks]:
    parts: list[Blocks] = [()]
    for block in blocks:
        if fits((*parts[-1], block)):
            parts[-1] += (block,)
        elif fits((block,)):
            parts.append((block,))
        else:
            parts[-1:] = _Cutter(block, fits).parts(lead=parts[-1])
    return [part for part in parts if part] or [()]


class _Fence(NamedTuple):
    """The body of a fenced code block, with the lines that reopen and close it."""

    start: int
    end: int
    opening: str
    closing: str


def _fences(markdown: str) -> Iterator[_Fence]:
    lines = _FENCE.finditer(markdown)
    for first in lines:
        end = next((line.start() for line in lines if _closes(line, first)), len(markdown))
        closing = re.sub("[^>]", " ", first["indent"]) + first["marker"]
        yield _Fence(first.end(), end, closing + first["info"][:32], closing)


def _closes(line: re.Match[str], first: re.Match[str]) -> bool:
    return (
        line["marker"].startswith(first["marker"])
        and not line["info"].strip()
        and len(line["indent"]) < len(first["indent"]) + 4
    )


class _Cutter:
    """Cuts one block that is too big for a message of its own."""

    def __init__(self, block: Block, fits: Callable[[Blocks], bool]) -> None:
        self._block = block
        self._fits = fits
        self._fences = list(_fences(block.text)) if block.kind == "markdown" else []

    def parts(self, lead: Blocks) -> Iterator[Blocks]:
        """Yields the parts. The first starts with `lead`, so that a title stays with its text."""
        start, guess = 0, 1024
        while True:
            end = self._cut(lead, start, guess)
            if end > start:
                yield (*lead, self._piece(start, end))
                guess = end - start
            elif lead:
                yield lead
            else:
                raise ValueError("The channel takes no part of this message, however short. Use fewer buttons.")
            if end == len(self._block.text):
                return
            lead, start = (), end

    def _cut(self, lead: Blocks, start: int, guess: int) -> int:
        """Where the part that begins at `start` ends."""
        text = self._block.text

        def fits(size: int) -> bool:
            return self._fits((*lead, self._piece(start, start + size)))

        room = _largest(fits, guess, limit=len(text) - start)
        if start + room == len(text):
            return len(text)
        for mark in _BREAKS:
            found = text.rfind(mark, start + room // 2, start + room)
            # Shorter Markdown can render longer, as when the cut opens a link.
            if found >= 0 and fits(found + len(mark) - start):
                return found + len(mark)
        # A nearly full part is no reason to cut a word.
        return start if lead else start + room

    def _piece(self, start: int, end: int) -> Block:
        text = self._block.text[start:end]
        if fence := self._fence_at(start):
            text = f"{fence.opening}\n{text}"
        if end < len(self._block.text) and (fence := self._fence_at(end)):
            text = text.removesuffix("\n") + f"\n{fence.closing}"
        return self._block.but(text=text)

    def _fence_at(self, position: int) -> _Fence | None:
        index = bisect_right(self._fences, position, key=lambda fence: fence.start) - 1
        return self._fences[index] if index >= 0 and position <= self._fences[index].end else None


def _largest(fits: Callable[[int], bool], guess: int, limit: int) -> int:
    """Nearly the largest size that fits. Each try renders the text, so the search stays close to the guess."""
    low, high, step = 0, min(guess, limit), max(1, guess // 16)
    while fits(high):
        if high == limit:
            return limit
        low, high, step = high, min(high + step, limit), step * 2
    while high - low > max(1, low // 16):
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
