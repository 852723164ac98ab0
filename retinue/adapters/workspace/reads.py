"""Which of a checkout's files a command reads."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from retinue.domain.preparation import folders_of

MAX_QUEUED = 20_000
"""How many last events to read, which is more than the kernel queues.

A process left running could add them for ever.
"""


@dataclass
class Reads:
    paths: set[str] | None = field(default_factory=set)
    """Files, and with a closing slash the folders that were listed. None if the kernel could not tell all of them."""


@asynccontextmanager
async def watching(checkout: Path, tracked: Collection[str]) -> AsyncIterator[Reads]:
    from asyncinotify import Event, Inotify, Mask  # It can be imported only on Linux.

    reads, folders = Reads(), dict[object, str]()

    def hear(event: Event) -> None:
        if Mask.Q_OVERFLOW in event.mask:
            reads.paths = None
        elif reads.paths is not None and (folder := folders.get(event.watch)) is not None:
            if event.name is None and Mask.ACCESS in event.mask:
                reads.paths.add(f"{folder}/")
            elif event.name and (path := os.path.join(folder, event.name)) in tracked:  # noqa: PTH118
                reads.paths.add(path)

    async def listen() -> None:
        while reads.paths is not None:
            hear(await kernel.get())

    try:
        kernel = Inotify(sync_timeout=0, cache_size=256)
    except OSError:  # The user has as many of them open as the machine allows.
        yield Reads(None)
        return
    with kernel:
        try:
            for folder in folders_of(tracked):
                wanted = Mask.OPEN | Mask.ACCESS | Mask.ONLYDIR | Mask.DONT_FOLLOW
                folders[kernel.add_watch(checkout / folder, wanted)] = folder
        except OSError:
            reads.paths = None
        listening = asyncio.create_task(listen())
        try:
            yield reads
        finally:
            listening.cancel()
            await asyncio.wait([listening])
        for event in islice(kernel, MAX_QUEUED):
            hear(event)
