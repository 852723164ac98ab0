"""Retinue finds how a repository is prepared and checked, and whatever a person wrote wins."""

import asyncio
import json
import os
import sys

import pytest

from retinue.adapters import programs
from retinue.adapters.scripted_model import Call
from tests.installation import (
    Installation,
    add_commit,
    agent,
    by_position,
    delegate,
    events,
    git,
    make_repository,
    shell,
    squad,
    steps,
    write,
)
from tests.servers import POSTGRES
from tests.standins.maven import MavenMirror

FIX = shell("sed -i 's/a - b/a + b/' $(git grep -l 'a - b')")
CALC = "def add(a, b):\n    return a - b\n"
PYTHON = {
    "src/calc/__init__.py": f"import six\n\n\n{CALC}",
    "tests/test_calc.py": "import mdurl\nfrom calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\ndependencies = ["six"]\n'
    '[project.optional-dependencies]\ntest = ["pytest", "mdurl"]\n'
    '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
}
NODE = {
    "package.json": json.dumps({"scripts": {"test": "node test.js"}, "dependencies": {"is-number": "7.0.0"}}),
    "calc.js": "require('is-number'); exports.add = (a, b) => a - b",
    "test.js": "require('assert').equal(require('./calc').add(2, 3), 5)",
}
GO = {
    "go.mod": "module calc\n\ngo 1.20\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    "calc_test.go": 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { if Add(2,3) != 5 {t.Fail()} }\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
    "tests/add.rs": "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5) }\n",
}
# The lock files are stale, as a whole one would record where each package was downloaded.
UV = PYTHON | {
    "pyproject.toml": PYTHON["pyproject.toml"].replace("project.optional-dependencies", "dependency-groups"),
    "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n',
}
POETRY = PYTHON | {
    "pyproject.toml": '[tool.poetry]\nname = "calc"\nversion = "1"\n'
    '[tool.poetry.dependencies]\npython = "^3.11"\nsix = "*"\n'
    '[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = "*", mdurl = "*"}\n'
    '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n',
}
PNPM = NODE | {"pnpm-lock.yaml": "lockfileVersion: '9.0'\n"}
YARN = NODE | {"yarn.lock": "# yarn lockfile v1\n"}
MAVEN = {
    ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
    "src/main/java/Calc.java": "class Calc { static int add(int a, int b) { return a - b; } }\n",
    "src/test/java/CalcTest.java": "public class CalcTest {\n"
    "  @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); }\n}\n",
}
POM = """<project>
  <modelVersion>4.0.0</modelVersion><groupId>calc</groupId><artifactId>calc</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies><dependency><groupId>junit</groupId>{junit}<scope>test</scope></dependency></dependencies>
  <build><plugins><plugin>{resources}</plugin><plugin>{compiler}</plugin><plugin>{surefire}</plugin></plugins></build>
</project>
"""
TOOLCHAINS = (
    programs.NODE,
    programs.Program("go", "go-nocgo", "1.26.3", oldest=(sys.maxsize, 0)),
    programs.Program("cargo", "rust", "1.95.0", oldest=(1, 70)),
    POSTGRES,
)
ORDINARY = {
    "pip": (PYTHON, "uv pip install", "pytest -q"),
    "uv": (UV, "uv sync", "pytest -q"),
    "poetry": (POETRY, "poetry install", "pytest -q"),
    "npm": (NODE, "npm install", "npm test"),
    "pnpm": (PNPM, "pnpm install", "pnpm test"),
    "yarn": (YARN, "yarn install", "yarn test"),
    "go": (GO, "go mod download", "go test"),
    "rust": (RUST, "cargo fetch", "cargo test"),
}


@pytest.fixture(scope="module")
def mirror():
    with MavenMirror() as mirror:
        yield mirror


@pytest.fixture(scope="module")
def equipped(tmp_path_factory, model, mirror):
    """A Retinue that began with an empty home, on a machine that has every toolchain."""
    folder = tmp_path_factory.mktemp("equipped")
    retinue = Installation(folder / "home", **model.environment)
    toolchains = [str(asyncio.run(programs._ensure(program, print)).parent) for program in TOOLCHAINS]
    path = os.pathsep.join([retinue.environment["PATH"], *toolchains])
    retinue.environment |= mirror.install_maven(folder / "maven", path)
    yield retinue.start()
    retinue.stop()


def with_test_script(folder, script, **scripts):
    """A Node project with no dependency."""
    return make_repository(
        folder, {"package.json": json.dumps({"scripts": {"test": script, **scripts}}), "calc.py": CALC}
    )


def fix_with_no_configuration(retinue, model, app, install, check):
    model.script = steps(FIX, "Fixed.")

    first = retinue.run("ask", "fix the failing test", "--repo", app, "--wait")

    assert first.returncode == 0, first.stderr
    assert install in first.stderr
    assert f"verify: {check}" in first.stderr
    assert "runs, but fails" in first.stderr


def fix_again_from_the_snapshot(retinue, app):
    second = retinue.ended(retinue.ask(repo=str(app)))

    assert (len(second["files"]), second["warnings"], second["checks"][0]["exitCode"]) == (1, [], 0)
    assert not events(second, "preparing") + events(second, "proved")
    [known] = [each for each in retinue.json("repo", "list") if each["url"] == str(app)]
    assert known["verify"] == second["checks"][0]["command"]
    return second


@pytest.mark.parametrize(
    ("files", "install", "check"),
    [
        pytest.param(*project, id=name, marks=[pytest.mark.long] * (name in ("go", "poetry", "pnpm", "yarn")))
        for name, project in ORDINARY.items()
    ],
)
def test_an_ordinary_project_needs_no_configuration(equipped, model, tmp_path, files, install, check):
    app = make_repository(tmp_path / "app", files)

    fix_with_no_configuration(equipped, model, app, install, check)
    fix_again_from_the_snapshot(equipped, app)


@pytest.mark.long
def test_a_maven_project_needs_no_configuration_and_downloads_only_once(equipped, mirror, model, tmp_path):
    artifacts = {name: f"maven-{name}-plugin" for name in ("resources", "compiler", "surefire")}
    pinned = {
        name: f"<artifactId>{artifact}</artifactId><version>{mirror.version(artifact)}</version>"
        for name, artifact in (artifacts | {"junit": "junit"}).items()
    }
    app = make_repository(tmp_path / "app", MAVEN | {"pom.xml": POM.format(**pinned)})

    fix_with_no_configuration(equipped, model, app, "mvn -B", "mvn -B test")
    assert any("/junit/" in address for address in mirror.fetched)
    mirror.fetched.clear()
    second = fix_again_from_the_snapshot(equipped, app)

    assert "Tests run: 1, Failures: 0" in second["checks"][0]["output"]
    assert mirror.fetched == []


def test_the_readmes_command_finds_the_dependencies_and_uses_only_the_given_check(retinue, model, tmp_path):
    app = make_repository(tmp_path / "app", PYTHON)
    model.script = steps(shell("pytest -q"), FIX, "Fixed.")

    ticket = retinue.json("ask", "fix the failing test", "--repo", app, "--verify", "pytest -q tests", "--wait")

    assert "1 failed" in model.prompts[1].said("tool")[0]
    assert [(check["command"], check["exitCode"]) for check in ticket["checks"]] == [("pytest -q tests", 0)]
    assert ticket["files"] == ["src/calc/__init__.py"]
    assert str(app) in [each["url"] for each in retinue.call("GET", "/repositories")]


def test_a_prepare_on_the_command_line_wins_over_the_repositorys(retinue, model, repository):
    retinue.configure(repositories={"app": {"url": str(repository), "prepare": "echo team > ~/by"}})
    model.script = steps(FIX, "Fixed.")
    ticket = retinue.json("ask", "Fix it", "--prepare", "echo request > ~/by", "--verify", "cat ~/by", "--wait")
    assert ticket["checks"][0]["output"] == "request\n"


def test_the_agent_and_the_check_each_get_a_database_of_their_own(equipped, model, repository):
    start = "initdb --no-sync -D /tmp/db && pg_ctl -D /tmp/db -l /tmp/db.log start && createdb shop"
    verify = "psql -c 'create table orders ()'"
    app = {"url": str(repository), "start": start, "env": {"PGDATABASE": "shop"}, "verify": verify}
    equipped.configure(repositories={"shop": app})
    model.script = steps([FIX, shell(verify)], "Fixed.")

    ticket = equipped.ended(equipped.ask())

    assert "CREATE TABLE" in model.prompts[-1].said("tool")[-1]
    assert (ticket["attempt"], ticket["checks"][0]["output"]) == (0, "CREATE TABLE\n")


def test_a_question_runs_no_prepare(retinue, model, repository):
    model.script = steps(Call("read_file", {"path": "calc.py"}), Call("grep", {"pattern": "add"}), "It subtracts.")
    ticket = retinue.ended(retinue.ask(repo=str(repository), prepare="exit 1"))
    assert "a - b" in model.prompts[-1].said("tool")[0]
    assert (ticket["branch"], events(ticket, "preparing")) == (None, [])


def test_a_team_prepares_once_and_checks_an_unchanged_commit_once(retinue, model, repository):
    app = {"url": str(repository), "prepare": "touch ~/ready", "verify": "test -e ~/ready && date +%N"}
    retinue.configure(**squad(agent("coder"), agent("reviewer", "reviewer")), entry="lead", repositories={"app": app})
    read = Call("read_file", {"path": "calc.py"})
    lead = steps(read, delegate("coder"), "Waiting.", delegate("reviewer"), "Waiting.", "Fixed and reviewed.")
    model.script = by_position(lead=lead, coder=steps(FIX, "Fixed."), reviewer=steps(read, "Pass."))

    ticket = retinue.ended(retinue.ask())

    assert len(events(ticket, "preparing")) == 1
    assert ticket["checks"] == retinue.show(ticket["children"][0]["id"])["checks"] != []


def test_an_agent_sees_a_failed_prepare_and_fixes_the_repository(retinue, model, repository):
    model.script = steps(shell("ls"), write("deps.lock", "fresh"), "Refreshed.")
    id = retinue.ask(repo=str(repository), prepare="cat deps.lock > ~/installed", verify="grep fresh ~/installed")

    ticket = retinue.ended(id)
    assert (ticket["attempt"], len(events(ticket, "prepare failed"))) == (0, 1)
    assert "deps.lock: No such file" in model.prompts[1].said("user")[-1]


def test_a_change_that_breaks_prepare_fails_the_attempt(retinue, model, repository):
    model.script = by_position(coder=steps(shell("rm calc.py"), "Tidied.", write("calc.py", ""), "Put back."))
    ticket = retinue.ended(retinue.ask(repo=str(repository), prepare="cat calc.py", verify="true"))
    assert "The change breaks the prepare command" in events(ticket, "attempt failed")[0]["note"]


def test_a_prepare_that_nothing_fixes_waits_on_the_owners(retinue, model, repository):
    model.script = steps(FIX, "Fixed.")
    id = retinue.ask(repo=str(repository), prepare="exit 7", verify="true")
    assert "exited with 7" in retinue.request(id, "blocked")["text"]
    assert "a + b" in retinue.run("diff", id).stdout


def propose(**commands):
    return Call("propose_setup", commands)


def test_a_proposal_is_proved_holds_for_its_ticket_and_is_offered_to_a_person(retinue, model, repository):
    good = propose(prepare="touch ~/ready", verify="test -e ~/ready && pytest -q")
    model.script = steps(propose(verify="no-such-runner"), propose(prepare="false"), good, FIX, "Fixed.")

    ticket = retinue.ended(retinue.ask(repo=str(repository)))

    assert [told.split(":")[0] for told in model.prompts[-1].said("tool")[:2]] == ["SETUP_FAILED"] * 2
    assert "1 passed" in ticket["checks"][0]["output"]
    assert "The agent chose this command itself" in ticket["warnings"][0]
    assert "--prepare 'touch ~/ready'" in retinue.run("repo", "show", repository).stdout
    model.script = steps([FIX, shell("ls ~")], "Fixed.")
    assert retinue.ended(retinue.ask(repo=str(repository)))["checks"] == []
    assert "ready" not in model.prompts[-1].said("tool")[-1]


def test_an_agent_cannot_replace_a_check_or_what_a_person_wrote(retinue, model, tmp_path):
    app = with_test_script(tmp_path / "app", "grep 'a + b' calc.py")
    proposals = [propose(prepare="true"), propose(verify="true")]
    model.script = by_position(coder=steps(proposals, write("README", ""), "Passing.", FIX, "Fixed."))

    ticket = retinue.ended(retinue.ask(repo=str(app), prepare="echo mine"))

    assert model.prompts[1].said("tool")[0].startswith("PERMISSION_DENIED")
    assert (ticket["attempt"], [check["command"] for check in ticket["checks"]]) == (1, ["npm test", "true"])


def test_a_found_check_that_cannot_run_is_said_to_be_missing(retinue, model, tmp_path):
    model.script = steps(FIX, "Fixed.")
    ticket = retinue.ended(retinue.ask(repo=str(with_test_script(tmp_path / "app", "no-such-runner"))))
    assert (ticket["checks"], ticket["attempt"]) == ([], 0)
    assert "cannot run here" in ticket["warnings"][0]


def test_a_found_check_that_failed_before_costs_two_attempts_and_then_a_person_decides(retinue, model, tmp_path):
    model.script = by_position(coder=steps(write("README", "A typo less."), "Fixed the typo."))
    id = retinue.ask(repo=str(with_test_script(tmp_path / "app", "grep -q absent calc.py")))

    request = retinue.request(id, "unproven")
    assert "fails just as it does without this work" in request["text"]
    retinue.answer(request, "verify: none")

    ticket = retinue.ended(id)
    assert (ticket["attempt"], ticket["checks"], ticket["files"]) == (2, [], ["README"])


def test_a_check_gets_its_named_secrets_and_nobody_sees_them(retinue, model, repository):
    verify = 'API_KEY=written-inline sh -c \'echo "$API_KEY $DEPLOY_TOKEN $MODE"; test "$DEPLOY_TOKEN"\''
    app = {"url": str(repository), "verify": verify, "env": {"MODE": 1}, "secrets": {"verify": ["DEPLOY_TOKEN"]}}
    retinue.configure(repositories={"app": app})
    model.script = steps([FIX, shell('echo "[$DEPLOY_TOKEN] $MODE"')], "Fixed.")

    ticket = retinue.ended(retinue.ask())

    assert model.prompts[-1].said("tool")[-1].startswith("[] 1")
    assert ticket["checks"][0]["output"] == "[API_KEY] [DEPLOY_TOKEN] 1\n"
    assert "written-inline" not in json.dumps([ticket, model.prompts[-1].body])


def test_files_are_protected_by_the_repository_and_by_the_request(retinue, model, repository):
    retinue.configure(repositories={"app": {"url": str(repository), "protect": "test_*.py"}})
    spoil = shell("echo >> test_calc.py; mkdir docs; touch docs/x")
    model.script = by_position(
        coder=steps([FIX, spoil], "Fixed.", shell("git checkout main test_calc.py; rm -r docs"), "Ok.")
    )

    ticket = retinue.json("ask", "Fix it", "--protect", "docs", "--protect", "other", "--wait")

    assert "docs/x, test_calc.py" in events(ticket, "attempt failed")[0]["note"]
    assert ticket["files"] == ["calc.py"]


def test_adding_a_repository_proves_it_and_keeps_the_rest_of_the_file(fresh, tmp_path):
    app = with_test_script(tmp_path / "app", "node -e 'console.log(`one failing`); process.exit(1)'")
    fresh.run("init")
    before = (fresh.home / "team.yml").read_text()
    for wrong in [tmp_path / "missing"], [app, "--base", "develop"]:
        assert fresh.run("repo", "add", *wrong).returncode == 1
    assert (fresh.home / "team.yml").read_text() == before

    added = fresh.run("repo", "add", "app", cwd=tmp_path)

    assert added.returncode == 0, added.stderr
    assert "Verify   npm test  (found in package.json)" in added.stdout
    assert "one failing" in added.stdout
    assert set(before.splitlines()) < set((fresh.home / "team.yml").read_text().splitlines())
    add_commit(app, {"README": ""})
    assert fresh.json("repo", "add", app, "--verify", "true")["proved"]["result"]["exitCode"] == 0
    shown = fresh.json("repo", "show", "app")
    assert (shown["verify"], shown["found"], shown["base"]) == ("true", ["prepare"], "main")
    assert "Did you mean 'app'?" in fresh.run("repo", "show", "apq").stderr


@pytest.fixture
def two(retinue, people, repository, tmp_path):
    site = make_repository(tmp_path / "site", {"index.html": ""})
    repositories = {"app": {"url": str(repository)}, "site": {"url": str(site)}}
    retinue.configure(policy=people.policy(), repositories=repositories)
    return repositories


@pytest.mark.parametrize("request_text", ["Fix the test", "Fix the test repo:ap"])
def test_with_two_repositories_it_asks_which(retinue, model, telegram, people, repository, two, request_text):
    model.script = steps(FIX, "Fixed.")
    telegram.say(request_text, user=people.requester)
    telegram.wait_for("Which repository", chat=people.requester)
    assert not model.prompts

    telegram.say("not site", user=people.requester)
    telegram.wait_for("no repository named not site", chat=people.requester)
    telegram.say("The App one, please", user=people.requester)

    telegram.wait_for("Done", chat=people.requester)
    assert "retinue/" in git(repository, "branch")


def test_a_lead_must_name_one_of_two_repositories(retinue, model, two):
    retinue.configure(**squad(agent("coder")), entry="lead", repositories=two)
    lead = steps(delegate("coder"), delegate("coder", repository="app"), "Waiting.", "Done.")
    model.script = by_position(lead=lead, coder=steps(FIX, "Fixed."))

    ticket = retinue.ended(retinue.ask())

    assert "Say which `repository`: app, site" in model.prompts[1].said("tool")[0]
    assert ticket["children"][0]["branch"]


def test_prose_is_not_taken_for_a_repositorys_name_and_none_asks_nothing(retinue, telegram, people, repository, two):
    assert retinue.json("ask", "What is 2 + 2?", "--repo", "none", "--wait")["state"] == "completed"
    retinue.configure(policy=people.policy(), repositories={"app": two["app"]})
    telegram.say("In this repo: what does add do?", user=people.requester)
    telegram.wait_for("Done", chat=people.requester)
