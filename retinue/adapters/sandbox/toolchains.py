"""What of this machine a sandbox can read: the system, and programs with their libraries, but never settings."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
SYSTEM_EXTRAS = ("/sys/devices/system/cpu", "/var/cache/fontconfig", "/var/lib/gems")
NOT_SYSTEM = ("/usr/src", "/usr/local/src")
"""Folders under /usr that stay hidden, because people keep checkouts there."""

MANAGERS = (
    ".asdf",
    ".cache/ms-playwright",
    ".cargo/bin",
    ".local/pipx/venvs",
    ".local/share/mise/installs",
    ".local/share/pipx/venvs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman/candidates",
)

FOUND_BY_HOME = {
    "ASDF_DATA_DIR": ".asdf",
    "NVM_DIR": ".nvm",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
"""Toolchain folders by their variables. Tools look for them under HOME, which in a sandbox is another folder."""
NAMED_INSTALLATIONS = ("JAVA_HOME", "GOROOT")
BROWSERS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser")

PARTS = ("include", "lib", "lib64", "libexec")
WHOLE = ("conda-meta", "Cellar", "go.env", "lib/modules", "bin/m2.conf", "lib/rustlib")
"""Marks of a folder that is only a toolchain: conda's, Homebrew's, Go, a JDK, Maven or Rust."""
NOT_TOOLS = (".condarc", ".env", ".netrc", ".npmrc", ".pypirc", "etc/npmrc", "pip.conf", "envs", "pkgs", "var")
"""What may hold a token or someone's work even inside a toolchain."""


def search_path() -> list[Path]:
    return [Path(entry) for entry in os.get_exec_path() if Path(entry).is_absolute() and os.access(entry, os.X_OK)]


def variables() -> dict[str, str]:
    found = {name: os.environ.get(name) or str(Path.home() / usual) for name, usual in FOUND_BY_HOME.items()}
    found |= {name: os.environ.get(name, "") for name in NAMED_INSTALLATIONS}
    return {name: folder for name, folder in found.items() if Path(folder).is_absolute() and os.access(folder, os.X_OK)}


def browser() -> dict[str, str]:
    """CHROME_BIN, if there is a browser. Without it Karma looks only for Google's build, so CI machines set it too."""
    found = next(filter(None, map(shutil.which, (os.environ.get("CHROME_BIN", ""), *BROWSERS))), None)
    return {"CHROME_BIN": found} if found else {}


def folders() -> Iterator[Path]:
    yield from (Path.home() / manager for manager in MANAGERS)
    yield from map(Path, variables().values())
    for programs in search_path():
        yield from installation(programs)
        yield from _linked_from(programs, programs.stat().st_mtime_ns)


def installation(programs: Path) -> Iterator[Path]:
    """A folder of programs, and whatever they were installed with."""
    if _is_someones_work(programs):
        return
    yield programs
    prefix = programs.parent
    if programs.name != "bin" or _is_someones_work(prefix):
        return
    if any(os.access(prefix / mark, os.F_OK) for mark in WHOLE):
        yield prefix
    yield from (prefix / part for part in PARTS)
    if os.access(virtualenv := prefix / "pyvenv.cfg", os.R_OK):
        yield virtualenv
        yield prefix / "share"
        base = re.search(r"^home *= *(.+)$", virtualenv.read_text(errors="replace"), re.MULTILINE)
        if base and Path(base[1]) != programs:
            yield from installation(Path(base[1]))


def private_settings() -> Iterator[Path]:
    """Whatever in /etc is not for every user to read. Root, or a member of some group, could read it."""
    pending = ["/etc"]
    while pending:
        for entry in list(os.scandir(pending.pop())):
            mode = entry.stat(follow_symlinks=False).st_mode
            if not mode & stat.S_IROTH:
                yield Path(entry.path)
            elif stat.S_ISDIR(mode) and os.access(entry.path, os.R_OK | os.X_OK):
                pending.append(entry.path)


def _is_someones_work(folder: Path) -> bool:
    home = Path.home()
    is_checkout = os.access(folder / ".git", os.F_OK) and not os.access(folder / "Cellar", os.F_OK)
    return is_checkout or home.is_relative_to(folder) or home.resolve().is_relative_to(folder.resolve())


@lru_cache(maxsize=256)
def _linked_from(programs: Path, _changed: int) -> tuple[Path, ...]:
    """Where the links among these programs lead, step by step, such as from /usr/local/bin to /opt."""
    found: dict[Path, None] = {}
    for entry in os.scandir(programs) if os.access(programs, os.R_OK) and programs.is_dir() else ():
        path = entry.path
        for _ in range(8 if entry.is_symlink() and os.access(path, os.X_OK) and not entry.is_dir() else 0):
            if not os.path.islink(path):  # noqa: PTH114
                break
            path = os.path.normpath(Path(path).parent.resolve() / os.readlink(path))  # noqa: PTH115
            if not path.startswith(tuple(f"{root}/" for root in SYSTEM)):
                home = Path(path).parent
                installed = home.name == "bin" or home.is_relative_to("/opt")
                found |= dict.fromkeys([Path(path), *(installation(home) if installed else ())])
    return tuple(found)
