"""What a change to team.yml means, in terms of people, positions and safeguards."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from retinue.domain.org import Org

Kind = Literal[
    "owners removed", "owners added", "people removed", "people added", "positions removed", "positions added",
    "occupants changed", "restrictions lifted", "entry changed", "repositories removed", "repositories added",
    "checks changed", "actions removed", "actions changed", "routes removed", "routes opened", "schedules removed",
    "schedules changed", "budget changed", "mode changed",
]  # fmt: skip


class Difference(NamedTuple):
    kind: Kind
    subjects: list[str]
    """The identities, ids or values that it is about."""


def differences(before: Org, after: Org) -> list[Difference]:
    found = (Difference(kind, list(subjects)) for kind, subjects in (*_people(before, after), *_rules(before, after)))
    return [difference for difference in found if difference.subjects]


def _people(before: Org, after: Org) -> Iterator[tuple[Kind, Iterable[str]]]:
    yield "owners removed", [who for who in before.owners if not after.is_owner(who)]
    yield "owners added", [who for who in after.owners if not before.is_owner(who)]
    yield "people removed", [who for who in _listed(before) if not after.admits(who)]
    yield "people added", [who for who in _listed(after) if not before.admits(who)]
    old, new = ({position.id: position for position in org.team.positions} for org in (before, after))
    yield "positions removed", _missing(old, new)
    yield "positions added", _missing(new, old)
    yield "occupants changed", [id for id in new if id in old and old[id].occupant != new[id].occupant]
    yield "restrictions lifted", [id for id in new if id in old and old[id].restricted and not new[id].restricted]
    yield "entry changed", [entry] if (entry := after.resolve(None)) and entry != before.resolve(None) else []


def _rules(before: Org, after: Org) -> Iterator[tuple[Kind, Iterable[str]]]:
    old, new = before.team, after.team
    yield "repositories removed", _missing(old.repositories, new.repositories)
    yield "repositories added", _missing(new.repositories, old.repositories)
    kept = (name for name in new.repositories if name in old.repositories)
    yield "checks changed", [name for name in kept if old.repositories[name].verify != new.repositories[name].verify]
    yield "actions removed", _missing(old.actions, new.actions)
    yield "actions changed", _changed(old.actions, new.actions)
    was, now = ({f"{route.channel} {route.peer_id}": route.open for route in team.routes} for team in (old, new))
    yield "routes removed", _missing(was, now)
    yield "routes opened", [chat for chat, open in now.items() if open and not was.get(chat)]
    yield "schedules removed", _missing(old.schedules, new.schedules)
    yield "schedules changed", _changed(old.schedules, new.schedules)
    limits, earlier = new.policy.budget.model_dump(), old.policy.budget.model_dump()
    yield "budget changed", [f"{key} {earlier[key]:,.12g} → {limits[key]:,.12g}" for key in _changed(earlier, limits)]
    yield "mode changed", [f"{old.policy.mode} → {new.policy.mode}"] if old.policy.mode != new.policy.mode else []


def _listed(org: Org) -> list[str]:
    seated = (identity for position in org.team.positions for identity in position.occupant.identities)
    return list({who.casefold(): who for who in (*org.owners, *org.team.policy.allowed, *seated)}.values())


def _missing(these: Mapping[str, object], there: Mapping[str, object]) -> list[str]:
    return [name for name in these if name not in there]


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name in new if old.get(name) != new[name]]
