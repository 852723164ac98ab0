"""Folders whose content came from an agent."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


def seal(folder: Path) -> None:
    """Make a tree read-only, and drop each symbolic link that does not lead to something inside it."""
    root = folder.resolve()
    paths = [root]
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            paths.extend(path.iterdir())
    for link in [path for path in paths if path.is_symlink() and not _leads_into(path, root)]:
        link.unlink()
        paths.remove(link)
    for path in paths:
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & ~0o222)


def _leads_into(link: Path, root: Path) -> bool:
    try:
        return Path(os.path.realpath(link, strict=True)).is_relative_to(root)
    except OSError:
        return False


def remove_tree(*folders: Path) -> None:
    """Remove each tree that is there, read-only folders included, following no link. One that fails keeps no other.

    It is left to `rm`, since Python's own walks fail on a tree that is deeper than its stack or its longest path.
    """
    if _present(folders) and _failure("rm", "-rf", *_present(folders)):
        # `chmod` follows a link that it is given by name.
        _failure("chmod", "-R", "u+rwx", *(folder for folder in _present(folders) if not folder.is_symlink()))
        if said := _failure("rm", "-rf", *_present(folders)):
            raise OSError(f"{', '.join(map(str, _present(folders)))} could not be removed: {said[-200:]}")


def _present(folders: Iterable[Path]) -> list[Path]:
    return [folder.absolute() for folder in folders if os.path.lexists(folder)]


def _failure(*command: str | Path) -> str:
    done = subprocess.run(
        command, env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")}, capture_output=True, check=False
    )
    return (done.stderr.decode(errors="replace").strip() or "no reason was given") if done.returncode else ""
