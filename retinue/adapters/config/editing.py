"""Adding people and repositories to team.yml and channels to retinue.yml. Every other line stays as it was written."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

from retinue.adapters.config.document import parse
from retinue.adapters.config.settings import read_settings
from retinue.adapters.config.splicing import edited, put, put_deep
from retinue.adapters.config.team import read_team
from retinue.domain.config.policy import among
from retinue.domain.config.section import Location
from retinue.domain.errors import RetinueError


def with_identity(text: str, key: Literal["owners", "allowed"], identity: str) -> str:
    """team.yml with `identity` in one of the policy's lists."""
    listed = getattr(read_team(text).require().policy, key)
    if among(identity, listed):
        return text

    def add(source: str) -> str:
        if listed:
            return put(source, ("policy", key, len(listed)), identity)
        return put_deep(source, ("policy", key), [identity])

    changed = _changed(text, "policy", key, add)
    read_team(changed).require()
    return changed


def with_chat_moved(text: str, channel: str, old: str, new: str) -> str:
    """team.yml with a chat's new id in its route and schedules. A route that the new id already has is left alone."""
    team = read_team(text).require()
    routes = {route.peer_id: index for index, route in enumerate(team.routes) if route.channel == channel}
    places: list[Location] = [("routes", routes[old])] if old in routes and new not in routes else []
    for name, schedule in team.schedules.items():
        if schedule.post and (schedule.post.channel, schedule.post.peer_id) == (channel, old):
            places.append(("schedules", name, "post"))
    for place in places:
        text = edited(text, partial(put, at=(*place, "peerId"), value=new))
    return text


def with_channel(text: str, name: str, options: Mapping[str, Any]) -> str:
    """retinue.yml with these options set on a channel. Its other options stay."""
    channel = read_settings(text).channels.get(name)

    def update(source: str) -> str:
        if channel is None:
            source = put_deep(source, ("channels", name), {})
        for key, value in _as_typed(options).items():
            source = put_deep(source, ("channels", name, key), value)
        return source

    changed = _changed(text, "channels", name, update)
    read_settings(changed)
    return changed


def with_repository(text: str, name: str, settings: Mapping[str, str]) -> str:
    """team.yml with these settings on a repository. Its others stay."""
    known = name in read_team(text).require().repositories

    def update(source: str) -> str:
        if not known:
            return put_deep(source, ("repositories", name), dict(settings))
        for key, value in settings.items():
            source = put_deep(source, ("repositories", name, key), value)
        return source

    changed = _changed(text, "repositories", name, update)
    read_team(changed).require()
    return changed


def _changed(text: str, section: str, key: str, change: Callable[[str], str]) -> str:
    changed = edited(text, change)
    if _without(changed, section, key) != _without(text, section, key):
        raise RetinueError(f"{section}.{key} cannot be changed without changing more of the file. Edit it by hand.")
    return changed


def _without(text: str, section: str, key: str) -> dict[str, Any]:
    data = parse(text).data
    return data | {section: (data.get(section) or {}) | {key: None}}


def _as_typed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    if isinstance(value, int | float):
        return str(value).lower()
    return value
