"""Changes to the occupants and routes of team.yml. Every other line stays as it was written."""

from collections.abc import Callable
from typing import Any

from retinue.adapters.config.document import parse
from retinue.adapters.config.splicing import edited, put, remove
from retinue.adapters.config.team import read_team
from retinue.domain.config.section import did_you_mean, quoted
from retinue.domain.config.team import Occupant, Route, Team, or_solo
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.org import Org


def with_occupant(text: str, position: str, occupant: Occupant) -> str:
    team = read_team(text).require()
    ids = [each.id for each in team.positions]
    if position not in ids:
        fix = f"{did_you_mean(position, ids)}Name one from team.yml."
        raise Refused("TARGET_NOT_FOUND", f"There is no position {quoted(position)}. {fix}")
    written = occupant.model_dump(mode="json", exclude_defaults=True)
    if len(occupant.im) == 1:
        written["im"] = written["im"][0]
    positions = tuple(each.but(occupant=occupant) if each.id == position else each for each in team.positions)
    at = ("positions", ids.index(position), "occupant")
    return _changed(text, lambda source: put(source, at, written), team.but(positions=positions))


def with_requests_moved(text: str, position: str, target: str) -> str:
    """team.yml with `target` as the entry, and in each route, wherever requests went to `position`."""
    org = Org(team := read_team(text).require())
    moved = [number for number, route in enumerate(team.routes) if org.resolve(route.target) == position]
    entry = {"entry": target} if org.resolve(None) == position else {}
    if not (moved or entry):
        raise Refused("TARGET_NOT_FOUND", f"No requests go to {position}; name the entry, or the target of a route.")

    def change(source: str) -> str:
        for at in *(("routes", number, "target") for number in moved), *((key,) for key in entry):
            source = put(source, at, target)
        return source

    routes = tuple(route.but(target=target) if number in moved else route for number, route in enumerate(team.routes))
    return _changed(text, change, team.but(routes=routes, **entry))


def with_route(text: str, channel: str, peer_id: str, target: str) -> str:
    """team.yml with a chat routed to `target`.

    The chat keeps its repository but not `open`: whoever opened it did so for the old target.
    """
    team = read_team(text).require()
    found = _routes_for(team, channel, peer_id)
    index = found[0] if found else len(team.routes)
    written: dict[str, Any] = {"channel": channel, "peerId": peer_id, "target": target}
    if found and (repository := team.routes[index].repository):
        written["repository"] = repository

    def change(source: str) -> str:
        if not team.routes:
            return put(source, ("routes",), [written])
        return put(_removed(source, found[1:]), ("routes", index), written)

    routes = [route for number, route in enumerate(team.routes) if number not in found]
    routes.insert(index, Route.model_construct(**written))
    return _changed(text, change, team.but(routes=tuple(routes)))


def without_route(text: str, channel: str, peer_id: str) -> str:
    """team.yml without the chat's route. The same text if it has none."""
    team = read_team(text).require()
    if not (found := _routes_for(team, channel, peer_id)):
        return text
    routes = tuple(route for number, route in enumerate(team.routes) if number not in found)
    return _changed(text, lambda source: _removed(source, found), team.but(routes=routes))


def _routes_for(team: Team, channel: str, peer_id: str) -> list[int]:
    return [index for index, route in enumerate(team.routes) if (route.channel, route.peer_id) == (channel, peer_id)]


def _removed(source: str, indexes: list[int]) -> str:
    for index in reversed(indexes):
        source = remove(source, ("routes", index))
    return source


def _changed(text: str, change: Callable[[str], str], expected: Team) -> str:
    def written_out(source: str) -> str:
        data = parse(source).data
        for key, value in or_solo(data).items():
            if value is not None and data.get(key) is None:
                source = put(source, (key,), value)
        return source

    changed = edited(text, lambda source: change(written_out(source)))
    if read_team(changed).require().model_dump() != expected.model_dump():
        raise RetinueError("team.yml cannot take this change without changing elsewhere too. Edit it by hand.")
    return changed
