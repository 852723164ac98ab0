"""Reads a pull request's page as text, for an agent that is to review it."""

import asyncio
from contextlib import suppress

from retinue.adapters.channels.forge import checks
from retinue.adapters.channels.forge.client import Json, moment
from retinue.adapters.channels.forge.errors import MALFORMED
from retinue.adapters.channels.forge.inbound import heading, place, said
from retinue.adapters.channels.forge.repository import Repository
from retinue.domain.values import clip

_LIMIT = 30_000
_VERDICTS = {"approved": "approved", "changes_requested": "requested changes", "dismissed": "reviewed (dismissed)"}


async def read(repository: Repository, number: int) -> str:
    with repository.client.reading("a pull request"):
        pull, comments = await repository.pull(number), await repository.comments(number)
        reviews, inline = await repository.reviews(number), await repository.inline_comments(number)
        found = checks.Checks(pull["head"]["sha"], await repository.checks(pull["head"]["sha"]))
        failures = clip(await checks.describe(found), 5000) if found.failed else ""
        return await asyncio.to_thread(_page, pull, _in_order(comments, reviews, inline), failures)


def _in_order(comments: list[Json], reviews: list[Json], inline: list[Json]) -> list[tuple[Json, str]]:
    """Each post with what its author did. A review that is not submitted, or says nothing, is left out."""
    posts, drafts = [], set()
    for raw in comments:
        with suppress(*MALFORMED):
            posts.append((moment(raw["created_at"]), raw, "wrote"))
    for raw in reviews:
        with suppress(*MALFORMED):
            if not raw.get("submitted_at"):
                drafts.add(raw["id"])
            elif (verdict := _VERDICTS.get(raw["state"].lower())) or raw["body"]:
                posts.append((moment(raw["submitted_at"]), raw, verdict or "reviewed"))
    for raw in inline:
        with suppress(*MALFORMED):
            if raw.get("pull_request_review_id") not in drafts:
                posts.append((moment(raw["created_at"]), raw, f"wrote on {place(raw)}"))
    return [(raw, did) for _, raw, did in sorted(posts, key=lambda post: post[0])]


def _page(pull: Json, posts: list[tuple[Json, str]], failures: str) -> str:
    opening = [heading(pull), said(pull, 10_000)]
    room = _LIMIT - sum(map(len, opening)) - len(failures)
    latest: list[str] = []
    for raw, did in reversed(posts):
        text = said(raw, 4000, did)
        if (room := room - len(text) - 2) < 0:
            latest.append(f"[{len(posts) - len(latest)} earlier posts are left out.]")
            break
        latest.append(text)
    return "\n\n".join(filter(None, [*opening, *reversed(latest), failures]))
