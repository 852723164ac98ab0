"""Squashes work in progress, whose history is private, into commits that may be published."""

from dataclasses import dataclass

from retinue.adapters.git.command import UNSIGNED, Committer
from retinue.adapters.git.mirror import Mirror
from retinue.domain.values import printable


@dataclass(frozen=True)
class Stamp:
    """What every commit of a delivery carries."""

    by: Committer = UNSIGNED
    trailers: str = ""


PLAIN = Stamp()


async def squash(
    mirror: Mirror, head: str, public: str, base: str, base_name: str | None, message: str, stamp: Stamp = PLAIN
) -> str:
    """The head's files in one commit on `public`, after a true merge if `base` is newer than that."""

    async def commit(content: str, parents: list[str], words: str) -> str:
        return await mirror.commit(content, parents, f"{words}\n\n{stamp.trailers}".strip() + "\n", stamp.by)

    parent = public
    if await mirror.descends(base, public):
        parent = base
    elif not await mirror.descends(public, base):
        merged = await mirror.merge(public, base, subject := f"Merge branch '{base_name or 'HEAD'}'")
        content = merged.commit
        if merged.conflicts:
            # No marker may be published. Nothing else goes in the merge, since a later rebase would drop it.
            resolved = [path for path in await mirror.changed(content, head) if printable(path) in merged.conflicts]
            content = await mirror.with_files(content, head, resolved)
        parent = await commit(content, [public, base], subject)
    same = parent == head or await mirror.tree(parent) == await mirror.tree(head)
    return parent if same else await commit(head, [parent], message)
