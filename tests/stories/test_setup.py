"""`retinue setup`, and the apps that `retinue connect` creates."""

import base64
import gzip
import html
import json
import os
import pty
import re
import subprocess
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import yaml

from retinue.adapters.channels.slack.channel import MANIFEST, Slack
from retinue.adapters.scripted_model import Refusal
from tests.installation import steps, write
from tests.standins.feishu import USER, FeishuStandIn
from tests.standins.github import GitHubStandIn

MODEL = ("--provider", "openai", "--model", "openai-chat:scripted")


@pytest.fixture
def keyless(fresh):
    del fresh.environment["OPENAI_API_KEY"], fresh.environment["RETINUE_MODEL"]
    return fresh


def owners(retinue):
    return yaml.safe_load((retinue.home / "team.yml").read_text())["policy"]["owners"]


def test_setup_goes_from_an_empty_home_to_a_first_result_and_a_wrong_key_saves_nothing(
    keyless, model, repository, tmp_path
):
    (key := tmp_path / "key").write_text("wrong-key\n")
    model.script = steps(Refusal(401, "Incorrect API key"))
    refused = keyless.run("setup", *MODEL, "--key-file", key)
    assert (refused.returncode, "Run `retinue setup` again" in refused.stderr) == (1, True)
    assert not (keyless.home / ".env").exists()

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
    assert not any(secret in done.stdout + done.stderr for secret in ("right-key", feishu.app_secret))

    [packed] = parse_qs(urlsplit(re.search(r"http\S+addons=\S+", done.stdout)[0]).query)["addons"]
    asked = json.loads(gzip.decompress(base64.urlsafe_b64decode(packed + "==")))
    assert {"im:message", "im:message.group_msg", "im:resource"} <= set(asked["scopes"]["tenant"])
    assert asked["callbacks"] == {"items": ["card.action.trigger"]}


def test_at_a_terminal_it_asks_and_the_end_of_input_names_the_next_step(keyless):
    ours, theirs = pty.openpty()
    command = [*keyless.program, "setup"]
    os.write(ours, b"\x04")
    ended = subprocess.run(command, env=keyless.environment, stdin=theirs, capture_output=True, text=True, check=False)
    for end in ours, theirs:
        os.close(end)
    assert (ended.returncode, "Whose key" in ended.stdout, "`retinue setup` again" in ended.stderr) == (130, True, True)
    assert not (keyless.home / ".env").exists()


def test_a_repository_whose_tests_cannot_run_does_not_end_it(fresh, repository):
    done = fresh.run("setup", "--repo", repository, "--verify", "no-such-program", "--request", "no")
    assert (done.returncode, "its tests did not run" in done.stderr) == (0, True), done.stderr
    assert "For later: retinue ask" in done.stdout


def test_an_expired_qr_code_saves_nothing(fresh):
    with FeishuStandIn() as feishu:
        feishu.api.scan = {"error": "expired_token"}
        failed = fresh.run("connect", "feishu", "--base-url", feishu.url, "--create")
    assert "expired. Run this again" in failed.stderr
    assert [name for name in (".env", "retinue.yml") if (fresh.home / name).exists()] == []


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
