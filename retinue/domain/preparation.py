"""What one run of `prepare` read and made, and so whether a change needs another run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from posixpath import dirname

from retinue.domain.detection import is_manifest

Stamp = tuple[int, int]
"""A file's size and modification time."""


@dataclass(frozen=True)
class Preparation:
    """The record of one run of `prepare`. It is no `Value`, because pydantic cannot write every file name."""

    command: str | None = None
    commit: str | None = None
    read: Collection[str] | None = None
    """The tracked files that it opened, and with a closing slash the folders. None if that is not known."""
    made: Mapping[str, Stamp] = field(default_factory=dict)
    """New files that git does not ignore."""
    installed: Collection[str] = ()
    """New folders of installed packages that git does not ignore."""
    ignored: Collection[str] = ()
    """New files, and with a closing slash folders, that git ignores."""
    rewritten: Collection[str] = ()
    """Tracked files that it changed, which were put back, and lock files that it made."""

    def outdated_by(self, changes: Mapping[str, str], before: Collection[str]) -> bool:
        """Whether these changes need `prepare` to run again.

        `changes` has git's status letter for each path. `before` are the folders that existed before them.
        """
        if not (self.command and changes):
            return False
        if self.read is None:
            return True
        read = set(self.read)

        def listed(path: str) -> bool:
            while (path := dirname(path)) and path not in before:
                pass
            return f"{path}/" in read

        # A manifest counts unread, since an installer may only look at its date, or find that it is missing.
        return any(path in read or is_manifest(path) or (how in "AD" and listed(path)) for path, how in changes.items())


def folders_of(paths: Collection[str]) -> set[str]:
    found = {""}
    for path in paths:
        while (path := dirname(path)) not in found:
            found.add(path)
    return found
