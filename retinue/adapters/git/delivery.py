"""Squashes work in progress, whose history is private, into commits that may be published."""

from retinue.adapters.git.mirror import Mirror
from retinue.domain.values import printable


async def squash(mirror: Mirror, head: str, public: str, base: str, base_name: str | None, message: str) -> str:
    """The head's files in one commit on `public`, after a true merge if `base` is newer than that."""
    parent = public
    if await mirror.descends(base, public):
        parent = base
    elif not await mirror.descends(public, base):
        merged = await mirror.merge(public, base, subject := f"Merge {base_name or 'the base'}")
        parent = merged.commit
        if merged.conflicts:
            # No marker may be published. Nothing else goes in the merge, since a later rebase would drop it.
            resolved = [path for path in await mirror.changed(parent, head) if printable(path) in merged.conflicts]
            parent = await mirror.commit(await mirror.with_files(parent, head, resolved), [public, base], subject)
    same = parent == head or await mirror.tree(parent) == await mirror.tree(head)
    return parent if same else await mirror.commit(head, [parent], message)
