"""Find the commands that install a repository's dependencies and run its tests, from its own files and no model.

The commands run under bash in the checkout, with `.venv/bin`, `node_modules/.bin` and `~/.local/bin` on the PATH.
`prepare` runs again on top of its own result, so it installs incrementally and survives a stale lock file.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from retinue.domain.detection import node, others, python, python_needs
from retinue.domain.detection.files import Files, Found

__all__ = ["LOCK_FILES", "Found", "detect", "files_to_read", "is_manifest"]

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
"""Each with the endings of its source files."""
MINOR_SHARE = 0.25
"""An ecosystem with fewer source files than this, beside the largest, is tooling or bindings."""


def is_manifest(path: str) -> bool:
    """Whether adding or changing this file can alter what an install does."""
    name = path.rpartition("/")[2]
    return name in LOCK_FILES or bool(MANIFEST.fullmatch(name) or python_needs.REQUIREMENTS.fullmatch(path))


def files_to_read(paths: Collection[str]) -> list[str]:
    """The few small files, of all the tracked ones, whose text `detect` needs."""
    files = Files(paths, {})
    return [*files.present(*python.READ, *node.READ, *others.READ), *python_needs.requirements_files(files)]


def detect(paths: Collection[str], texts: Mapping[str, str]) -> Found:
    """The commands of the ecosystems at the root that have tests and a fair share of the code, largest first."""
    files = Files(paths, texts)
    endings = Counter(path.rpartition(".")[2] for path in files.paths)
    sizes = {
        found: sum(endings[ending] for ending in own) for find, own in ECOSYSTEMS.items() if (found := find(files))
    }
    ranked = sorted((found for found in sizes if found.verify), key=sizes.__getitem__, reverse=True)
    if not ranked:
        return max(sizes, key=sizes.__getitem__, default=Found())
    chosen = [ranked[0], *(found for found in ranked[1:] if sizes[found] > MINOR_SHARE * sizes[ranked[0]])]
    return Found(
        prepare=" && ".join(found.prepare for found in chosen if found.prepare) or None,
        verify=" && ".join(found.verify for found in chosen if found.verify),
        sources=tuple(source for found in chosen for source in found.sources),
    )
