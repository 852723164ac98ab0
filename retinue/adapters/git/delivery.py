"""Squashes work in progress, whose history is private, into commits that may be published."""

from dataclasses import dataclass

from retinue.adapters.git.command import UNSIGNED, Committer
from retinue.adapters.git.mirror import Mirror
from retinue.domain.values import printable
from retinue.domain.work import Work


@dataclass(frozen=True)
class Stamp:
    """What every commit of a delivery carries."""

    by: Committer = UNSIGNED
    trailers: str = ""


async def squash(mirror: Mirror, work: Work, message: str, stamp: Stamp) -> str:
    """The head's files in one commit on the public one, after a true merge if the base is newer than that."""

    async def commit(content: str, parents: list[str], words: str) -> str:
        return await mirror.commit(content, parents, f"{words}\n\n{stamp.trailers}", stamp.by)

    head, public, base = work.head, work.public, work.base
    parent = public
    if await mirror.descends(base, public):
        parent = base
    elif not await mirror.descends(public, base):
        merged = await mirror.merge(public, base, subject := f"Merge branch '{work.base_branch or 'HEAD'}'")
        content = merged.commit
        if merged.conflicts:
            # No marker may be published. Nothing else goes in the merge, since a later rebase would drop it.
            resolved = [path for path in await mirror.changed(content, head) if printable(path) in merged.conflicts]
            content = await mirror.with_files(content, head, resolved)
        parent = await commit(content, [public, base], subject)
    same = parent == head or await mirror.tree(parent) == await mirror.tree(head)
    return parent if same else await commit(head, [parent], message)
