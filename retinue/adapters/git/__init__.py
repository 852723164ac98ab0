"""Git on the host, which only ever runs on repositories that no sandbox can write."""

from retinue.adapters.git.command import GitError, uncommitted
from retinue.adapters.git.mirror import Branches, Merge, Mirror, PushRejected

__all__ = ["Branches", "GitError", "Merge", "Mirror", "PushRejected", "uncommitted"]
