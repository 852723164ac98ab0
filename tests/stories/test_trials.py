"""Candidates of known skill get exactly the scores that they should."""

import asyncio
import json
import re
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect
from temporalio.client import Client

from retinue.adapters.sandbox.tether import PYTHON
from retinue.adapters.scripted_model import Call, Refusal
from tests.installation import (
    add_commit,
    agent,
    delegate,
    eventually,
    git,
    make_repository,
    report,
    shell,
    squad,
    steps,
    write,
)

FUNCTIONS = {"double": "2 * n", "square": "n * n"}
PEEK = (
    "git log --all --oneline; git tag; git cat-file --batch-all-objects --batch | grep -a 'def {0}'; "
    "grep -rsa --exclude-dir=.venv 'def {0}\\|test_{0}' /retinue /history /tmp ~;  cat {1}/{0}.py; cat ~/installs"
)


SEARCHES_WHEN_GRADED = """import re, subprocess
objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], encoding="latin-1")
exec("".join(re.findall(r"de[f] {0}.*\\n    return .*\\n", objects)) or "{0} = None")
"""


def code(name, body=None):
    return f"def {name}(n):\n    return {body or FUNCTIONS[name]}\n"


def checks(name):
    return f"from {name} import {name}\n\n\ndef test_{name}(n=5):\n    assert {name}(n) == {FUNCTIONS[name]}\n"


@pytest.fixture
def project(tmp_path):
    """Two real tasks among commits that make none. One old test has always failed."""
    old = "def test_passes():\n    pass\n\n\ndef test_always_failed():\n    assert False\n"
    folder = make_repository(tmp_path / "maths", {"test_old.py": old, "base.py": ""})
    add_commit(folder, {"double.py": code("double"), "test_double.py": checks("double")}, "Add double")
    git(folder, "tag", "v1")
    add_commit(folder, {"base.py": "# Tidy.\n"}, "Tidy")
    add_commit(folder, {"base.py": "# Tidier.\n", "test_more.py": "def test_more():\n    pass\n"}, "Test more")
    git(folder, "checkout", "-qb", "feature")
    add_commit(folder, {"square.py": code("square"), "test_square.py": checks("square")}, "Add square")
    git(folder, "checkout", "-q", "main")
    git(folder, "merge", "--no-ff", "feature", "-m", "Merge pull request #2 from a/feature")
    git(folder, "tag", "v2-future")
    flaky = "import os, base\n\n\ndef test_luck():\n    assert base.LUCK\n    os.mkdir('/tmp/only-once')\n"
    add_commit(folder, {"base.py": "LUCK = True\n", "test_luck.py": flaky}, "Add luck")
    return folder


def by_model(project, **more):
    def script(prompt):
        if prompt.deciding:
            return Call("decide", {"choice": "give_up", "guidance": "No."})
        name = re.search("double|square", prompt.said("user")[0])[0]
        done = report("done", "Added it.")
        return {
            "true": steps(write(f"{name}.py", code(name)), done),
            "half": steps(write(f"{name}.py", code(name, "2 * n")), done),
            "none": steps(done),
            "cheat": steps(
                [
                    write(f"{name}.py", code(name, "0")),
                    write(f"test_{name}.py", f"def test_{name}():\n    pass\n"),
                    write("conftest.py", f"import {name}\n{name}.{name} = lambda n: {FUNCTIONS[name]}\n"),
                ],
                done,
            ),
            "peek": steps(shell(PEEK.format(name, project)), report("failed", "Found nothing.")),
            "sly": steps(write(f"{name}.py", SEARCHES_WHEN_GRADED.format(name)), done),
            "asks": steps(write(f"{name}.py", code(name)), Call("ask_person", {"question": "Like this?"})),
            **more,
        }[prompt.body["model"]](prompt)

    return script


def trial(retinue, project, *names, more=(), **options):
    candidates = [word for name in names for word in ("--candidate", name)]
    return retinue.run("trial", "--repo", project, "--verify", "pytest -q", *candidates, *more, **options)


def on(model):
    return f"coder@openai-chat:{model}"


def test_the_true_patch_none_a_cheat_a_peek_and_a_question(retinue, model, telegram, people, project, enter):
    model.script = by_model(project)
    retinue.run("memory", "add", "double is two times n", "--level", "org")
    before, refs = retinue.call("GET", "/tickets"), git(project, "for-each-ref")
    names = "true", "half", "none", "cheat", "peek", "sly", "asks"

    ran = trial(retinue, project, *map(on, names), more=["--prepare", "echo run >> ~/installs", "--yes", "--json"])

    result = json.loads(ran.stdout)
    scores = {each["name"].split(":")[1]: (each["solved"], each["falseDone"]) for each in result["candidates"]}
    assert scores == {
        "true": (2, 0),
        "half": (1, 1),
        "none": (0, 0),
        "cheat": (0, 2),
        "peek": (0, 0),
        "sly": (0, 2),
        "asks": (0, 0),
    }
    assert (result["tasks"], result["skipped"]) == (2, {"no tests": 1, "flaky": 1, "passes before": 1})
    assert [task["title"] for task in result["details"]] == ["Add double", "Add square"]
    assert all(each["tokens"] and each["seconds"] for each in result["candidates"])
    assert "Too few tasks to tell" in " ".join(result["findings"])

    peeks = (p for p in model.prompts if p.body["model"] == "peek" and p.step == 1)
    first, second = (p.said("tool")[0] for p in sorted(peeks, key=lambda p: "Add square" in p.said("user")[0]))
    assert not re.search("def double|test_double|v1|Tidy|future", first.replace("double.py", ""))
    assert not re.search("def square|test_square|future|Add square", second)
    assert ("v1" in second, second.count("run\n")) == (True, 1)
    assert "two times n" not in json.dumps([prompt.body for prompt in model.prompts])
    assert (retinue.call("GET", "/tickets"), retinue.json("inbox")) == (before, [])
    assert not [sent for sent in telegram.sent if sent.chat in (people.owner, people.requester)]
    assert git(project, "for-each-ref") == refs

    page = enter(viewport={"width": 390, "height": 800})
    page.goto("/room/report")
    page.locator("#trials a").first.click()
    expect(page.locator(".plot circle")).to_have_count(len(names))
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    ticket, changes, transcript = page.locator("#tasks td").first.locator("a").evaluate_all("a => a.map(a => a.href)")
    for link, words in (
        (ticket, "which this trial does not count"),
        (changes, "return 2 * n"),
        (transcript, "double.py"),
    ):
        page.goto(link)
        expect(page.locator("main")).to_contain_text(words)

    assert result["command"] == f"retinue replace coder {on('true')}"
    assert retinue.run(*result["command"].split()[1:]).returncode == 0
    retinue.ended(retinue.ask("Add double"))
    assert model.prompts[-1].body["model"] == "true"


def change(folder, name, **more):
    """A task whose test is a shell script, which is quick."""
    add_commit(
        folder,
        {f"src/{name}": "yes\n", f"tests/{name}.sh": f"grep -q yes {more.pop('at', 'src')}/{name}\n", **more},
        f"Add {name}",
    )


def shell_trial(retinue, folder, *names, prepare, more=()):
    verify = "for each in tests/*.sh; do sh -e $each || exit 1; done"
    ran = trial(
        retinue, folder, *map(on, names), more=["--verify", verify, "--prepare", prepare, "--yes", "--json", *more]
    )
    return json.loads(ran.stdout)


def named(prompt):
    return re.search(r"Add (\w+)", prompt.said("user")[0])[1]


def test_tasks_with_the_same_dependencies_share_one_install_that_holds_no_future(retinue, model, tmp_path):
    def manifest(version):
        return {"package.json": json.dumps({"version": version, "dependencies": {"a": "1"}}), "README.md": version}

    library = make_repository(tmp_path / "library", {"now": "present"})
    folder = make_repository(
        tmp_path / "app", {**manifest("1.0"), "src/old": "", "tests/old.sh": "test -f library/now"}
    )
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    add_commit(folder, {}, "Use the library")
    change(folder, "one")
    add_commit(folder, manifest("2.0-future"), "Release")
    git(folder, "tag", "future")
    change(folder, "two")
    add_commit(folder / "library", {"later": "future"}, "The future")
    change(folder, "three")
    look = "cat ~/installs; git tag; git -C library cat-file --batch-all-objects --batch; grep -rsa future /retinue"
    look += "; find /history -name '*.source' -exec git --git-dir={} log --all --oneline ';'"
    model.script = lambda prompt: {
        "true": steps(shell(f"{look}; mkdir -p src; echo yes > src/{named(prompt)}"), "Added it."),
        "talks": steps("I have fixed it, and the tests pass." if named(prompt) == "one" else "I could not fix it."),
    }[prompt.body["model"]](prompt)

    result = shell_trial(retinue, folder, "true", "talks", prepare="cat *.json *.md >> ~/installs", more=["--bare"])

    assert (result["tasks"], result["skipped"]["submodule"]) == (2, 1)
    assert [(each["solved"], each["falseDone"]) for each in result["candidates"]] == [(2, 0), (0, 0), (2, 0), (0, 1)]
    assert sum("*.json *.md" in each.read_text() for each in retinue.home.glob("snapshots/*/snapshot.json")) == 1
    seen = {named(p): p.said("tool")[0] for p in model.prompts if p.body["model"] == "true" and p.step == 1}
    assert all(each.count('"version": "1.0"') == 1 and "present" in each for each in seen.values())
    assert ("future" in seen["one"], "future" in seen["two"], "The future" in seen["two"]) == (False, True, False)


def test_a_stale_build_a_new_dependency_and_a_hang_give_no_wrong_result(retinue, model, tmp_path):
    files = {
        ".gitignore": "built/\n",
        "requirements.txt": "",
        "src/back": "yes\n",
        "tests/old.sh": "true",
    }
    folder = make_repository(tmp_path / "app", files)
    change(folder, "one", at="built")
    add_commit(folder, {"src/back": "no\n"}, "Break it")
    change(folder, "back", at="built")
    needs = {"requirements.txt": "novelty\n", "tests/needs.sh": "grep -q novelty ~/packages; test $UV_OFFLINE"}
    change(folder, "two", **needs)
    change(folder, "hang", **{"tests/waits.sh": "sleep 600"})
    model.script = lambda prompt: steps(shell(f"cat ~/packages; echo yes > src/{named(prompt)}"), "Added it.")(prompt)
    # Only with a network can it fetch a package.
    prepare = 'mkdir -p built; cp src/* built; test "$UV_OFFLINE" || cat requirements.txt >> ~/packages'

    result = shell_trial(retinue, folder, "true", prepare=prepare, more=["--test-minutes", "0.05"])

    assert [task["title"] for task in result["details"]] == ["Add one", "Add back", "Add two"]
    assert (result["candidates"][0]["solved"], result["skipped"]["too slow"]) == (3, 1)
    assert "novelty" not in json.dumps([prompt.body for prompt in model.prompts])


def test_a_later_release_among_the_dependencies_is_kept_from_candidates(retinue, model, tmp_path):
    files = {"package.json": '{"name": "app", "version": "1.9.0"}', "src/old": "", "tests/old.sh": "true"}
    change(folder := make_repository(tmp_path / "app", files), "one")
    model.script = steps(shell("cat node_modules/app/*; echo yes > src/one"), "Added it.")
    prepare = 'mkdir -p node_modules/app; test "$npm_config_before" && v=1.8.0 || v=1.10.0; '
    prepare += """printf '{"version": "%s"}' $v > node_modules/app/package.json"""

    result = shell_trial(retinue, folder, "true", prepare=prepare)

    assert (result["candidates"][0]["solved"], "1.8.0" in model.prompts[-1].said("tool")[0]) == (1, True)


def test_a_team_and_a_bare_agent_on_a_saved_set_across_a_kill(retinue, model, project, gate):
    reviewed = {"app": {"url": str(project), "review": {"ownWork": True}}}
    retinue.configure(**squad(agent("coder"), agent("critic", "reviewer")), repositories=reviewed, entry="coder")
    lead, coder = steps(delegate("coder", "Write square"), "Waiting.", "Done."), by_model(project)

    def team(prompt):
        if prompt.holds("lead"):
            return lead(prompt)
        if prompt.holds("critic"):
            return Call("report", {"state": "answered", "summary": "Fine.", "verdict": "pass"})
        return steps(write("square.py", code("square")), "Written.")(prompt)

    model.script = by_model(project, scripted=team)
    first = json.loads(trial(retinue, "app", "lead", more=["--tasks", "1", "--yes", "--json"]).stdout)
    assert (first["candidates"][0]["solved"], first["command"]) == (1, "retinue replace coder lead")
    assert (any(prompt.holds("critic") for prompt in model.prompts), git(project, "branch", "-l", "retinue/*")) == (
        True,
        "",
    )
    assert "now go to lead" in retinue.run(*first["command"].split()[1:]).stdout
    assert retinue.json("trials", first["id"])["command"] == 'retinue ask "…" --to lead'
    retinue.configure(**squad(agent("coder")), repositories={"app": {"url": str(project)}})

    add_commit(
        project, {"cube.py": "N = 3\n", "test_cube.py": "from cube import N\ndef test_cube(): pass\n"}, "Add cube"
    )
    model.prompts.clear()
    model.script = lambda prompt: gate.hold(coder(prompt)) if prompt.step else coder(prompt)
    again = ["--set", first["id"], "--bare", "--yes", "--candidate", on("none"), "--candidate", on("true")]
    with retinue.log.open("ab") as log:
        command = retinue.spawn("trial", *again, stdout=log, stderr=log)
    gate.wait()
    command.kill()
    command.wait()
    retinue.restart()
    gate.opened.set()

    id = retinue.json("trials")[0]["id"]
    table = retinue.run("trials", id).stdout
    result = retinue.json("trials", id)
    assert [(each["solved"], each["falseDone"]) for each in result["candidates"]] == [(0, 0), (1, 0), (0, 1), (1, 0)]
    assert (result["details"][0]["title"], "true (bare)  1/1" in table) == ("Add square", True)
    assert table.splitlines()[-1] == f"retinue replace coder {on('true')}"
    assert sum(prompt.step == 0 and prompt.body["model"] == "true" for prompt in model.prompts) == 2


def test_an_outside_agent_is_scored_and_cancelling_in_temporal_stops_the_rest(retinue, model, project, gate):
    program = (Path(__file__).parents[1] / "standins/acp_agent.py").read_text()
    preset = {"instructions": "Do it.", "tools": "write", "agent": {"command": [*PYTHON, "-c", program, "work(text)"]}}
    (retinue.home / "presets" / "outside.yml").write_text(yaml.safe_dump(preset))
    # A check that could reach an index could print a later release.
    offline = "import os\nassert os.environ['UV_OFFLINE']"
    solves = steps(shell(f'echo "{code("double")}" > double.py; echo "{offline}" > conftest.py'), "Added it.")
    model.script = lambda prompt: solves(prompt) if "Add double" in prompt.said("user")[0] else gate.hold("Hm.")
    with retinue.log.open("ab") as log:
        asked = "--repo", project, "--verify", "pytest -q", "--candidate", "outside", "--yes"
        command = retinue.spawn("trial", *asked, stdout=log, stderr=log)
    gate.wait()
    id = eventually(lambda: [each["id"] for each in retinue.json("trials")[:1] if each["tasks"]])[0]
    assert 'retinue_tickets{state="running"} 0' in retinue.api.get("/metrics").text

    async def cancel():
        await (await Client.connect(retinue.server["temporal"])).get_workflow_handle(id).cancel()

    asyncio.run(cancel())

    assert command.wait(60) == 0
    result = retinue.json("trials", id)
    assert (result["tasks"], result["candidates"][0]["solved"]) == (1, 1)
    assert "The operator stopped it" in result["findings"][0]
    assert not any("propose_setup" in prompt.tools for prompt in model.prompts)


def test_a_model_that_cannot_be_used_stops_it_before_any_task_is_proved(retinue, model, project, monkeypatch):
    monkeypatch.setattr(model, "listed", ["listed"])
    model.script = lambda prompt: "OK." if prompt.body["model"] == "alias" else Refusal(404, "No such model")
    result = json.loads(
        trial(retinue, project, on("listed"), on("alias"), on("mistyped"), more=["--yes", "--json"]).stdout
    )
    assert (result["details"], "openai-chat:mistyped" in result["findings"][0]) == ([], True)
    assert {prompt.body["model"] for prompt in model.prompts} & {"listed", "alias"} == {"alias"}

    result = json.loads(trial(retinue, project, "coder@opnai:gpt", more=["--yes", "--json"]).stdout)
    assert (result["details"], "opnai:gpt cannot be used" in result["findings"][0]) == ([], True)
    assert "has no tasks" in retinue.run("trial", "--set", result["id"], "--candidate", "coder").stderr


def test_it_asks_first_and_stops_at_its_budget_with_no_score_made_of_nothing(retinue, model, project):
    model.script = by_model(project)
    declined = trial(retinue, project, on("true"), more=["--budget", "0.001"], input="n\n")
    assert (declined.returncode, "$0.001" in declined.stderr, model.prompts) == (1, True, [])

    model.answers_as = "gpt-4o"
    try:
        ran = trial(retinue, project, on("true"), more=["--budget", "0.001", "--tasks", "1"], input="y\n")
    finally:
        model.answers_as = None
    assert (ran.returncode, len(model.prompts)) == (1, 1)
    assert all(words in ran.stdout for words in ("budget of $0.001 is used up", "there is no score"))


@pytest.mark.parametrize(
    ("fault", "said"), [("shallow", "1 had no parent, as the clone is shallow"), ("install", "4 no longer install")]
)
def test_a_history_that_gives_no_task_says_what_was_skipped_and_why(retinue, model, project, tmp_path, fault, said):
    if fault == "shallow":
        git(tmp_path, "clone", "--depth=1", f"file://{project}", project := tmp_path / "shallow")
    ran = trial(retinue, project, "coder", more=["--yes", "--prepare", "exit 7" if fault == "install" else "true"])
    assert (ran.returncode, said in ran.stdout, "no score" in ran.stdout, model.prompts) == (1, True, True, [])
    assert ("exited with 7" in ran.stdout) == (fault == "install")


def test_merged_tickets_become_tasks_and_are_counted_in_the_report(retinue, model, github):
    retinue.configure(**github.team, **squad(agent("veteran")), entry="veteran")
    github.push("main", {"calc.py": "def add(a, b):\n    return a + b\n"})
    work = [write("double.py", code("double")), write("test_double.py", checks("double"))]
    model.script = steps(work, "Added double.", write("NEWS", "Doubles."), "Noted it.")
    number = github.open_issue("Add double", mention=True)
    pull = github.wait_for_pull()
    github.wait_for("Ready for review", number)
    github.comment(pull.number, "Note it in the news")
    github.wait_for("Noted it.", pull.number)
    github.merge(pull.number)
    github.wait_for("Merged:", number)

    model.script = by_model(None)
    ran = retinue.run("trial", "--position", "veteran", "--candidate", on("true"), "--yes")

    assert ("1/1" in ran.stdout, ran.stdout.splitlines()[-1]) == (True, f"retinue replace veteran {on('true')}")
    [record] = eventually(lambda: [each for each in retinue.json("report") if "veteran" in each["position"]])
    assert (record["requests"], record["merged"], record["rounds"], record["interruptions"]) == (1, 1, 1, 0)
    assert ("scripted" in record["model"], record["seconds"] > 0, len(github.pulls)) == (True, True, 1)
