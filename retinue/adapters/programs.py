"""Find the programs that Retinue runs, and install pinned ones in the user's cache when the PATH has none that fit."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import platformdirs
from filelock import AsyncFileLock

from retinue.domain.errors import Blocked
from retinue.domain.values import clip_middle

Progress = Callable[[str], None]

TEMPORAL_SERVER = "1.31"
APPARMOR_PROFILE = Path(f"/etc/apparmor.d/retinue-bwrap-{os.getuid()}")
"""Where it exists, it lets this user's pinned bubblewrap, and no other, use user namespaces."""


@dataclass(frozen=True)
class Program:
    """A command, the conda-forge package that provides it, and the versions that will do when it is on the PATH."""

    command: str
    package: str
    pinned: str
    oldest: tuple[int, int]
    newest: tuple[int, int] = (sys.maxsize, 0)
    version_follows: str = ""


# The server never migrates its database file, so only one version of it fits.
TEMPORAL = Program("temporal", "temporalio-cli", "1.7.0", oldest=(1, 31), newest=(1, 31), version_follows="Server ")
NODE = Program("node", "nodejs", "24.9.0", oldest=(20, 11))
NPM = Program("npm", NODE.package, NODE.pinned, oldest=(9, 0))
RIPGREP = Program("rg", "ripgrep", "15.2.0", oldest=(13, 0))
# The first with overlays.
BUBBLEWRAP = Program("bwrap", "bubblewrap", "0.11.1", oldest=(0, 11))
UV = Program("uv", "uv", "0.12.21", oldest=(0, 8))
GIT_LFS = Program("git-lfs", "git-lfs", "3.7.1", oldest=(3, 0))


@dataclass(frozen=True)
class SandboxPrograms:
    bubblewrap: Path
    ripgrep: Path
    uv: Path
    git_lfs: Path

    @property
    def helpers(self) -> tuple[Path, ...]:
        """The programs that every sandbox has on its PATH."""
        return self.ripgrep, self.uv, self.git_lfs

    def search_path(self) -> str:
        """The sandbox's PATH: the machine's own, and then the helpers' folders."""
        own = [entry for entry in os.get_exec_path() if Path(entry).is_absolute() and os.access(entry, os.X_OK)]
        return os.pathsep.join(dict.fromkeys([*own, *(str(helper.parent) for helper in self.helpers)]))


def cache_folder() -> Path:
    return Path(os.environ.get("RETINUE_CACHE") or platformdirs.user_cache_path("retinue")).resolve()


def agents_folder() -> Path:
    """The folder of installed agents, which every sandbox can read.

    It must exist when one starts, or an agent installed later would stay hidden.
    """
    folder = cache_folder() / "agents"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


async def ensure_agent(source: Literal["npm", "pip"], package: str, version: str, progress: Progress) -> Path:
    """Install this version if need be, and return its folder.

    One on the PATH is never used: its switches for telemetry may differ.
    """
    prefix = agents_folder() / f"{package.rpartition('/')[2]}-{version}"

    async def install() -> None:
        if source == "npm":
            npm, node = await _ensure(NPM, progress), await _ensure(NODE, progress)
            await asyncio.to_thread(_npm_install, npm, node, prefix, f"{package}@{version}")
        else:
            # Neither the working folder nor PYTHONPATH may supply a pip of its own.
            pip = [sys.executable, "-EP", "-m", "pip", "install", "--only-binary=:all:", "--target", prefix]
            await asyncio.to_thread(_run_installer, [*pip, f"{package}=={version}"], os.environ)

    if not _installed(prefix):
        await _install_once(prefix, install, progress, name=f"{package} {version}", source=source)
    return prefix


async def ensure_agent_node(oldest: int, progress: Progress) -> Path:
    return await _ensure(replace(NODE, oldest=(oldest, 0)), progress, agents_folder())


async def ensure_temporal(progress: Progress) -> Path:
    return await _ensure(TEMPORAL, progress)


async def ensure_sandbox(progress: Progress) -> SandboxPrograms:
    if sys.platform != "linux":
        raise Blocked("The sandbox needs Linux: run the worker in a Linux virtual machine, a container or WSL 2.")
    exempt = os.access(APPARMOR_PROFILE, os.F_OK)
    bubblewrap = await (ensure_own_bubblewrap(progress) if exempt else _ensure(BUBBLEWRAP, progress))
    return SandboxPrograms(bubblewrap, *[await _ensure(program, progress) for program in (RIPGREP, UV, GIT_LFS)])


async def ensure_own_bubblewrap(progress: Progress) -> Path:
    return await _ensure_pinned(BUBBLEWRAP, progress)


async def ensure_git_lfs(progress: Progress) -> Path:
    return await _ensure(GIT_LFS, progress)


async def _ensure(program: Program, progress: Progress, folder: Path | None = None) -> Path:
    return await asyncio.to_thread(_on_path, program) or await _ensure_pinned(program, progress, folder)


async def _ensure_pinned(program: Program, progress: Progress, folder: Path | None = None) -> Path:
    prefix = (folder or cache_folder() / "programs") / f"{program.package}-{program.pinned}"

    async def install() -> None:
        from retinue.adapters import conda

        await conda.install(f"{program.package}=={program.pinned}", prefix, cache_folder() / "downloads")

    if not _installed(prefix):
        await _install_once(prefix, install, progress, name=f"{program.package} {program.pinned}", source="conda-forge")
    return prefix / "bin" / program.command


def _npm_install(npm: Path, node: Path, prefix: Path, package: str) -> None:
    _run_installer(
        [npm, "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", package],
        {**os.environ, "PATH": os.pathsep.join([str(node.parent), *os.get_exec_path()])},
    )


def _run_installer(command: Sequence[Any], env: Mapping[str, str]) -> None:
    result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    if result.returncode:
        raise RuntimeError(result.stderr)


def _on_path(program: Program) -> Path | None:
    found = shutil.which(program.command)
    return Path(found).absolute() if found and _fits(program, found, Path(found).stat().st_mtime_ns) else None


@cache
def _fits(program: Program, path: str, _changed: int) -> bool:
    try:
        said = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    version = re.search(program.version_follows + r"(\d+)\.(\d+)", said)
    return bool(version and program.oldest <= (int(version[1]), int(version[2])) <= program.newest)


def _installed(prefix: Path) -> bool:
    return (prefix / ".installed").exists()


async def _install_once(
    prefix: Path, install: Callable[[], Awaitable[None]], progress: Progress, *, name: str, source: str
) -> None:
    """Install under a lock, then write a marker that the installation is whole.

    Packages record their own path, so they cannot be moved into place.
    """
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(f"{prefix}.lock"):
            if _installed(prefix):
                return
            progress(f"Installing {name} from {source}…")
            await asyncio.to_thread(shutil.rmtree, prefix, ignore_errors=True)
            await install()
            (prefix / ".installed").touch()
    except Blocked:
        raise
    except Exception as error:  # rattler's errors share no base class.
        cause = clip_middle(" ".join(str(error).split()), 300).replace("\n", " ")
        raise Blocked(
            f"Could not install {name} from {source} ({cause}): check the network and that {cache_folder()} "
            "is writable (RETINUE_CACHE moves it), or put that version on the PATH."
        ) from error
