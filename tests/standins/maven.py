"""A company's Maven mirror behind its HTTP proxy, on loopback. It holds Debian's builds of the plugins and JUnit."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import threading
from functools import cached_property
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from retinue.adapters import programs

URL = "http://mirror.test/maven"
PACKAGES = ("libmaven-resources-plugin-java", "libmaven-compiler-plugin-java", "libsurefire-java", "junit4")
MAVEN = programs.Program("mvn", "maven", "3.9.16", oldest=(3, 8))
SETTINGS = (
    f"<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{URL}</url></mirror></mirrors></settings>"
)


class MavenMirror(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fetched: list[str] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    @cached_property
    def folder(self) -> Path:
        return asyncio.run(_artifacts())

    def version(self, artifact: str) -> str:
        return min(jar.parent.name for jar in self.folder.glob(f"**/{artifact}/[0-9]*/*.jar"))

    def install_maven(self, home: Path, path: str) -> dict[str, str]:
        """A Maven whose own settings name this mirror. Returns the environment of a machine that has it."""
        mvn = asyncio.run(programs._ensure(MAVEN, print))
        shutil.copytree(mvn.resolve().parents[1], home)
        (home / "conf/settings.xml").write_text(SETTINGS)
        return {
            # conda-forge's Java is beside its Maven.
            "PATH": os.pathsep.join([str(home / "bin"), path, str(mvn.parent)]),
            "http_proxy": f"http://127.0.0.1:{self.server_port}",
            "no_proxy": "127.0.0.1,localhost",
        }


class _Handler(SimpleHTTPRequestHandler):
    server: MavenMirror

    def translate_path(self, path: str) -> str:
        self.server.fetched.append(path)
        self.directory = str(self.server.folder)
        return super().translate_path(path.partition("/maven")[2])

    def log_message(self, *arguments: Any) -> None:
        pass


async def _artifacts() -> Path:
    prefix = programs.cache_folder() / "programs/maven-artifacts"
    await programs._install_once(
        prefix, lambda: asyncio.to_thread(_unpack, prefix), print, name="Maven's plugins", source="apt"
    )
    return prefix / "usr/share/maven-repo"


def _unpack(prefix: Path) -> None:
    """With a state of its own, apt needs no root and takes nothing to be installed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lists/partial").mkdir(parents=True)
        settings = (f"Dir::State::lists={folder}/lists", f"Dir::State::status={os.devnull}", f"Dir::Cache={folder}")

        def apt(*arguments: str) -> str:
            command = ["apt-get", "-q", *(f"-o{setting}" for setting in settings), *arguments]
            return subprocess.check_output(command, cwd=folder, text=True)

        apt("update")
        plan = apt("install", "--simulate", "--no-install-recommends", *PACKAGES)
        needed = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
        apt("download", *(name for name in needed if name.endswith("-java") or name.startswith("junit")))
        for archive in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, prefix], check=True)
