"""The usual package indexes: wherever the package clients on this machine go when nobody has configured them."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from retinue.adapters.programs import cache_folder

Environment = Mapping[str, str]

DOMAIN = r"(?:[a-z0-9-]+\.)+[a-z]+"
HOST = re.compile(rf"(?:^|https://)({DOMAIN})(?=[/,|<]|$)", re.MULTILINE)
PATTERN = re.compile(rf"(\*\.)?{DOMAIN}")
TOOLCHAIN_HOMES = {"RUSTUP_HOME": ".rustup", "ASDF_DATA_DIR": ".asdf"}
"""Where version managers keep the real programs. Their shims look under the home, which is empty for our queries."""
NO_DOWNLOADS = {"npm_config_update_notifier": "false", "RUSTUP_AUTO_INSTALL": "0", "GOTOOLCHAIN": "local"}


@cache
def package_indexes(search_path: str) -> tuple[str, ...]:
    """The fnmatch patterns of the hosts that Python's installers and the clients on this PATH need.

    Asking takes a second, so each answer is kept on disk until its client changes. A silent one is asked again.
    """
    search_path = os.pathsep.join(entry for entry in search_path.split(os.pathsep) if Path(entry).is_absolute())
    stamps = dict(_stamps(search_path))
    known = _remembered()
    if missing := [client for client, stamp in stamps.items() if stamp not in known]:
        answers = _query(missing, search_path)
        known |= {stamps[client]: hosts for client, hosts in zip(missing, answers, strict=True) if hosts}
        if any(answers):
            _remember({stamp: known[stamp] for stamp in stamps.values() if stamp in known})
    return tuple(dict.fromkeys(host for stamp in stamps.values() for host in known.get(stamp, ())))


def _pip(_: Environment) -> list[str]:
    """The index and its download host. No command prints the second, so both are read from pip's files."""
    pip = find_spec("pip")
    sources = Path(pip.origin).parent.glob("*/models/index.py") if pip and pip.origin else ()
    pattern = rf'^PyPI = \w+\(\s*"https://({DOMAIN})/",\s*\w+="({DOMAIN})"'
    return [host for file in sources for hosts in re.findall(pattern, file.read_text(), re.MULTILINE) for host in hosts]


def _npm(environment: Environment) -> list[str]:
    """npm's own registry, and Yarn's, which Yarn's lock files name and npm knows because it can read them."""
    hosts = HOST.findall(_run(environment, "npm", "config", "get", "registry"))
    for folder in re.findall(r"^npm@\S+ (/.+)$", _run(environment, "npm", "--help"), re.MULTILINE):
        # Linux distributions put npm's libraries beside it.
        for libraries in (Path(folder, "node_modules"), Path(folder).parent):
            source = _read(libraries / "@npmcli/arborist/lib/shrinkwrap.js").decode(errors="replace")
            hosts += re.findall(rf"yarnRegRe = /\^https\?://({DOMAIN})/", source.replace("\\", ""))
    return hosts


def _go(environment: Environment) -> list[str]:
    return HOST.findall(_run(environment, "go", "env", "GOPROXY", "GOSUMDB"))


def _cargo(environment: Environment) -> list[str]:
    """Cargo's hosts, read from the program because no command prints them.

    Downloads come from a host beside the index.
    """
    toolchain = _run(environment, "rustc", "--print", "sysroot").strip()
    for folder in filter(None, (toolchain and f"{toolchain}/bin", environment["PATH"])):
        program = shutil.which("cargo", path=folder)
        if program and (index := re.search(rf"sparse\+https://[a-z]+\.({DOMAIN})/".encode(), _read(Path(program)))):
            return [f"*.{index[1].decode()}"]
    return []


def _maven(environment: Environment) -> list[str]:
    """Maven's hosts. Maven 3 names them in the POM that all others inherit, and Maven 4 in its installed settings."""
    home = re.search(r"^Maven home: (.+)$", _run(environment, "mvn", "--batch-mode", "--version"), re.MULTILINE)
    if not home:
        return []
    xml = _read(Path(home[1], "conf/settings.xml"))
    for library in Path(home[1]).glob("lib/maven-model-builder*.jar"):
        with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(library) as jar:
            xml += jar.read("org/apache/maven/model/pom-4.0.0.xml")
    settings = re.sub(r"<!--.*?-->", "", xml.decode(errors="replace"), flags=re.DOTALL)
    # A company's mirror often has a port of its own, or no TLS.
    return re.findall(rf"<url>\s*https?://({DOMAIN})[:/<\s]", settings)


def _gem(environment: Environment) -> list[str]:
    """RubyGems' hosts and their subdomains, to which Bundler is sent on."""
    return [pattern for host in HOST.findall(_run(environment, "gem", "sources")) for pattern in (host, f"*.{host}")]


CLIENTS: dict[str, Callable[[Environment], list[str]]] = {
    "pip": _pip,
    "npm": _npm,
    "go": _go,
    "cargo": _cargo,
    "mvn": _maven,
    "gem": _gem,
}


def _query(clients: list[str], search_path: str) -> list[list[str]]:
    carried = {name: os.environ.get(name) or str(Path.home() / usual) for name, usual in TOOLCHAIN_HOMES.items()}
    if java := os.environ.get("JAVA_HOME"):
        carried["JAVA_HOME"] = java
    # An empty home, as a sandbox has, so that the answers are the ones it will get.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, ThreadPoolExecutor() as pool:
        environment = {**carried, **NO_DOWNLOADS, "PATH": search_path, "HOME": home}
        return list(pool.map(lambda client: _answer(client, environment), clients))


def _answer(client: str, environment: Environment) -> list[str]:
    try:
        return CLIENTS[client](environment)
    except subprocess.TimeoutExpired:
        return []


def _run(environment: Environment, *command: str) -> str:
    try:
        asked = subprocess.run(
            command, env=environment, cwd=environment["HOME"], input=b"", capture_output=True, timeout=20
        )
    except OSError:
        return ""
    return asked.stdout.decode(errors="replace")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _stamps(search_path: str) -> Iterator[tuple[str, str]]:
    """Each installed client, with a text that changes when it does, or when this way of asking does."""
    pip = find_spec("pip")
    for client in CLIENTS:
        program = (pip and pip.origin) if client == "pip" else shutil.which(client, path=search_path)
        if program:
            with suppress(OSError):
                changed = [Path(path).stat().st_mtime_ns for path in (program, __file__)]
                yield client, f"{client} {Path(program).resolve()} {changed}"


def _remembered() -> dict[str, list[str]]:
    with suppress(ValueError, TypeError, AttributeError):
        kept = json.loads(_read(cache_folder() / "indexes.json"))
        return {stamp: hosts for stamp, hosts in kept.items() if hosts and all(map(PATTERN.fullmatch, hosts))}
    return {}


def _remember(answers: Mapping[str, list[str]]) -> None:
    """Cache the answers on disk. A reader that meets a half-written file cannot parse it, and queries again."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        (cache_folder() / "indexes.json").write_text(json.dumps(answers))
