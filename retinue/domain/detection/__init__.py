"""Find the commands that install a repository's dependencies and run its tests, from its own files and no model.

The commands run under bash in the checkout, with `.venv/bin`, `node_modules/.bin` and `~/.local/bin` on the PATH and
global installs going to the home.
`prepare` runs again on top of its own result, so it installs incrementally and survives a stale lock file.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from retinue.domain.detection import node, others, python, python_needs
from retinue.domain.detection.files import Files
from retinue.domain.setup import Found

__all__ = ["LOCK_FILES", "detect", "files_to_read", "is_manifest"]

LOCK_FILES = frozenset(
    {
        "Cargo.lock",
        "Gemfile.lock",
        "Pipfile.lock",
        "bun.lock",
        "bun.lockb",
        "composer.lock",
        "go.sum",
        "go.work.sum",
        "npm-shrinkwrap.json",
        "package-lock.json",
        "pdm.lock",
        "pnpm-lock.yaml",
        "poetry.lock",
        "pylock.toml",
        "uv.lock",
        "yarn.lock",
    }
)
MANIFEST = re.compile(
    r"""
      pyproject\.toml | setup\.(py|cfg) | tox\.(ini|toml) | (uv|poetry|hatch)\.toml | Pipfile
    | .*(requirements|constraints).*\.(txt|in|pip)
    | package\.json | pnpm-workspace\.yaml | \.pnpmfile\.[cm]js | \.npmrc | \.yarnrc(\.yml)? | \.nvmrc
    | go\.(mod|work) | Cargo\.toml | rust-toolchain(\.toml)? | pom\.xml | Gemfile | .*\.gemspec
    | \.(python|node|ruby)-version | \.tool-versions
    """,
    re.VERBOSE,
)

ECOSYSTEMS: dict[Callable[[Files], Found | None], tuple[str, ...]] = {
    python.find: ("py",),
    others.go: ("go",),
    others.rust: ("rs",),
    others.maven: ("java", "kt", "scala"),
    others.bundler: ("rb",),
    node.find: ("js", "jsx", "cjs", "mjs", "ts", "tsx", "vue", "svelte"),
}
"""Each ecosystem's detector, with the extensions of its source files."""
NOT_OWN_CODE = re.compile(
    r"(^|/)(_?static|assets|public|docs?|examples?|fixtures|resources|testdata|vendor|third_party|node_modules)/"
    r"|(^|/)\.|\.(config|min)\.[cm]?[jt]s$"
)
MINOR_SHARE = 0.25
"""An ecosystem with at most this share of the largest one's source files counts as tooling or bindings."""
CONTENT_SHARE = 0.05
"""A repository with a smaller share of code than this holds pages or data, so its tooling checks it."""


def is_manifest(path: str) -> bool:
    """Whether adding or changing this file can alter what an install does."""
    folder, _, name = path.rpartition("/")
    if folder.endswith("requirements") and name.endswith((".txt", ".in")):
        return True
    return name in LOCK_FILES or bool(MANIFEST.fullmatch(name))


def files_to_read(paths: Collection[str]) -> list[str]:
    """The few small files, of all the tracked ones, whose text `detect` needs."""
    files = Files(paths, {})
    return [*files.present(*python.READ, *node.READ, *others.READ), *python_needs.requirements_files(files)]


def detect(paths: Collection[str], texts: Mapping[str, str]) -> Found:
    """The commands of the ecosystem with the most code, then of any other with tests and a fair share of it."""
    files = Files(paths, texts)
    endings = Counter(path.rpartition(".")[2] for path in files.paths if not NOT_OWN_CODE.search(path))
    sizes = {
        found: sum(endings[ending] for ending in own) for find, own in ECOSYSTEMS.items() if (found := find(files))
    }
    if not sizes:
        return Found()
    main, *rest = sorted(sizes, key=lambda found: (sizes[found], bool(found.verify)), reverse=True)
    is_content = not main.verify and sizes[main] < CONTENT_SHARE * len(files.paths)
    beside = [found for found in rest if is_content or sizes[found] > MINOR_SHARE * sizes[main]]
    chosen = [main, *(found for found in beside if found.verify)]
    return Found(
        prepare=" && ".join(found.prepare for found in chosen if found.prepare),
        verify=" && ".join(found.verify for found in chosen if found.verify) or None,
        sources=tuple(source for found in chosen for source in found.sources),
        only_warms=all(found.only_warms for found in chosen),
    )
