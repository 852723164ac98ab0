import subprocess
import sys

import pytest

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.github import GitHub
from retinue.adapters.channels.github.options import GitHubOptions
from retinue.domain.errors import Blocked
from tests.contract.harness import message
from tests.standins.github_access import private_key
from tests.standins.github_fixtures import at, channel, github, start

__all__ = ["channel", "github", "start"]


def options(**given):
    return GitHubOptions.read("gh", {"repositories": "Acme/App, acme/lib.js"} | given, lambda _: "token")


def test_opening_the_channel_imports_no_sdk():
    script = """
import sys
from retinue.adapters.channels import open_channel
assert open_channel("gh", "github", {"repositories": "a/b"}, lambda _: "token").hosts("git@github.com:a/b")
assert "jwt" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("given", "api", "web"),
    [
        (None, "https://api.github.com", "https://github.com"),
        ("https://api.github.com/", "https://api.github.com", "https://github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://git.example.com", "https://git.example.com/api/v3", "https://git.example.com"),
        ("https://git.example.com:8443/api/v3/", "https://git.example.com:8443/api/v3", "https://git.example.com:8443"),
    ],
)
def test_the_base_url_gives_the_api_and_the_site(given, api, web):
    read = options(baseUrl=given)
    assert (read.api_url, read.web_url) == (api, web)


@pytest.mark.parametrize(
    ("url", "peer"),
    [
        ("https://github.com/acme/app", "Acme/App"),
        ("https://me@GitHub.com/acme/app.git/", "Acme/App"),
        ("git@github.com:acme/lib.js.git", "acme/lib.js"),
        ("ssh://git@ssh.github.com:443/acme/app.git", "Acme/App"),
        ("https://github.com/acme/other", None),
        ("https://github.com.example.com/acme/app", None),
        ("https://github.com@example.com/acme/app", None),
        ("https://github.com:8443/acme/app", None),
        ("https://github.com:x/acme/app", None),
        ("../github.com:acme/app", None),
        ("acme/app", None),
    ],
)
def test_a_git_url_names_a_configured_repository_on_this_host_or_nothing(url, peer):
    assert options().peer_at(url) == peer


@pytest.mark.parametrize(
    "given",
    [
        {"repositories": []},
        {"repositories": "app"},
        {"repositories": "acme/.."},
        {"pollSeconds": "0.0"},
        {"pollSeconds": "soon"},
        {"baseUrl": "git.example.com"},
        {"watchDefaultBranch": "maybe"},
        {"tokenEnv": "ghp_pastedByMistake"},
        {"tokenEnv": "TOKEN", "appId": "1"},
        {"privateKeyEnv": "KEY"},
    ],
)
def test_a_bad_option_is_named_and_never_quoted(given):
    with pytest.raises(Blocked, match=next(iter(given))) as caught:
        options(**given)
    assert "ghp_" not in str(caught.value)


async def test_the_bot_goes_by_its_login_or_slug_unless_it_is_given_a_name(start):
    names = [await start(**given).identify() for given in ({}, {"app": True}, {"mention": "@helper"})]
    assert names == ["@retinue-bot", "@retinue-app", "@helper"]


@pytest.mark.parametrize("line_break", ["\\n", " ", "\r\n"])
async def test_a_private_key_survives_the_loss_of_its_line_breaks(github, line_break):
    channel = GitHub("gh", github.options(app=True), lambda _: private_key().replace("\n", line_break))
    assert await channel.identify() == "@retinue-app"
    await channel.close()


async def test_a_damaged_private_key_names_its_variable(github):
    channel = GitHub("gh", github.options(app=True), lambda _: private_key().replace("MII", "", 1))
    with pytest.raises(Rejected, match="GITHUB_APP_PRIVATE_KEY"):
        await channel.identify()
    await channel.close()


async def test_an_app_keeps_one_token_for_each_repository_and_renews_it_in_time(github, start):
    github.add_repository("acme/lib")
    app = start(app=True)
    first = await app.remote("acme/app")
    assert first == await app.remote("acme/app")
    await app.remote("acme/lib")
    assert [names for names, _ in github.access.issued.values()] == [["app"], ["lib"]]
    github.advance(3300)
    await app.send(at(github.open_issue("Bug")), message(text="Done."), "key")
    assert await app.remote("acme/app") != first


async def test_each_permission_that_an_app_lacks_is_named_for_each_repository(github, start):
    github.add_repository("acme/lib")
    github.repository("acme/lib").hidden = True
    github.access.permissions = {"contents": "read", "issues": "write", "checks": "write"}
    assert [sentence.partition(". ")[0] for sentence in await start(app=True).missing()] == [
        "acme/app needs Contents: write",
        "acme/app needs Pull requests: write",
        "acme/app needs Commit statuses: read",
        "The App is not installed on acme/lib",
    ]


async def test_a_classic_token_needs_its_scope_and_its_account_needs_the_write_role(github, channel):
    assert await channel.missing() == []
    github.access.scopes, github.repository().may_push = "public_repo, gist", False
    role, scope = await channel.missing()
    assert ("Write role" in role, "repo scope" in scope) == (True, True)
    github.repository().private = False
    assert await channel.missing() == [role]
    github.repository().hidden = True
    assert "not visible" in (await channel.missing())[0]


async def test_a_collaborators_fine_grained_token_is_told_to_be_a_classic_one(github, start):
    github.add_repository("someone/app")
    channel = start(repositories="someone/app")
    assert await channel.missing() == []
    github.access.scopes = None
    [sentence] = await channel.missing()
    assert ("use a classic one" in sentence, "Add it to the token" in sentence) == (True, False)


async def test_a_fine_grained_token_is_tried_without_writing_anything(github, channel):
    github.access.scopes = None
    del github.access.permissions["checks"]
    assert await channel.missing() == []
    github.access.permissions = {"contents": "read"}
    assert [sentence.partition(". ")[0].removeprefix("acme/app needs ") for sentence in await channel.missing()] == [
        "Contents: write",
        "Issues: write",
        "Pull requests: write",
        "Actions: read, to see checks",
        "Commit statuses: read",
    ]
    assert all(served.operation.startswith(("get_", "list_", "unknown")) for served in github.server.served)
