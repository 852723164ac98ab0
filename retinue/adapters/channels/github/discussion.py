"""Reads a pull request's page as text, for an agent that is to review it."""

import asyncio
from contextlib import suppress

from retinue.adapters.channels.github import checks
from retinue.adapters.channels.github.client import Client, Json
from retinue.adapters.channels.github.errors import MALFORMED, reading
from retinue.adapters.channels.github.inbound import heading, moment, place, said
from retinue.domain.values import clip

_LIMIT = 30_000
_VERDICTS = {"approved": "approved", "changes_requested": "requested changes", "dismissed": "reviewed (dismissed)"}


async def read(client: Client, peer: str, number: int) -> str:
    with reading("a pull request"):
        pull = await client.get(peer, f"/pulls/{number}")
        comments = await client.list(peer, f"/issues/{number}/comments")
        reviews = await client.list(peer, f"/pulls/{number}/reviews")
        inline = await client.list(peer, f"/pulls/{number}/comments")
        found = await checks.read(client, peer, pull["head"]["sha"])
        failures = clip(await checks.describe(client, peer, found), 5000) if found.failed else ""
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
