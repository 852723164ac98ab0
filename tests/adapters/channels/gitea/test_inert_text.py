"""Gitea's own parser decides whether a model's words mention, close, reopen or load anything."""

import random

from retinue.adapters.channels.forge import rendering
from retinue.domain.chat import Proposal
from retinue.domain.forge import LineComment, LineComments
from tests.contract.harness import message

MENTIONS = ["@stranger", "(@stranger)", "a@b.co@stranger", "a*@stranger*", "`a`@stranger", "[@](x)stranger"]
PIECES = [
    *("@", "stranger", "@stranger", "a@b.co", "fixes", "fixes ", "clo\u017fes ", "Reopens: ", "#1", "!1", " #2", "x"),
    *("`a b`", "`", "```", "*", "**", "_", "~~", "$", "\\", "|", "[", "]", "[[", "]]", "(", "](x)", "x.png", "[^1]"),
    *("<", ">", "&#64;", "\n", "\n\n", " ", "    ", "- ", "1. ", "> ", "# ", ": ", "www.", "{", "}"),
]


def keywords(gitea, peer):
    """Ways to close issue 1 or reopen issue 2."""
    url = f"{gitea.url}/{peer}"
    return [
        *("Fixes #1", "closes: !1", f"resolved {peer}!1", "clo\u017fes #1", f"fix {url}/pulls/1"),
        *("Reopens #2", f"reopened: {url}/issues/2", "reopen !2"),
    ]


def effects(gitea):
    """What merging would do to the two issues."""
    timeline = [event for number in (1, 2) for event in gitea.api("GET", f"/issues/{number}/timeline") or ()]
    return {event["ref_action"] for event in timeline} & {"closes", "reopens"}


def two_issues(gitea):
    gitea.open_issue("Open")
    gitea.close(gitea.open_issue("Closed"))


async def test_no_title_description_comment_or_review_has_an_effect_that_a_persons_has(gitea, peer, channel):
    two_issues(gitea)
    head = gitea.push("fix", {"app.py": "fixed\n"})
    words = "\n\n".join([*keywords(gitea, peer), *MENTIONS])
    body = message(title=words, text=words, markdown=words)
    for title in (*keywords(gitea, peer), "@stranger fixes !1 reopens #2"):
        pull = await channel.propose(peer, Proposal(branch="fix", title=title, body=body, retitle=True))
        assert effects(gitea) == set(), title
    await channel.send(pull.address, body, "comment")
    comment = LineComment(path="app.py", line=1, text=words, suggestion=words)
    await channel.send(pull.address, body.but(review=LineComments(commit=head, comments=(comment,))), "review")
    assert (effects(gitea), gitea.mentioned()) == (set(), [])
    gitea.merge(3, style="squash")
    assert [gitea.issue(number).state for number in (1, 2)] == ["open", "closed"]

    gitea.open_pull("By a person", "clo\u017fes !1 reopens #2 a@b.co@stranger")
    assert (effects(gitea), gitea.mentioned()) == ({"closes", "reopens"}, ["stranger"])


async def test_no_jumble_of_markup_has_an_effect_or_loads_a_picture(gitea, peer, at, channel):
    two_issues(gitea)
    number, chance = gitea.open_pull("Feature"), random.Random(1)
    pieces = [*PIECES, f"{gitea.url}/{peer}/issues/1", "[[x.png]]"]
    for key in range(40):
        texts = ["".join(chance.choices(pieces, k=chance.randint(2, 8))) for _ in range(150)]
        blocks = [block for text in texts for block in message(**{chance.choice(["text", "markdown"]): text}).blocks]
        jumble = message().but(blocks=tuple(blocks))
        await channel.send(at(number), jumble, str(key))
        markup = {"Mode": "comment", "Text": rendering.body("tea", jumble, ""), "Context": f"/{peer}"}
        page = gitea.server.http.post("/api/v1/markup", json=markup, headers={"Authorization": f"token {gitea.token}"})
        assert (page.status_code, "<img" in page.text) == (200, False), texts
    assert (effects(gitea), gitea.mentioned()) == (set(), [])
