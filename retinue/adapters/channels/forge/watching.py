"""Watches the pull requests that Tickets own, and the default branch. It compares states, so downtime loses nothing."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime

from retinue.adapters.channels.base import Inlet
from retinue.adapters.channels.forge import checks
from retinue.adapters.channels.forge.client import Json, moment
from retinue.adapters.channels.forge.errors import Forbidden, Gone
from retinue.adapters.channels.forge.inbound import Reader, pull_request
from retinue.domain.chat import PullRequest, Trigger

_CI = {"login": "ci"}


async def owned(inlet: Inlet, peer: str) -> list[int]:
    topics = [each.address.topic or "" for each in await inlet.followed(peer) if each.owned]
    return sorted({int(topic) for topic in topics if topic.isdecimal()})


class Watcher:
    def __init__(self, reader: Reader, inlet: Inlet, cursors: Mapping[str, str]) -> None:
        """`cursors` must be read before the forge is.

        Otherwise another process's newer note would look like a change back.
        """
        self._reader = reader
        self._repository = reader.repository
        self._client = reader.client
        self._peer = reader.peer
        self._inlet = inlet
        self._cursors = cursors
        self._tips: dict[str, str | None] = {}

    def state(self, number: int) -> str:
        """A pull request's state as last reported. The default is open, since a Ticket only takes on an open one."""
        return self._cursors.get(f"{self._peer} pull {number} state", "open")

    async def pull(self, number: int) -> None:
        raw = await self._repository.pull(number)
        with self._client.reading("a pull request"):
            pull = pull_request(self._reader.address(), raw)
            change = await self._state_change(pull, raw) if pull.state != self.state(number) else None
        if change:
            await self._report(change, f"pull {number} state", pull.state)
        if pull.state != "open":
            return
        with suppress(Forbidden):  # `missing` reports credentials that cannot read branches.
            await self._base(number, pull)
        with self._client.reading("a commit's checks"):
            found = await self._checks(raw["head"]["sha"])
        key, seen = f"pull {number} checks", f"{found.commit}:{found.fingerprint}"
        if found.failed and found.settled(await self._client.now()) and self._differs(key, seen):
            await self._report(await self._failure(str(number), found, pull), key, seen)

    async def default_branch(self, since: datetime) -> None:
        """Reports when the branch's set of failing checks changes, and not at each commit while it stays broken."""
        with self._client.reading("a commit's checks"):
            branch = (await self._repository.info())["default_branch"]
            if not (tip := await self._tip(branch)):
                raise Gone(f"{self._peer} has no branch {branch}.")
            found = await self._checks(tip)
        now = await self._client.now()
        if found.settled(now) and self._differs("branch", found.fingerprint):
            news = found.failed and found.failed_at(now) >= since
            await self._report(
                await self._failure(f"ci:{branch}", found) if news else None, "branch", found.fingerprint
            )

    async def forget_all_but(self, numbers: Collection[int]) -> None:
        for key in list(self._cursors):
            match key.split():
                case [self._peer, "pull", number, _] if int(number) not in numbers:
                    await self._inlet.remember(key, None)

    async def _checks(self, commit: str) -> checks.Checks:
        return checks.Checks(commit, await self._repository.checks(commit))

    async def _tip(self, branch: str) -> str | None:
        if branch not in self._tips:
            self._tips[branch] = await self._repository.tip(branch)
        return self._tips[branch]

    async def _base(self, number: int, pull: PullRequest) -> None:
        """Reports a base that has moved, is gone, or is now another branch.

        The reports are counted, so that a base which moves back to an earlier commit gives a new Trigger.
        """
        key, tip = f"pull {number} base", await self._tip(pull.base or "")
        count, _, reported = self._cursors.get(f"{self._peer} {key}", "0").partition(" ")
        if reported == (seen := f"{pull.base} {tip or 'gone'}"):
            return
        note = f"{int(count) + 1} {seen}"
        trigger = self._reader.trigger(
            f"base:{number}:{hashlib.sha256(f'{note} {pull.head}'.encode()).hexdigest()[:16]}",
            pull.address,
            _CI,
            kind="base",
            addressed=False,
            text=f"The base of #{number}, {pull.base}, is {f'at {tip[:10]}' if tip else 'gone'}.",
            pull=pull,
            at=await self._client.now(),
        )
        await self._report(trigger, key, note)

    def _differs(self, key: str, value: str) -> bool:
        return self._cursors.get(f"{self._peer} {key}") != value

    async def _report(self, trigger: Trigger | None, key: str, value: str) -> None:
        if trigger:
            await self._inlet.receive(trigger)
        await self._inlet.remember(f"{self._peer} {key}", value)

    async def _state_change(self, pull: PullRequest, raw: Json) -> Trigger | None:
        what = "reopened" if pull.state == "open" else pull.state
        if what == "merged":
            event = {"id": raw["number"], "actor": raw.get("merged_by"), "created_at": raw["merged_at"]}
        else:
            events = await self._repository.events(raw["number"])
            turns = [event for event in events if event["event"] in ("closed", "reopened")]
            if turns and turns[-1]["event"] == what:
                event = turns[-1]
            elif what == "closed":
                event = {"id": f"{raw['number']}:{raw['closed_at']}", "actor": None, "created_at": raw["closed_at"]}
            else:
                return None  # An answer from before it was closed, as a lagging replica gives.
        with suppress(Forbidden):
            pull = pull.but(base_is_gone=what == "closed" and not await self._tip(pull.base or ""))
        return self._reader.trigger(
            f"{what}:{event['id']}",
            pull.address,
            event["actor"],
            kind="pull request",
            row="pulls",
            addressed=False,
            text=f"Pull request #{raw['number']} was {what}.",
            pull=pull,
            at=moment(event["created_at"]),
        )

    async def _failure(self, topic: str, found: checks.Checks, pull: PullRequest | None = None) -> Trigger:
        with self._client.reading("a commit's checks"):
            return self._reader.trigger(
                f"checks:{topic}:{found.commit}:{found.fingerprint}",
                self._reader.address(topic),
                _CI,
                kind="checks",
                row="ci",
                addressed=False,
                text=await checks.describe(found),
                pull=pull,
                at=found.failed_at(await self._client.now()),
            )
