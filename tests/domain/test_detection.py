import json
import os
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.domain.detection import LOCK_FILES, detect, files_to_read, is_manifest
from retinue.domain.setup import Found

VENV = "uv venv --seed --allow-existing"
PROJECT = '[build-system]\n[project]\nname = "a"\n'
POETRY = '[tool.poetry]\nname = "a"\n[tool.poetry.group.dev.dependencies]\npytest = "^8"\n'
NPM = "(npm install --no-save || npm install --no-save --legacy-peer-deps)"
EVEN_WITH_NO_TEST = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
BERRY = "yarn install --no-immutable"


def found(texts, paths=""):
    """As the caller does it: only the files asked for are read."""
    tracked = [*texts, *paths.split()]
    return detect(tracked, {path: texts.get(path, "") for path in files_to_read(tracked)})


def get(tool, *versions):
    installed = f"""grep -qs '"version": "{versions[0]}[."]' ~/.local/lib/node_modules/{tool}/package.json"""
    return f"({installed}{''.join(f' || npm install -g {tool}@{version}' for version in versions)})"


def package(test="jest", **fields):
    return {"package.json": json.dumps({"scripts": {"test": test}, **fields})}


@pytest.mark.parametrize(
    ("texts", "arguments"),
    [
        ({"pyproject.toml": PROJECT}, "-e . pytest"),
        ({"pyproject.toml": "\ufeff" + PROJECT + "optional-dependencies = {dev=[], test=[]}"}, "-e '.[test]' pytest"),
        ({"pyproject.toml": PROJECT + "[dependency-groups]\ndocs=[]\ndev=[]"}, "-e . --group dev pytest"),
        ({"pyproject.toml": '[project]\nname = "app"'}, "-r pyproject.toml pytest"),
        ({"pyproject.toml": PROJECT + "[tool.hatch.envs.test]\ndependencies=['a']"}, "-e . a pytest"),
        ({"pyproject.toml": PROJECT + "[tool.pdm.dev-dependencies]\ntest=['pytest>=8']"}, "-e . 'pytest>=8'"),
        ({"setup.cfg": "[metadata]\nname=a\n[options.extras_require]\ntesting=b"}, "-e '.[testing]' pytest"),
        ({"setup.py": "setup(extras_require={'tests': []}, cmdclass={'test': T})"}, "-e '.[tests]' pytest"),
        ({"setup.py": "needed = ['a']\nsetup(tests_require=needed)"}, "-e . a pytest"),
        ({"setup.py": "", "tox.ini": "[testenv]\ndeps=\n a>1 # why\n py27: b\n {[x]deps}"}, "-e . 'a>1' pytest"),
        ({"setup.py": "", "tox.ini": "[testenv]\ndeps=-r{toxinidir}/t.txt", "t.txt": ""}, "-e . -r t.txt pytest"),
        ({"setup.py": "", "tests/requirements.txt": ""}, "-e . -r tests/requirements.txt pytest"),
        ({"requirements.txt": "", "requirements-docs.txt": ""}, "-r requirements.txt pytest"),
        (
            dict.fromkeys(["requirements/base.txt", "requirements/test.in", "requirements/test.txt"], ""),
            "-r requirements/base.txt -r requirements/test.txt pytest",
        ),
    ],
)
def test_a_python_project_without_a_lock_gets_what_its_tests_need(texts, arguments):
    assert found(texts).prepare == f"{VENV} && uv pip install {arguments}"


@pytest.mark.parametrize(
    ("pyproject", "paths", "install"),
    [
        (PROJECT + "[dependency-groups]\ndev=['pytest']", "uv.lock", "uv sync"),
        (PROJECT + "[dependency-groups]\ntests=['pytest']", "uv.lock", "uv sync --group tests"),
        (PROJECT + "optional-dependencies.test=['pytest']", "uv.lock", "uv sync --extra test"),
        (PROJECT + "[tool.uv.workspace]", "uv.lock", "uv sync --all-packages && uv pip install pytest"),
        (POETRY, "poetry.lock", "uv tool install poetry && (poetry install || (poetry lock && poetry install))"),
        (
            POETRY.replace("dev", "test") + "[tool.poetry.group.test]\noptional=true",
            "",
            "uv tool install poetry && poetry install --with test && rm poetry.lock",
        ),
        ("", "Pipfile Pipfile.lock", "uv tool install pipenv && pipenv sync --dev && uv pip install pytest"),
    ],
)
def test_a_python_project_is_installed_by_its_own_tool(pyproject, paths, install):
    assert found({"pyproject.toml": pyproject}, paths).prepare == f"{VENV} && {install}"


def test_a_pinned_python_that_is_missing_is_not_fatal():
    prepare = found({"pyproject.toml": PROJECT}, "uv.lock .python-version").prepare

    assert prepare.startswith(f"({VENV} || {VENV} --no-config) && uv sync -p .venv ")


@pytest.mark.parametrize(
    ("texts", "paths", "verify"),
    [
        ({"setup.py": ""}, "tests/test_a.py", "pytest -q"),
        ({"setup.py": ""}, "a/tests.py", "pytest -q -o python_files=tests.py"),
        ({"setup.py": ""}, "runtests.py tests/test_a.py", "python runtests.py"),
        ({"setup.py": "", "tox.ini": "-m unittest"}, "tests/__init__.py tests/test_a.py", "python -m unittest"),
        ({"setup.py": "", "tox.ini": "-m unittest"}, "tests/test_a.py", "pytest -q"),
        ({"setup.py": "", "tox.ini": "-m unittest"}, "a_tests.py", "python -m unittest discover -p '*_tests.py'"),
        ({"setup.py": "", ".gitmodules": '[submodule "a"]\n\tpath = b c'}, "test_a.py", "pytest -q '--ignore=b c'"),
        ({"setup.py": "", ".gitmodules": "path = tests"}, "pytest.ini", "pytest -q"),
        ({"setup.py": "", ".gitmodules": "path = b", "tox.ini": "testpaths = . b"}, "test_a.py", "pytest -q"),
        ({"setup.py": ""}, "a.py", None),
        ({"requirements.txt": ""}, "test_a.py", "python -m pytest -q"),
        ({"requirements.txt": ""}, "manage.py a/tests.py", "python manage.py test"),
        ({"requirements.txt": "pytest-django"}, "manage.py a/test_a.py", "python -m pytest -q"),
        (package(), "", "npm test"),
        (package('echo "Error: no test specified" && exit 1'), "", None),
        (package("echo start && jest"), "yarn.lock", "yarn test"),
        (package("jest --watchAll"), "", "npm test -- --watchAll=false"),
        (package("jest --watchAll=false"), "", "npm test"),
        (package("ng test"), "pnpm-lock.yaml", "pnpm test --watch=false"),
        (package("nodemon t.js"), "", None),
        (package(scripts={"test": "mocha -w", "test:ci": "mocha"}), "", "npm run test:ci"),
        (package("", workspaces=["a"]), "a/b.test.ts", "npm test --workspaces --if-present"),
        (package("", workspaces=["a"]), "a/b.ts", None),
        (package(""), "pnpm-workspace.yaml a/test/b.js", "pnpm -r test"),
        ({}, "go.mod", "go test ./..."),
        ({"Cargo.toml": "[package]"}, "", "cargo test"),
        ({"Cargo.toml": "[workspace]"}, "", "cargo test --workspace"),
        ({}, "pom.xml", "mvn -B test"),
        ({}, "Gemfile spec/a_spec.rb", "bundle exec rspec"),
        ({}, "Gemfile test/a_test.rb", "bundle exec rake test"),
    ],
)
def test_the_tests_are_run_as_the_project_runs_them(texts, paths, verify):
    assert found(texts, paths).verify == verify


@pytest.mark.parametrize(
    ("texts", "paths", "prepare"),
    [
        (package(), "package-lock.json", NPM),
        (package(packageManager="npm@10.0.0"), "yarn.lock", NPM),
        (package(), "pnpm-lock.yaml", f"{get('pnpm', '10')} && pnpm install --no-frozen-lockfile"),
        (package(packageManager="pnpm@9.1.0+sha1.0"), "", f"{get('pnpm', '9.1.0')} && pnpm install --no-lockfile"),
        (package(), "yarn.lock", f"{get('yarn', '1')} && yarn install --pure-lockfile"),
        (package(packageManager="yarn@4.1.0"), "yarn.lock", f"{get('@yarnpkg/cli-dist', '4.1.0', '4')} && {BERRY}"),
        (package() | {".yarnrc.yml": "yarnPath: y.cjs"}, "yarn.lock", f"{get('yarn', '1')} && {BERRY}"),
        ({}, "go.mod", "go mod download && (go test -exec true ./... || true)"),
        ({}, "Cargo.toml", "cargo fetch && (cargo test --no-run || true)"),
        ({}, "pom.xml", f"mvn -B -q test '-Dtest=*#noSuchTest' {EVEN_WITH_NO_TEST} --fail-never"),
    ],
)
def test_other_projects_are_installed_by_their_own_tools(texts, paths, prepare):
    assert found(texts, paths).prepare == prepare


@pytest.mark.parametrize(
    ("wanted", "there", "installs"),
    [("9", "9.1.0", False), ("9.1.0", "9.1.0", False), ("9.1.1", "9.1.10", True), ("1", "10.0.0", True)],
)
def test_a_package_manager_is_installed_only_if_that_version_is_missing(tmp_path, wanted, there, installs):
    (folder := tmp_path / ".local/lib/node_modules/pnpm").mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"version": there}, indent=2))
    script = f"npm() {{ echo installed; }}; pnpm() {{ :; }}; {found(package(packageManager=f'pnpm@{wanted}')).prepare}"

    said = subprocess.check_output(["bash", "-c", script], env={"HOME": str(tmp_path), "PATH": os.defpath})

    assert bool(said) == installs


@pytest.mark.parametrize(
    ("texts", "paths", "sources"),
    [
        (package("eslint ."), "setup.py a.py eslint.config.js static/a.js static/b.js", ("setup.py",)),
        (package() | {"pyproject.toml": "[tool.ruff]"}, "a.py b.py a.js", ("package.json",)),
        (package(), "requirements.txt a.py a.ts b.ts", ("package.json",)),
        (package(), "go.mod a.go b.go a.ts", ("go.mod", "package.json")),
        ({"Cargo.toml": "[dependencies]\npyo3='1'", "pyproject.toml": PROJECT}, "a.rs", ("pyproject.toml",)),
    ],
)
def test_the_ecosystems_that_hold_the_code_decide(texts, paths, sources):
    assert found(texts, paths).sources == sources


def test_a_repository_of_pages_is_checked_by_whichever_tooling_has_a_test():
    pages = " ".join(f"pages/{number}.md" for number in range(100))
    result = found(package("bash scripts/test.sh"), f"requirements.txt scripts/a.py scripts/b.py {pages}")

    assert (result.verify, result.sources) == ("npm test", ("requirements.txt", "package.json"))


def test_a_repository_with_no_manifest_at_its_root_gives_nothing():
    assert found({}, "README.md test_a.py docs/requirements.txt examples/package.json") == Found()


def test_text_from_a_file_never_becomes_shell_syntax_or_an_option():
    tox = "[testenv]\nextras=$(a)\ndeps=\n b; os_name != 'nt'\n $(c)\n --index-url=d\n -r`e`.txt"
    prepare = found({"setup.py": "", "tox.ini": tox}, "`e`.txt").prepare

    assert prepare.endswith(shlex.join(["-e", ".", "-r", "`e`.txt", "b; os_name != 'nt'", "pytest"]))
    assert "$" not in found(package(packageManager="pnpm@9$(a)")).prepare


KEYS = "project optional-dependencies dependency-groups tool poetry group uv hatch envs test dev scripts workspace"
ODD = st.recursive(
    st.sampled_from(["1", "true", '""', '"pytest"', "[]", "[1, {}]"]),
    lambda inner: st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
)


def written(value, sign):
    if isinstance(value, str):
        return value
    return "{" + ", ".join(f'"{key}" {sign} {written(inner, sign)}' for key, inner in value.items()) + "}"


@given(ODD, st.sampled_from(KEYS.split()), st.sampled_from(["", "uv.lock", "poetry.lock"]))
def test_oddly_typed_manifests_never_raise(value, key, lock):
    toml = f"{key} = {written(value, '=')}"
    found({"pyproject.toml": toml, "Cargo.toml": toml, "package.json": written(value, ":")}, lock)


@pytest.mark.parametrize("text", ["[", "\0", "null", "[" * 5000, "extras_require tests_require (", "[a]\n=\n b"])
def test_malformed_manifests_never_raise(text):
    names = "pyproject.toml setup.py setup.cfg tox.ini tox.toml hatch.toml package.json Cargo.toml"

    assert found(dict.fromkeys(names.split(), text)).prepare


def test_few_files_are_read_and_no_lock_file():
    paths = [*LOCK_FILES, "package.json", "a/package.json", *(f"requirements/{n}.txt" for n in range(1000))]

    assert len(files_to_read(paths)) < 50
    assert not LOCK_FILES & set(files_to_read(paths))


def test_a_manifest_is_whatever_can_change_an_install():
    manifests = "a/package.json uv.lock requirements-dev.txt a/requirements/base.txt .npmrc .python-version a.gemspec"

    assert all(map(is_manifest, manifests.split()))
    assert not any(map(is_manifest, ["README.txt", "a.py", "package.json.md", "tests/test_requirements.py"]))
