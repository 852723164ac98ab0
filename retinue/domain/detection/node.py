"""Node: npm, pnpm or Yarn, and the project's own test script."""

import re
import shlex

from retinue.domain.detection.files import Files, string, table
from retinue.domain.setup import Found

READ = ("package.json", ".yarnrc.yml")
MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    ".yarnrc.yml": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
TEST_SCRIPTS = ("test", "test:unit", "test-unit", "tests", "unit", "test:ci", "test:run")
NO_TEST = re.compile(r"""(echo\b[^&;|]*|exit \d|true|:)?(\s*(&&|;)\s*exit( \d)?)?""")
WATCHES = re.compile(
    r"--watch(All)?(=true)?(?!\S| false)|\bnodemon\b|\bvitest watch\b|\b(mocha|ava|vitest)\b[^&|;]* -w\b"
    r"|\bng test\b(?!.*watch)"
)
TEST_FILE = r".+(/(tests?|__tests__)/.+|\.(test|spec)|/test)\.[cm]?[jt]sx?"


def find(files: Files) -> Found | None:
    if not files.present("package.json"):
        return None
    package = files.json("package.json")
    marks = files.present(*MANAGERS)
    manager, version = _declared(package) or (MANAGERS[marks[0]] if marks else "npm", "")
    berry = manager == "yarn" and (version.partition(".")[0] != "1" if version else ".yarnrc.yml" in marks)
    sources = ("package.json", *(mark for mark in marks if MANAGERS[mark] == manager))
    if manager == "npm":
        # npm refuses a conflict among peer dependencies that its older releases, and Yarn and pnpm, accept.
        prepare = "(npm install --no-save || npm install --no-save --legacy-peer-deps)"
    elif manager == "pnpm":
        lock = "--no-frozen-lockfile" if "pnpm-lock.yaml" in marks else "--no-lockfile"
        prepare = f"{_get('pnpm', version or '10')} && pnpm install {lock}"
    elif not berry:
        prepare = f"{_get('yarn', version or '1')} && yarn install --pure-lockfile"
    else:
        prepare = f"{_get_berry(files, version or '4')} && yarn install --no-immutable"
    verify = _own_test(manager, package) or _workspace_tests(files, "berry" if berry else manager, package)
    return Found(prepare=prepare, verify=verify, sources=sources)


def _declared(package: dict[str, object]) -> tuple[str, str] | None:
    engine = table(package, "devEngines", "packageManager")
    said = string(package, "packageManager") or f"{string(engine, 'name')}@{string(engine, 'version')}"
    found = re.match(r"\^?(npm|pnpm|yarn)(?:@[\^~]?(\d+(?:\.\d+){0,2}(?:-[a-z0-9.]+)?))?", said)
    return (found[1], found[2] or "") if found else None


def _get(tool: str, version: str, *fallbacks: str) -> str:
    """The command that installs a package manager, if it is missing.

    It uses npm, since corepack is not in every Node and takes Yarn from a host that is no package index. It skips an
    installed one, since npm takes a second to install it again, and `prepare` may run for every check.
    """
    wanted = shlex.quote(f'"version": "{version}[."]')
    installed = f"grep -qs {wanted} ~/.local/lib/node_modules/{tool}/package.json"
    installs = (f"npm install -g {shlex.quote(f'{tool}@{each}')}" for each in dict.fromkeys([version, *fallbacks]))
    return f"({' || '.join([installed, *installs])})"


def _get_berry(files: Files, version: str) -> str:
    if re.search(r"^yarnPath:", files.text(".yarnrc.yml"), re.MULTILINE):
        # Any Yarn hands over to the release that a project keeps in its own tree.
        return _get("yarn", "1")
    # Some releases were never published to npm.
    return _get("@yarnpkg/cli-dist", version, version.partition(".")[0])


def _own_test(manager: str, package: dict[str, object]) -> str | None:
    """The command for the first test script that exits by itself, or else one whose watch mode can be turned off."""
    scripts = {name: string(package, "scripts", name).strip() for name in TEST_SCRIPTS}
    commands = {
        f"{manager} test" if name == "test" else f"{manager} run {name}": script
        for name, script in scripts.items()
        if not NO_TEST.fullmatch(script)
    }
    for command, script in commands.items():
        if not WATCHES.search(script):
            return command
    for command, script in commands.items():
        if re.fullmatch(r"(jest|ng test|vitest(?! watch))\b[^&|;]*", script):
            option = "--watchAll=false" if "--watchAll" in script else "--watch=false"
            return f"{command} -- {option}" if manager == "npm" else f"{command} {option}"
    return None


def _workspace_tests(files: Files, manager: str, package: dict[str, object]) -> str | None:
    """The command that tests every workspace, if there are test files.

    Without that condition it would pass where no workspace has a test script.
    """
    if not (package.get("workspaces") or files.present("pnpm-workspace.yaml")) or not files.matching(TEST_FILE):
        return None
    commands = {"pnpm": "pnpm -r test", "berry": "yarn workspaces foreach -A run test"}
    return commands.get(manager, "npm test --workspaces --if-present")
