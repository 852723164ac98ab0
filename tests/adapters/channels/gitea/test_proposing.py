import asyncio
import subprocess

import pytest

from retinue.adapters.channels.base import Forge, Rejected
from retinue.domain.chat import Proposal
from tests.contract.harness import message
from tests.standins.github_model import GIT_ENVIRONMENT


@pytest.fixture
def propose(gitea, peer, channel):
    gitea.push("fix", {"app.py": "fixed"})

    def propose(title="Fix", text="Done.", by=channel, **how):
        return by.propose(peer, Proposal(branch="fix", title=title, body=message(markdown=text), **how))

    return propose


async def test_git_pushes_with_the_token_and_the_commit_links_to_the_bots_account(gitea, peer, channel, tmp_path):
    def git(*arguments):
        command = ["git", "-C", tmp_path, "-c", f"http.extraHeader=Authorization: {authorization}", *arguments]
        subprocess.run(command, env=GIT_ENVIRONMENT, check=True)

    assert isinstance(channel, Forge)
    (url, authorization), author = await channel.remote(peer), await channel.author()
    git("clone", "-q", url, "work")
    git("-C", "work", "commit", "--allow-empty", "-m", "Change", f"--author={author}")
    git("-C", "work", "push", "origin", "HEAD:refs/heads/fix")
    [commit] = gitea.api("GET", "/commits", sha="fix", limit=1)
    assert (commit["author"]["login"], author.email) == (gitea.login, "retinue-bot@noreply.example.com")


async def test_one_pull_request_is_opened_kept_up_to_date_and_found_after_its_merge(gitea, peer, at, channel, propose):
    asked = gitea.open_issue("Bug")
    first, second = await asyncio.gather(*(propose(text="- [ ] Docs", closes=at(asked)) for _ in range(2)))
    [pull] = [each for each in gitea.pulls if each.state == "open"]
    gitea.edit_pull(pull.number, body=pull.body.replace("[ ]", "[x]") + "\n\nPreview is ready.")
    assert first == second == await propose(text="Again.\n\n- [ ] Docs", closes=at(asked))
    assert gitea.pulls[0].body.split("\n\n")[1:] == [
        *("Again.", "- [x] Docs", "Closes #1"),
        *("<sub>Automated by Retinue</sub>", "Preview is ready."),
    ]
    gitea.merge(pull.number)
    gitea.delete_branch("fix")
    assert (await channel.pull_from(peer, "fix"), gitea.issue(asked).state) == (first.but(state="merged"), "closed")


async def test_only_the_proposal_makes_a_draft_and_a_new_title_keeps_it(gitea, propose):
    async def after(title, **how):
        await propose(title, **how)
        [pull] = gitea.pulls
        return pull.title.replace("\u200b", ""), pull.draft

    assert await after("wip: First") == ("wip: First", False)
    assert await after("Ignored", draft=True, redraft=True) == ("WIP: wip: First", True)
    assert await after("[WIP] Second", retitle=True) == ("WIP: [WIP] Second", True)
    assert await after("Ignored", redraft=True) == ("[WIP] Second", False)
    gitea.edit_pull(1, title="[wip] Mine")
    assert await after("Ignored") == ("[wip] Mine", True)
    assert await after("Ignored", redraft=True) == ("Mine", False)
    gitea.close(1)
    assert (await propose("字" * 300, draft=True)).url == gitea.pulls[1].url


async def test_a_missing_base_or_scope_is_named_with_its_fix(gitea, start, propose):
    with pytest.raises(Rejected, match=r"no branch release to merge into\. Restore it"):
        await propose(base="release")
    reader = start(gitea.server.add_token(gitea.login, ["read:user", "read:repository"]))
    with pytest.raises(Rejected, match=r"may not open pull requests.*Gitea refused.*write:repository"):
        await propose(by=reader)
