"""The installation's own state: team.yml's versions, what it knows of repositories, and who listens on each channel."""

from typing import NamedTuple

from sqlalchemy import func, or_, select

from retinue.adapters.store.locks import shared, shared_or_in_turn
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import channels, cursors, repositories, switches, teams
from retinue.domain.setup import Remembered

UNRESPONSIVE_AFTER_SECONDS = 300

_version = select(func.max(teams.c.version))


class Teams(Rows):
    @shared_or_in_turn
    def version(self) -> int:
        """The version of team.yml that is in force; 0 before the first."""
        return self.sql.scalar(_version) or 0

    @shared_or_in_turn
    def contents(self, version: int) -> tuple[str, dict[str, list[str]]]:
        row = self.sql.execute(select(teams.c.text, teams.c.members).filter_by(version=version)).first()
        return (row.text, row.members) if row else ("", {})

    def text(self, version: int) -> str:
        """The text to start a change from. It runs alone, since a change also writes the home's file."""
        return self._value(teams.c.text, version=version) or ""

    def has(self, text: str) -> bool:
        """Whether any version has this text."""
        return self._value(teams.c.version, text=text) is not None

    def undoes_to(self, version: int) -> int:
        """The version that a rollback of this one returns to."""
        return self._value(teams.c.undoes_to, version=version) or 0

    def history(self, limit: int, before: int) -> list[tuple[int, str, float]]:
        """Version, author and time, newest first."""
        query = select(teams.c.version, teams.c.by, teams.c.at).where(teams.c.version < before)
        query = query.order_by(teams.c.version.desc()).limit(limit)
        return [(version, by, at) for version, by, at in self.sql.execute(query)]

    def members(self, version: int) -> dict[str, list[str]]:
        """By channel, the identities that its platform vouches for."""
        return dict(self._value(teams.c.members, version=version) or {})

    def add(self, text: str, by: str, undoes_to: int, members: dict[str, list[str]]) -> int:
        version = self.version() + 1
        self._insert(teams, version=version, text=text, by=by, at=self.now, undoes_to=undoes_to, members=members)
        return version


class Repositories(Rows):
    @shared
    def of(self, url: str) -> Remembered:
        return self._one(Remembered, repositories, url=url) or Remembered()

    def remember(self, url: str, **known: object) -> None:
        self._put(repositories, {"url": url}, data=stored(self.of(url).but(**known)))

    @shared
    def add(self, url: str) -> None:
        self._insert_new(repositories, {"url": url}, data=stored(Remembered()))

    def urls(self) -> list[str]:
        return list(self.sql.scalars(select(repositories.c.url).order_by(repositories.c.url)))


class Switches(Rows):
    @shared
    def on(self, name: str) -> bool:
        return bool(self._value(switches.c.on, name=name))

    def set(self, name: str, on: bool) -> None:
        self._put(switches, {"name": name}, on=on)


class Cursors(Rows):
    @shared
    def of(self, channel: str) -> dict[str, str]:
        return {row.key: row.value for row in self.sql.execute(select(cursors).where(cursors.c.channel == channel))}

    @shared
    def get(self, channel: str, key: str) -> str | None:
        value: str | None = self._value(cursors.c.value, channel=channel, key=key)
        return value

    @shared
    def put(self, channel: str, key: str, value: str | None) -> None:
        if value is None:
            self._delete(cursors, channel=channel, key=key)
        else:
            self._put(cursors, {"channel": channel, "key": key}, value=value)


class ChannelHealth(NamedTuple):
    listening: bool = False
    silent_seconds: float | None = None
    error: str | None = None
    skipped: int = 0
    paired: str | None = None

    @property
    def unresponsive(self) -> bool:
        """Whether a listener holds the channel but has heard nothing from the platform for too long."""
        return self.listening and (self.silent_seconds or 0) > UNRESPONSIVE_AFTER_SECONDS


class Channels(Rows):
    @shared
    def hold(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew the lease on a channel's one listener."""
        self._insert_new(channels, {"name": name})
        free = or_(channels.c.holder.is_(None), channels.c.holder == holder, channels.c.held_until < self.now)
        return self._update(channels, channels.c.name == name, free, holder=holder, held_until=self.now + seconds)

    def release(self, holder: str) -> None:
        self._set(channels, {"holder": holder}, holder=None)

    @shared
    def heard(self, name: str) -> None:
        self._put(channels, {"name": name}, alive_at=self.now, error=None)

    @shared
    def failed(self, name: str, error: str) -> None:
        self._put(channels, {"name": name}, error=error)

    def off(self, name: str, holder: str, error: str) -> None:
        """Record why this process cannot open a channel, unless another one is listening to it."""
        if not self.health(name).listening or self._value(channels.c.holder, name=name) == holder:
            self._put(channels, {"name": name}, error=error, holder=None)

    @shared
    def skipped(self, name: str) -> None:
        self._add(channels, {"name": name}, skipped=1)

    @shared
    def health(self, name: str) -> ChannelHealth:
        row = self.sql.execute(select(channels).where(channels.c.name == name)).first()
        if row is None:
            return ChannelHealth()
        listening = bool(row.holder) and row.held_until > self.now
        return ChannelHealth(listening, row.alive_at and self.now - row.alive_at, row.error, row.skipped, row.paired)

    def offer_pairing(self, name: str, digest: str, seconds: float) -> None:
        self._put(channels, {"name": name}, pairing=digest, pairing_until=self.now + seconds, paired=None)

    @shared
    def pair(self, name: str, digest: str, identity: str) -> bool:
        """Use up a pairing code. Returns False if it is wrong, expired or already used."""
        if self._value(channels.c.pairing, name=name) != digest:
            return False
        valid = channels.c.name == name, channels.c.pairing == digest, channels.c.pairing_until > self.now
        return self._update(channels, *valid, pairing=None, paired=identity)
