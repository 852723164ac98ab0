"""Where a Ticket works and is checked: sandboxed, private views of a prepared repository."""

from retinue.adapters.workspace.backend import Workspace
from retinue.adapters.workspace.checks import Checked, Checks, verify
from retinue.adapters.workspace.commands import SetupFailed
from retinue.adapters.workspace.commits import CommitFailed, Edits
from retinue.adapters.workspace.project import Project

__all__ = ["Checked", "Checks", "CommitFailed", "Edits", "Project", "SetupFailed", "Workspace", "verify"]
