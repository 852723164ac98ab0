"""A new user's first minutes, and each way that they can go wrong."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import httpx
import psutil
import pytest
import yaml

from retinue.adapters import server_file
from retinue.adapters.config import Home
from retinue.adapters.store import Store
from retinue.adapters.temporal.embedded import embedded_temporal
from retinue.operations.team import versions
from tests.installation import Installation, git, shell, steps
from tests.standins.telegram import TelegramStandIn


def one_sentence(said):
    [line] = said.strip().splitlines()
    return line


def test_the_demo_runs_from_a_wheel_outside_the_checkout(fresh, tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    subprocess.run([uv, "build", "--wheel", "--out-dir", tmp_path, Path(__file__).parents[2]], check=True)
    subprocess.run(
        [uv, "pip", "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True
    )
    fresh.environment = {name: value for name, value in fresh.environment.items() if "OPENAI" not in name}
    fresh.environment |= {"PYTHONPATH": str(tmp_path / "site"), "TMPDIR": str(tmp_path)}
    where = [sys.executable, "-c", "import retinue; print(retinue.__file__)"]
    assert subprocess.check_output(where, env=fresh.environment, cwd=tmp_path, text=True).startswith(str(tmp_path))

    demo = fresh.run("demo", "--yes", cwd=tmp_path)

    story = "Only the model is scripted.*check failed.*revised.*check passed.*Approve the action.*Announced:.*Branch"
    assert (demo.returncode, demo.stderr) == (0, "")
    assert re.search(story, demo.stdout, re.DOTALL)
    shop, branch = re.search(r"git -C (\S+) diff main (\S+)", demo.stdout).groups()
    assert "max(0, 100 - percent)" in git(shop, "diff", "main", branch)
    assert not list(fresh.home.iterdir())


def test_the_demos_approval_is_the_users_to_deny(fresh, tmp_path):
    fresh.environment["TMPDIR"] = str(tmp_path)
    demo = fresh.run("demo", input="deny\n")
    assert "It is not announced." in demo.stdout
    assert "action started" not in demo.stdout


def test_ask_wait_runs_its_own_server_and_the_key_finds_the_ticket_again(fresh):
    asked = fresh.run("ask", "Say done", "--key", "once", "--wait", "--json")
    ticket = json.loads(asked.stdout)
    assert (asked.returncode, ticket["state"], ticket["position"]) == (0, "completed", "coder")
    assert fresh.json("ask", "Other words", "--key", "once")["id"] == ticket["id"]
    assert fresh.json("tickets") == [
        {
            "id": ticket["id"],
            "title": "Say done",
            "state": "completed",
            "position": "coder",
            "parent": None,
            "attempt": 0,
            "waitingOn": None,
            "modelWait": None,
            "outcome": "answered",
            "result": "Done.",
            "branch": None,
            "pullRequest": None,
            "usage": ticket["usage"],
        }
    ]
    assert "completed" in fresh.run("show", ticket["id"]).stdout


def test_without_a_model_key_the_ticket_waits_and_says_where_the_key_goes(tmp_path, model):
    model.script = steps("Done.")
    keyless = Installation(tmp_path / "home")
    asked = keyless.run("ask", "Say done", "--wait")
    assert asked.returncode == 3
    assert f"{keyless.home}/.env" in next(line for line in asked.stderr.splitlines() if "No model key" in line)

    (keyless.home / ".env").write_text("".join(f"{name}={value}\n" for name, value in model.environment.items()))
    [request] = keyless.json("inbox")
    keyless.run("answer", request["id"], "retry")
    assert keyless.run("reply", request["ticket"], "Go on", "--wait").returncode == 0
    assert keyless.json("show", request["ticket"])["attempt"] == 0


def test_without_a_sandbox_no_command_runs_and_the_fix_is_named(fresh, model, tmp_path):
    broken = tmp_path / "bin" / "bwrap"
    broken.parent.mkdir()
    broken.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo bubblewrap 0.11.1\n'
        "echo 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n"
    )
    broken.chmod(0o755)
    fresh.environment["PATH"] = f"{broken.parent}{os.pathsep}{fresh.environment['PATH']}"
    model.script = steps(shell(f"touch {tmp_path}/ran"), "Done.")

    asked = fresh.run("ask", "Touch it", "--wait", "--json")

    ticket = json.loads(asked.stdout)
    assert (ticket["waitingOn"], ticket["attempt"]) == ("blocked", 0)
    assert "user namespaces" in ticket["requests"][0]["text"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_ends_the_wait_and_leaves_the_ticket_open(fresh, model, gate, presses):
    model.script = lambda prompt: gate.hold("Late.")
    with fresh.spawn("ask", "Work", "--wait", stderr=subprocess.PIPE, text=True) as waiting:
        gate.wait()
        started = psutil.Process(waiting.pid).children(recursive=True)
        for _ in range(presses):
            waiting.send_signal(signal.SIGINT)
        said = waiting.stderr.read()
    assert waiting.returncode == 130
    assert "Traceback" not in said
    assert presses == 2 or "retinue stop" in said
    assert psutil.wait_procs(started, timeout=60)[1] == []
    assert [ticket["state"] for ticket in fresh.json("tickets")] == ["running"]


def test_a_port_in_use_gets_one_sentence(fresh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = fresh.run("up", "--port", taken.getsockname()[1])
    assert refused.returncode == 1
    assert "--port" in one_sentence(refused.stderr)


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        (["room"], "`retinue up`"),
        (["worker"], "temporal.address"),
        (["api", "--port", "0"], "temporal.address"),
        (["ask", "Fix it", "--repo", "https://git.invalid/acme/app.git"], "`retinue repo add URL`"),
        (["ask", "Fix it", "--repo", "git@git.invalid:acme/app.git"], "`retinue repo add URL`"),
    ],
)
def test_a_command_that_cannot_work_in_a_new_home_names_the_fix(fresh, command, fix):
    refused = fresh.run(*command)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert fix in one_sentence(refused.stderr)


def test_check_in_a_new_home_points_to_init(fresh):
    [problem] = fresh.json("check")["problems"]
    assert "`retinue init`" in problem["fix"]


def test_the_version_is_printed(fresh):
    assert fresh.run("--version").stdout == f"retinue {version('retinue')}\n"


def test_init_asks_for_a_start_only_when_nothing_runs(fresh):
    assert "retinue up" in fresh.run("init").stdout
    with server_file.claim(Home(fresh.home)):
        assert "in force" in fresh.run("init", "small").stdout


def test_init_keeps_the_owner_that_connect_added(fresh):
    store = Store(Home(fresh.home))
    with store.write() as tx:
        versions.adopt_file(tx)
        versions.add_owner(tx, "telegram:1001")
    assert fresh.run("init", "small").returncode == 0
    with store.read() as tx:
        assert (tx.org.team.policy.owners, tx.org.position("lead").id) == (("telegram:1001",), "lead")
    store.engine.dispose()


def test_the_doc_commands_take_a_team_and_a_limit(fresh, tmp_path):
    git(tmp_path, "init", "--bare", "-b", "main", "wiki.git")
    (fresh.home / "retinue.yml").write_text("documents: {git-wiki: {repoPath: ../wiki.git}}")
    fresh.run("doc", "create", "git-wiki", "Plan one")
    assert fresh.json("doc", "create", "git-wiki", "Plan two", "--team", "team")["teamId"] == "team"
    assert len(fresh.json("doc", "list")["documents"]) == 2
    assert len(fresh.json("doc", "list", "--limit", 1)["documents"]) == 1
    assert len(fresh.json("doc", "search", "plan", "--limit", 1)["documents"]) == 1


def test_a_second_up_on_one_home_gets_one_sentence(retinue):
    refused = retinue.run("up", "--port", retinue.port)
    assert refused.returncode == 1
    assert f"as process {retinue.process.pid}" in one_sentence(refused.stderr)
    assert httpx.get(retinue.server["ui"], trust_env=False).status_code == 200


def test_connect_checks_the_token_and_pairs_the_first_owner(fresh):
    with TelegramStandIn() as telegram:
        wrong = fresh.run("connect", "telegram", "--base-url", telegram.url, input="1:wrong\n")
        assert "Nothing was saved" in one_sentence(wrong.stderr)
        assert not (fresh.home / ".env").exists()

        fresh.environment["TELEGRAM_BOT_TOKEN"] = telegram.token
        with fresh.spawn(
            "connect", "telegram", "--base-url", telegram.url, stdout=subprocess.PIPE, text=True
        ) as connect:
            code = next(line.strip() for line in connect.stdout if line.startswith("    p-"))
            telegram.say(code, user=7, chat=-5)
            telegram.say("p-guess", user=8)
            telegram.say(code, user=9)
            assert "User 9 (telegram:9) is now an owner" in connect.stdout.read()
        telegram.wait_for("You are now an owner", chat=9)
        del fresh.environment["TELEGRAM_BOT_TOKEN"]

        fresh.start()
        telegram.say(code, user=10)
        telegram.say("Say done", user=9)
        telegram.wait_for("Done.", chat=9)
        telegram.wait_for("Ask an owner", chat=10)
        fresh.stop()
    assert yaml.safe_load((fresh.home / "team.yml").read_text())["policy"]["owners"] == ["telegram:9"]
    assert telegram.token not in (fresh.home / "retinue.yml").read_text()


async def test_a_worker_and_an_api_run_apart_and_take_telegram_by_webhook(fresh, tmp_path):
    async with embedded_temporal(tmp_path / "cluster", print) as cluster:
        with TelegramStandIn() as telegram:
            fresh.environment["TELEGRAM_BOT_TOKEN"] = telegram.token
            fresh.connect(telegram, webhookUrl=f"http://127.0.0.1:{fresh.port}/webhooks/telegram")
            with (fresh.home / "retinue.yml").open("a") as settings:
                yaml.safe_dump({"temporal": {"address": cluster.address}}, settings)
            (fresh.home / "team.yml").write_text("policy: {owners: ['telegram:9']}")
            fresh.start("api")
            assert fresh.api.post("/webhooks/telegram", json={"update_id": 1}).status_code == 403
            telegram.say("Say done", user=9)
            telegram.wait_until_confirmed()

            with fresh.spawn("worker") as worker:
                try:
                    telegram.wait_for("Done.", chat=9)
                finally:
                    worker.terminate()

            assert worker.returncode == 0
            assert telegram.calls("getUpdates") == []
            fresh.stop()
