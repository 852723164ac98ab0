"""What a Ticket has changed in its repository."""

import re
from typing import NamedTuple

from retinue.domain.scope import Caller, Sight
from retinue.domain.values import printable
from retinue.operations.repositories.diffs import latest
from retinue.operations.room.pagination import Page, numbered
from retinue.operations.room.tickets import seen
from retinue.operations.runtime import Runtime

FILES = 20
LINES = 1500


class Change(NamedTuple):
    path: str
    lines: list[str]
    added: int
    removed: int
    left_out: int


async def changes(runtime: Runtime, caller: Caller, id: str, page: int) -> Page[Change]:
    ticket = await runtime.read(seen, caller, id, Sight.OUTCOME)
    if not (commits := await latest(runtime, ticket)):
        return Page([])
    between = commits.work.start, commits.work.head
    paths = numbered(await commits.mirror.changed(*between), page, FILES)
    return Page([_change(path, await commits.mirror.patch(*between, path)) for path in paths.items], paths.next)


def _change(path: str, patch: str) -> Change:
    body = re.search(r"^(@@|Binary files) ", patch, re.MULTILINE)
    lines = patch[body.start() if body else 0 :].removesuffix("\n").split("\n")
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    return Change(printable(path), [line[:2000] for line in lines[:LINES]], added, removed, max(len(lines) - LINES, 0))
