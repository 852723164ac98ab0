"""`retinue setup`, and the apps that `retinue connect` creates."""

import base64
import gzip
import html
import json
import os
import pty
import re
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import yaml

from retinue.adapters.channels.slack.channel import MANIFEST, Slack
from retinue.adapters.config import template
from retinue.adapters.scripted_model import Refusal
from tests.installation import eventually, steps, write
from tests.standins.feishu import USER, FeishuStandIn
from tests.standins.github import GitHubStandIn

MODEL = ("--provider", "openai", "--model", "openai-chat:scripted")


@pytest.fixture
def keyless(fresh):
    del fresh.environment["OPENAI_API_KEY"], fresh.environment["RETINUE_MODEL"]
    return fresh


def owners(retinue):
    return yaml.safe_load((retinue.home / "team.yml").read_text())["policy"]["owners"]


def contents(home):
    return {str(path.relative_to(home)): path.is_file() and path.read_bytes() for path in home.rglob("*")}


def test_setup_goes_from_an_empty_home_to_a_first_result_and_a_wrong_key_saves_nothing(
    keyless, model, repository, tmp_path
):
    (key := tmp_path / "key").write_text("wrong-key\n")
    model.script = steps(Refusal(401, "Incorrect API key"))
    refused = keyless.run("setup", *MODEL, "--key-file", key)
    assert (refused.returncode, "Run `retinue setup` again" in refused.stderr) == (1, True)
    assert contents(keyless.home) == {}

    key.write_bytes(b"\xef\xbb\xbfright-key\r\n")
    fix = steps(write("calc.py", "def add(a, b):\n    return a + b\n"), "Fixed.")
    model.script = lambda prompt: fix(prompt) if "fix the test" in str(prompt.body) else "OK"
    with FeishuStandIn() as feishu:
        chat = ("--chat", "feishu", "--base-url", feishu.url, "--create")
        work = ("--repo", repository, "--verify", "pytest -q", "--request", "fix the test")
        done = keyless.run("setup", *MODEL, "--key-file", key, *chat, *work)
    assert (done.returncode, "Set-up is finished" in done.stdout) == (0, True), done.stderr
    assert [ticket["outcome"] for ticket in keyless.json("tickets")] == ["changed"]
    assert (model.prompts[-1].key, owners(keyless)) == ("right-key", [f"feishu:{USER}"])
    assert ["You are now an owner" in sent.text for sent in feishu.sent] == [True]
    assert not any(secret in done.stdout + done.stderr for secret in ("right-key", feishu.app_secret))

    [packed] = parse_qs(urlsplit(re.search(r"http\S+addons=\S+", done.stdout)[0]).query)["addons"]
    asked = json.loads(gzip.decompress(base64.urlsafe_b64decode(packed + "==")))
    assert {"im:message", "im:message.group_msg", "im:resource"} <= set(asked["scopes"]["tenant"])
    assert asked["callbacks"] == {"items": ["card.action.trigger"]}


def stopped_at(retinue, question, *flags, meanwhile, ending=signal.SIGINT):
    """Run `setup` in a terminal, and end it at a question. Returns its last words."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*retinue.program, "setup", *flags], env=retinue.environment, **streams) as setup:
        try:
            said = b""
            while question not in said:
                said += setup.stdout.read1() or pytest.fail(f"It ended without asking: {setup.stderr.read()}")
            meanwhile()
        finally:
            setup.send_signal(ending)
            said = setup.communicate()[1]
    for end in ours, theirs:
        os.close(end)
    assert setup.returncode == 130
    return said.decode()


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.long)])
def test_stopping_at_a_question_leaves_only_what_the_person_put_in_the_home_meanwhile(keyless, ending):
    edit = partial((keyless.home / "presets/coder.yml").write_text, "mine")
    assert "`retinue setup` again" in stopped_at(keyless, b"Whose key", meanwhile=edit, ending=ending)
    assert contents(keyless.home) == {"presets": False, "presets/coder.yml": b"mine"}


def test_stopping_keeps_a_memory_that_was_added_meanwhile(keyless):
    said = stopped_at(keyless, b"Whose key", meanwhile=lambda: keyless.run("memory", "add", "We ship on Fridays"))
    assert ("We ship on Fridays" in keyless.run("memory", "list").stdout, "as it was" in said) == (True, False)


def test_stopping_keeps_a_database_that_another_process_has_open(keyless):
    with ExitStack() as stack:

        def hold():
            database = stack.enter_context(closing(sqlite3.connect(keyless.home / "retinue.db")))
            database.execute("select * from teams").fetchall()

        stopped_at(keyless, b"Whose key", meanwhile=hold)
        assert (keyless.home / "retinue.db").exists()


def test_stopping_takes_back_no_edit_but_its_own(fresh, repository):
    fresh.run("repo", "add", repository, "--verify", "true")

    def edit():
        (fresh.home / "team.yml").write_text("# Mine\n" + (fresh.home / "team.yml").read_text())
        fresh.run("apply")

    stopped_at(fresh, b"Which platform", "--repo", repository, meanwhile=edit)
    assert (fresh.home / "team.yml").read_text().startswith("# Mine")


def test_a_typo_is_asked_for_again(fresh):
    ours, theirs = pty.openpty()
    os.write(ours, b"~nobody-at-all/app\nnone\ntelgram\nnone\nnone\n")
    command = [*fresh.program, "setup"]
    done = subprocess.run(command, env=fresh.environment, stdin=theirs, capture_output=True, text=True, check=True)
    for end in ours, theirs:
        os.close(end)
    assert ("app is not a folder" in done.stderr, "no platform telgram" in done.stderr) == (True, True)


def test_with_no_terminal_and_no_answers_no_home_is_made(fresh, tmp_path):
    fresh.environment["RETINUE_HOME"] = str(tmp_path / "data/retinue")
    assert "`retinue setup --help`" in fresh.run("setup").stdout
    assert not (tmp_path / "data").exists()


def test_a_repository_whose_tests_cannot_run_does_not_end_it(fresh, repository):
    done = fresh.run("setup", "--repo", repository, "--verify", "no-such-program", "--request", "no")
    assert (done.returncode, "its tests did not run" in done.stderr) == (0, True), done.stderr
    assert "For later: retinue ask" in done.stdout


@pytest.mark.parametrize("command", ["connect", "setup"])
def test_an_expired_qr_code_leaves_the_home_as_it_was(keyless, repository, tmp_path, command):
    (key := tmp_path / "key").write_text("right-key\n")
    (keyless.home / "team.yml").write_text("# Mine\n" + template("solo"))
    earlier = ("setup", *MODEL, "--key-file", key, "--repo", repository, "--verify", "true", "--chat")
    before = contents(keyless.home)
    with FeishuStandIn() as feishu:
        feishu.api.scan = {"error": "expired_token"}
        arguments = (*(earlier if command == "setup" else [command]), "feishu", "--base-url", feishu.url, "--create")
        assert "expired. Run this again" in keyless.run(*arguments).stderr
    assert contents(keyless.home) == before


def test_a_feishu_app_made_by_hand_connects_before_it_is_published_and_pairs_afterwards(fresh):
    with FeishuStandIn() as feishu:
        feishu.api.has_bot = False
        fresh.environment["FEISHU_APP_SECRET"] = feishu.app_secret
        arguments = ("connect", "feishu", "--base-url", feishu.url, "--set", f"appId={feishu.app_id}")
        with fresh.spawn(*arguments, stdout=subprocess.PIPE, text=True) as connect:
            said = ""
            while not (code := re.search(r"(?m)^ +(p-\w+)$", said)):
                said += connect.stdout.readline() or pytest.fail(said)
            eventually(lambda: feishu.events.connections)
            feishu.api.has_bot = True
            feishu.say(code[1])
            connect.stdout.read()
    assert ("The app has no bot" in said, owners(fresh)) == (True, [f"feishu:{USER}"])


def test_a_github_app_is_created_from_a_manifest_and_keeps_another_apps_key(fresh, tmp_path):
    (fresh.home / ".env").write_text("GITHUB_APP_PRIVATE_KEY=earlier\n")
    with GitHubStandIn(tmp_path / "github") as github, httpx.Client(trust_env=False) as browser:
        github.add_repository("someone/app")
        arguments = ("connect", "github", "--base-url", github.url, "--create", "--set", "repositories=someone/app")
        with fresh.spawn(*arguments, stdout=subprocess.PIPE, text=True) as connect:
            link = next(line for line in connect.stdout if line.startswith("http")).strip()
            action, manifest = map(html.unescape, re.findall('(?:action|value)="(.*?)"', browser.get(link).text))
            manifest = json.loads(manifest)
            assert browser.get(httpx.URL(link).join("/created?code=theirs")).status_code == 404
            onward = browser.get(manifest["redirect_url"], params={"code": "once"}).headers["location"]
            said = connect.stdout.read()
    assert (action.startswith(f"{github.url}/settings/apps/new"), onward.endswith("/installations/new")) == (True, True)
    assert (manifest["default_permissions"]["pull_requests"], manifest["public"]) == ("write", False)
    assert ("Connected to" in said, "Fix these" in said, owners(fresh)) == (True, False, ["github:someone"])
    assert "GITHUB_APP_PRIVATE_KEY=earlier\n" in (fresh.home / ".env").read_text()


def test_slacks_link_holds_the_manifest():
    link = urlsplit(re.search(r"https://\S+", Slack.traits.guide)[0])
    assert json.loads(parse_qs(link.query)["manifest_json"][0]) == MANIFEST
