"""Where a Ticket works and is checked: sandboxed, private views of a prepared repository.

`Workspace` is imported from `backend`. It needs pydantic-ai, for which a command such as `retinue diff` must not wait.
"""

from retinue.adapters.workspace.checks import Checked, Checks, verify
from retinue.adapters.workspace.commands import SetupFailed
from retinue.adapters.workspace.commits import CommitFailed, Edits
from retinue.adapters.workspace.project import Project

__all__ = ["Checked", "Checks", "CommitFailed", "Edits", "Project", "SetupFailed", "verify"]
