"""The channel against what others wrote: Vercel Labs' emulator, and the webhook payloads that Octokit collects."""

import asyncio
import json
import os
import subprocess
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
from filelock import FileLock

from retinue.adapters import programs
from retinue.adapters.channels.github import GitHub, webhooks
from retinue.domain.chat import Proposal
from tests.contract.harness import message, until
from tests.standins.github_fixtures import Inlet, at, github, start
from tests.standins.github_site import signed

__all__ = ["github", "start"]

PACKAGES = ("emulate@0.12.2", "@octokit/webhooks-examples@7.6.1")

# The emulator serves its API at the root, so a relay stands where an Enterprise server has /api/v3.
LAUNCH = """
import http from "node:http";
import { createEmulator } from "emulate";

const tokens = { bot: { login: "retinue-bot", scopes: ["repo"] }, person: { login: "acme", scopes: ["repo"] } };
const users = [{ login: "retinue-bot" }, { login: "acme" }];
const seed = { tokens, github: { users, repos: [{ owner: "acme", name: "app", auto_init: true }] } };
const { url } = await createEmulator({ service: "github", hostname: "127.0.0.1", port: 0, seed });
const relay = http.createServer((request, response) => {
  const { method, headers } = request, path = request.url.replace("/api/v3", "");
  const target = { host: "127.0.0.1", port: new URL(url).port, method, headers, path };
  request.pipe(http.request(target, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))));
});
relay.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${relay.address().port}`));
process.stdin.on("end", () => process.exit()).resume();
"""


@pytest.fixture(scope="module")
def node() -> Path:
    return asyncio.run(programs._ensure(programs.NODE, print))


@pytest.fixture(scope="module")
def packages(node) -> Path:
    folder = programs.cache_folder() / "tests" / "+".join(PACKAGES).replace("/", "-")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / ".installed").exists():
            npm = asyncio.run(programs._ensure(programs.NPM, print))
            path = os.pathsep.join([str(node.parent), *os.get_exec_path()])
            command = [npm, "install", "--prefix", folder, "--ignore-scripts", "--no-audit", *PACKAGES]
            subprocess.run(command, env={**os.environ, "PATH": path}, check=True)
            (folder / ".installed").touch()
    return folder


@pytest.fixture
def emulator(node, packages):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([node, "--input-type=module", "-e", LAUNCH], cwd=packages, env={}, **pipes) as process:
        yield process.stdout.readline().strip()


@pytest.fixture
async def person(emulator):
    """Calls the API of the repository as its owner."""
    async with httpx.AsyncClient(headers={"Authorization": "Bearer person"}, trust_env=False) as http:

        async def call(method, path, **fields):
            response = await http.request(method, f"{emulator}/repos/acme/app{path}", json=fields or None)
            assert response.is_success, response.text
            return response.json() if response.content else None

        await call("PUT", "/collaborators/retinue-bot", permission="push")
        yield call


@pytest.fixture
async def channel(emulator):
    options = {"repositories": "acme/app", "baseUrl": emulator, "webhookSecretEnv": "SECRET"}
    channel = GitHub("gh", options, {"GITHUB_TOKEN": "bot", "SECRET": "hush"}.__getitem__)
    yield channel
    await channel.close()


@pytest.fixture
async def branch(person):
    main = await person("GET", "/git/ref/heads/main")
    await person("POST", "/git/refs", ref="refs/heads/fix", sha=main["object"]["sha"])
    return (await person("PUT", "/contents/app.py", message="Fix", content="cGFzcw==", branch="fix"))["commit"]["sha"]


async def test_the_emulator_takes_a_comment_gives_it_back_and_lets_it_be_edited(person, channel):
    assert await channel.identify() == "@retinue-bot"
    address = at((await person("POST", "/issues", title="Bug"))["number"])
    id = await channel.send(address, message(text="Deploy?"), "key")
    await channel.edit(address, id, message(text="Allowed."))
    assert await channel.send(address, message(text="Deploy?"), "key", in_doubt=True) == id
    [comment] = await person("GET", f"/issues/{address.topic}/comments")
    assert "Allowed." in comment["body"]


def proposal(text, closes):
    return Proposal(branch="fix", title="Fix", body=message(text=text), closes=closes)


async def test_the_emulator_gets_one_pull_request_though_it_would_take_two(person, channel, branch):
    asked = at((await person("POST", "/issues", title="Bug"))["number"])
    first = await channel.propose("acme/app", proposal("First", asked))
    assert await channel.propose("acme/app", proposal("Second", asked)) == first
    [pull] = await person("GET", "/pulls")
    assert (first.url, first.branch, pull["base"]["ref"]) == (pull["html_url"], "fix", "main")
    assert "Second\n\nCloses #1" in pull["body"]


async def test_the_emulators_signed_webhooks_follow_a_pull_request_from_request_to_merge(person, channel, branch):
    inlet = Inlet()

    async def receive(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip()
        headers = dict(line.split(": ", 1) for line in head.split("\r\n")[1:])
        await channel.webhook(headers, await reader.readexactly(int(headers["content-length"])), inlet)
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    async def hears(count):
        await until(lambda: len(inlet.triggers) >= count or inlet.skipped, f"{count} Triggers")
        assert inlet.skipped == []
        return inlet.triggers[count - 1]

    async with await asyncio.start_server(receive, "127.0.0.1", 0) as server:
        config = {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "secret": "hush"}
        events = ["issues", "issue_comment", "pull_request", "pull_request_review", "check_run"]
        await person("POST", "/hooks", name="web", events=events, config=config | {"content_type": "json"})

        await person("POST", "/issues", title="Bug", body="It crashes.")
        await channel.send((await hears(1)).address, message(text="On it."), "key")
        await person("POST", "/issues/1/comments", body="@retinue-bot fix it")
        request = await hears(2)
        assert (request.text, request.addressed, "It crashes." in request.quoted) == ("fix it", True, True)

        pull = await channel.propose("acme/app", proposal("Done.", request.address))
        inlet.owned.append(number := int(pull.address.topic))
        await person("POST", f"/pulls/{number}/reviews", event="REQUEST_CHANGES", body="Add a test.")
        assert (await hears(3)).text == "Changes requested.\n\nAdd a test."
        await person("POST", "/check-runs", name="tests", head_sha=branch, status="completed", conclusion="failure")
        assert [(await hears(count)).kind for count in (4, 5)] == ["base", "checks"]
        await person("PUT", f"/pulls/{number}/merge", merge_method="merge")
        merged = await hears(6)
        assert (merged.pull.state, merged.sender) == ("merged", "gh:acme")


async def test_every_example_payload_is_read_and_each_new_post_gives_a_trigger(packages, github, start, monkeypatch):
    monkeypatch.setattr(webhooks, "STALE_AFTER", timedelta.max)
    github.add_repository("Codertocat/Hello-World")
    for number in (1, 2):  # What the channel looks up about them.
        github.open_pull("Example", branch=f"changes-{number}", repo="Codertocat/Hello-World")
    channel, posts, total = start(mention="Codertocat"), 0, 0
    for index in sorted((packages / "node_modules/@octokit/webhooks-examples").glob("*/index.json")):
        for event in json.loads(index.read_text()):
            for payload in event["examples"]:
                await channel.webhook(*signed(event["name"], payload), inlet := Inlet())
                assert inlet.skipped == [], (index, event["name"])
                total += 1
                post = (
                    payload.get("comment") or payload.get("review") or payload.get("issue", payload.get("pull_request"))
                )
                is_new = payload.get("action") in ("opened", "created", "submitted") and post
                if not (
                    is_new
                    and event["name"].startswith(("issue", "pull_request"))
                    and (post.get("body") or "title" in post)
                ):
                    assert inlet.handed == [], (index, event["name"])
                    continue
                [heard] = inlet.handed
                posts += 1
                conversation = payload.get("pull_request") or payload["issue"]
                assert heard.address.thread == f"gh:Codertocat/Hello-World:{conversation['number']}"
                assert heard.sender == f"gh:{post['user']['login']}"
                assert heard.text.endswith(post["body"] or post["title"])
                assert bool(heard.pull) == ("head" in conversation or "pull_request" in conversation)
    assert (total, posts) == (726, 39)
