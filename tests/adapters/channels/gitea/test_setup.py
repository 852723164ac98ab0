import pytest

from retinue.adapters.channels import open_channel
from retinue.adapters.channels.base import Rejected
from retinue.domain.errors import Blocked
from tests.gitea import ADMIN, SCOPES
from tests.installation import Installation

SITE = {"baseUrl": "https://example.com/git/api/v1/", "repositories": "Acme/app"}


def opened(**options):
    return open_channel("tea", "gitea", SITE | options, {"GITEA_TOKEN": "secret"}.__getitem__)


@pytest.mark.parametrize(
    ("url", "peer"),
    [
        ("https://example.com/git/acme/app.git", "Acme/app"),
        ("git@example.com:acme/app.git", "Acme/app"),
        ("ssh://git@example.com:2222/acme/app", "Acme/app"),
        ("https://example.com/acme/app.git", None),
        ("https://example.com/gitacme/app.git", None),
        ("https://example.com:3000/git/acme/app.git", None),
    ],
)
def test_a_url_is_hosted_only_under_the_sites_sub_path(url, peer):
    assert opened().hosts(url) == peer


@pytest.mark.parametrize("wrong", [{"baseUrl": None}, {"baseUrl": "example.com"}, {"tokenEnv": "ab" * 20}])
def test_a_bad_option_is_named_and_not_quoted(wrong):
    with pytest.raises(Blocked, match=f"no usable {next(iter(wrong))}") as caught:
        opened(**wrong)
    assert "abab" not in str(caught.value)


async def test_each_missing_scope_is_named(gitea, start):
    def scoped(*scopes):
        return start(gitea.server.add_token(gitea.login, scopes))

    with pytest.raises(Rejected, match="needs the scope read:user"):
        await scoped("write:repository").identify()
    with pytest.raises(Rejected, match=r"Gitea refused.*Check GITEA_TOKEN"):
        await start("0" * 40).identify()
    for scopes in (("read:user",), ("read:user", "read:issue", "read:repository")):
        assert [problem.partition(".")[0] for problem in await scoped(*scopes).missing()] == [
            "The token needs the scope write:repository",
            "The token needs the scope write:issue",
        ]
    [problem] = await scoped("public-only", *SCOPES).missing()
    assert "public repositories only" in problem


async def test_each_missing_right_is_named(gitea, peer, channel):
    async def problem():
        [only] = await channel.missing()
        return only

    gitea.api("PATCH", "", has_pull_requests=False)
    assert "has Pull Requests turned off" in await problem()
    gitea.api("PATCH", "", has_pull_requests=True)
    gitea.api("PUT", f"/collaborators/{gitea.login}", permission="read")
    assert f"{peer} needs write access. Give it to retinue-bot" in await problem()
    gitea.api("PATCH", "", ADMIN, archived=True)
    assert "archived" in await problem()
    gitea.api("DELETE", f"/collaborators/{gitea.login}", ADMIN)
    assert "not visible" in await problem()


def test_connect_asks_for_the_site_and_doctor_names_what_is_missing(gitea, peer, tmp_path):
    retinue, token = Installation(tmp_path / "home"), gitea.server.add_token(gitea.login, SCOPES[::2])
    connected = retinue.run("connect", "gitea", "--owner", "approver", input=f"{gitea.url}\n{peer}\n{token}\n")
    assert "Connected to @retinue-bot. gitea:approver is now an owner." in connected.stdout
    for said in (connected, retinue.run("doctor")):
        assert ("needs the scope write:issue" in " ".join(said.stdout.split()), token in said.stdout) == (True, False)
