"""What a sandbox may read, write and reach, put as bubblewrap's arguments and an environment."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.request import getproxies_environment

from retinue.adapters.machine import CERTIFICATES
from retinue.adapters.programs import SandboxPrograms, agents_folder
from retinue.adapters.sandbox import toolchains
from retinue.adapters.sandbox.indexes import package_indexes
from retinue.adapters.sandbox.limits import MB
from retinue.adapters.sandbox.proxy import listed
from retinue.adapters.sandbox.runner import PROXY_PORT
from retinue.adapters.sandbox.tether import PYTHON
from retinue.domain.config.repository import Limits

# The same in every sandbox, because virtual environments and editable installs record where they are.
BOX = PurePosixPath("/retinue")
WORK, HOME = BOX / "work", BOX / "home"
ATTACHMENTS = PurePosixPath("/attachments")
RUNNER = "/run/runner.py"

USER, UID = "retinue", "1000"
"""The sandbox's user. It is never root, since PostgreSQL and Chromium refuse to run as root."""

PROXY = f"http://127.0.0.1:{PROXY_PORT}"
JAVA_PROXY = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={PROXY_PORT}" for s in ("http", "https"))
ENVIRONMENT = {
    "HOME": str(HOME),
    "USER": USER,
    "LOGNAME": USER,
    "SHELL": "/bin/bash",
    "TMPDIR": "/tmp",
    "LANG": "C.UTF-8",
    # Test runners take this to mean that nobody is watching, and exit.
    "CI": "true",
    "GIT_EDITOR": "true",
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), PROXY),
    **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), PROXY),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1,0.0.0.0"),
    "GRADLE_OPTS": JAVA_PROXY,
    "MAVEN_OPTS": f"{JAVA_PROXY} -Daether.connector.http.useSystemProperties=true",
    # Toolchains are read-only, so what is installed beside them goes to the sandbox's home.
    "GEM_HOME": str(HOME / ".local/share/gem"),
    "npm_config_prefix": str(HOME / ".local"),
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    # Otherwise corepack adds a line to package.json.
    "COREPACK_ENABLE_AUTO_PIN": "0",
    # These would only wait for hosts that are out of reach.
    **dict.fromkeys(("npm_config_audit", "npm_config_fund", "npm_config_update_notifier"), "false"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "YARN_ENABLE_TELEMETRY": "0",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    # Once, into the snapshot, and not again in every view of it.
    "UV_COMPILE_BYTECODE": "1",
}
FROM_CACHES = {"UV_OFFLINE": "1", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true", "PIP_RETRIES": "0"}
"""Tells package managers that there is no network, so that they use their caches or fail at once."""
PROJECT_PATH = (WORK / ".venv/bin", WORK / "node_modules/.bin", HOME / ".local/bin", HOME / ".local/share/gem/bin")


@dataclass(frozen=True)
class Policy:
    folder: Path
    """The folder of the sandbox's files and Retinue's records of them. The sandbox sees only its `box` and `tmp`."""
    private: Sequence[Path] = ()
    """Paths that are hidden even if they lie within the system or a toolchain."""
    domains: Sequence[str] = ()
    offline: bool = False
    """Whether it reaches nothing at all, not even a package index."""
    env: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    readable: Mapping[PurePosixPath, Path] = field(default_factory=dict)
    """Read-only folders of the host, by their path inside the sandbox."""
    below: Path | None = None
    """The overlay's lower layer: files that show through `box` without being changed."""

    @property
    def box(self) -> Path:
        """Where the sandbox's writes land. Nothing on the host may trust a path inside it."""
        return self.folder / "box"

    @property
    def tmp(self) -> Path:
        return self.folder / "tmp"

    def reaches(self, host: str) -> bool:
        return not self.offline and listed(host, self.domains)

    def settings(self, programs: SandboxPrograms) -> dict[str, Any]:
        """The gateway's settings. The sandbox cannot read them, as the URL of the user's proxy may hold a password."""
        memory_mb = self.limits.memory_mb or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // MB // 2
        limits = {"memory_mb": memory_mb, "processes": self.limits.processes, "disk_mb": self.limits.disk_mb}
        isolation = ("--unshare-all", "--unshare-user", "--uid", UID, "--gid", UID, "--hostname", "localhost")
        mounts = [*self._own_mounts(memory_mb), *self._machine_mounts(programs), *self._replacements()]
        packages = [str(path) for path in Path.home().glob(".local/lib/python*/site-packages")]
        runner = (*PYTHON, RUNNER, WORK, json.dumps([self.limits.processes, self.limits.disk_mb * MB, packages]))
        command = (programs.bubblewrap, *isolation, "--die-with-parent", *mounts, "--remount-ro", "/", *runner)
        return {
            "command": [str(word) for word in command],
            "environment": self._environment(programs),
            "domains": [] if self.offline else [*package_indexes(programs.search_path()), *self.domains],
            "proxies": getproxies_environment(),
            "limits": {"folders": [str(self.box), str(self.tmp)], **limits},
        }

    def _environment(self, programs: SandboxPrograms) -> dict[str, str]:
        names = (*CERTIFICATES, "COREPACK_INTEGRITY_KEYS", "LANG", "LANGUAGE", "TZ")
        carried = {name: value for name, value in os.environ.items() if name in names or name.startswith("LC_")}
        path = os.pathsep.join([*map(str, PROJECT_PATH), programs.search_path()])
        carried |= FROM_CACHES if self.offline else {}
        return {**ENVIRONMENT, **carried, **toolchains.variables(), **toolchains.browser(), "PATH": path, **self.env}

    def _own_mounts(self, memory_mb: int) -> Iterator[object]:
        yield from ("--proc", "/proc", "--dev", "/dev", "--size", memory_mb * MB // 2, "--tmpfs", "/dev/shm")
        yield from ("--remount-ro", "/dev", "--bind", self.tmp, "/tmp", "--symlink", "../tmp", "/var/tmp")
        if os.geteuid() == 0:
            # Root owns the kernel's settings, and may write them with no capability at all.
            for path in ("/proc/sys", "/proc/sysrq-trigger"):
                yield from ("--ro-bind-try", path, path)
        # Debian's PostgreSQL wants to put its socket here.
        yield from ("--size", MB, "--tmpfs", "/run/postgresql", "--symlink", "../run", "/var/run")
        yield from ("--ro-bind", Path(__file__).with_name("runner.py"), RUNNER)
        if self.below:
            yield from ("--overlay-src", self.below, "--overlay", self.box, self.folder / "overlay", BOX)
        else:
            yield from ("--bind", self.box, BOX)
        for inside, outside in self.readable.items():
            yield from ("--ro-bind", outside, inside)

    def _machine_mounts(self, programs: SandboxPrograms) -> Iterator[object]:
        ours = [agents_folder(), *toolchains.installation(Path(sys.base_prefix, "bin"))]
        ours += [path for helper in programs.helpers for path in toolchains.installation(helper.parent)]
        certificates = [Path(os.environ[name]) for name in CERTIFICATES if os.environ.get(name)]
        private = set(_spellings([*self.private, self.folder]))
        tools = set(_spellings([*toolchains.folders(), *ours, *certificates])) - private
        system = {path for path in map(Path, toolchains.SYSTEM + toolchains.SYSTEM_EXTRAS) if path.exists()}
        unwanted = [tool / name for tool in tools for name in toolchains.NOT_TOOLS]
        hidden = private | set(_spellings([*unwanted, *map(Path, toolchains.NOT_SYSTEM)])) | _private_settings()

        # From the top down, each path is shown or hidden unless the nearest one above it has already done that.
        shown: dict[Path, bool] = {}
        for path in sorted(system | tools | hidden):
            wanted = path not in hidden or path in tools
            if wanted == next((shown[above] for above in path.parents if above in shown), False):
                continue
            shown[path] = wanted
            if path in system and path.is_symlink():
                yield from ("--symlink", path.readlink(), path)
            elif wanted:
                yield from ("--ro-bind", path, path)
            elif path.is_symlink():
                del shown[path]
            else:
                yield from ("--size", 4096, "--tmpfs", path) if path.is_dir() else ("--ro-bind", self._file(""), path)

    def _replacements(self) -> Iterator[object]:
        users = f"root:x:0:0::/root:/bin/sh\n{USER}:x:{UID}:{UID}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/sh\n"
        groups = f"root:x:0:\n{USER}:x:{UID}:\nnogroup:x:65534:\n"
        yield from ("--ro-bind", self._file(users, "passwd"), "/etc/passwd")
        yield from ("--ro-bind", self._file(groups, "group"), "/etc/group")
        # pyenv and its kin rewrite their shims after each install, and fail if they cannot.
        for number, shims in enumerate(toolchains.search_path()):
            if shims.name == "shims" and os.access(shims / "../versions", os.F_OK):
                if not (copy := self.folder / f"shims-{number}").exists():
                    shutil.copytree(shims, copy, symlinks=True, copy_function=shutil.copy)
                yield from ("--bind", copy, shims)

    def _file(self, text: str, name: str = "empty") -> Path:
        if not (path := self.folder / name).exists():
            path.write_text(text)
        return path


@cache
def _private_settings() -> set[Path]:
    return set(toolchains.private_settings())


def _spellings(paths: Iterable[Path]) -> Iterator[Path]:
    """The paths that exist, both as written and as resolved: a link needs both of its ends."""
    for path in paths:
        if os.access(path, os.F_OK):
            yield from (Path(os.path.normpath(path)), path.resolve())
