"""How the parts of team.yml must fit together.

These checks read the file's plain data and step over whatever has the wrong shape, so that one run reports a
broken reference beside a broken shape instead of hiding it behind one.
"""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

from retinue.domain.config.actions import PLACEHOLDER
from retinue.domain.config.section import Fault, Location, did_you_mean, quoted
from retinue.domain.config.team import or_solo, preset_id

Data = dict[str, Any]
Entries = list[tuple[Location, Data]]

# Every suggestion reads all ids, which in a large and badly broken file would take minutes.
_COMPARISONS = 50_000


def faults(data: Data, presets: Collection[str] | None = None) -> list[Fault]:
    return list(_Check(or_solo(data), presets).all())


class _Check:
    def __init__(self, data: Data, presets: Collection[str] | None) -> None:
        self.data = data
        self.presets = presets
        self.node_entries = _entries(data, "nodes")
        self.position_entries = _entries(data, "positions")
        self.nodes = _by_id(self.node_entries)
        self.positions = _by_id(self.position_entries)
        self.targets = self.nodes | self.positions
        self.comparisons_left = _COMPARISONS

    def all(self) -> Iterator[Fault]:
        organisation = chain(self.ids(), self.tree(), self.seats(), self.occupants())
        return chain(organisation, self.names(), self.routes(), self.acl(), self.actions(), self.schedules())

    def ids(self) -> Iterator[Fault]:
        rules = _entries(self.data, "policy", "rules")
        for noun, entries in (("node", self.node_entries), ("position", self.position_entries), ("rule", rules)):
            seen = set()
            for at, entry in entries:
                if (id := _text(entry.get("id"))) and id in seen:
                    yield Fault((*at, "id"), f"Another {noun} already has the id {quoted(id)}.", "Rename one of them.")
                seen.add(id)
        for id, at in self.positions.items():
            if id in self.nodes:
                message = f"{quoted(id)} is both a node and a position; as a target it means the position."
                yield Fault((*at, "id"), message, "Rename one of them.", warning=True)
        if at := self.targets.get("auto", ()):
            yield Fault((*at, "id"), "As a target, 'auto' means the best match.", "Choose another id.", warning=True)

    def names(self) -> Iterator[Fault]:
        named: dict[str, str] = {}
        names = self.data.get("names")
        for name, written in names.items() if isinstance(names, dict) else ():
            for identity in filter(None, map(_text, written if isinstance(written, list) else [written])):
                if (first := named.setdefault(identity.casefold(), name)) != name:
                    message = f"{quoted(identity)} is already called {quoted(first)}."
                    yield Fault(("names", name), message, "List each identity under one name.")

    def tree(self) -> Iterator[Fault]:
        root = _text(self.data.get("org"))
        yield from self.refers(("org",), root, self.nodes, "node")
        parents: dict[str, str] = {}
        for at, node in self.node_entries:
            id = _text(node.get("id")) or ""
            for index, child in enumerate(map(_text, _list(node.get("children")))):
                here = (*at, "children", index)
                if child is None or child not in self.nodes:
                    yield from self.refers(here, child, self.nodes, "node")
                elif child == root:
                    yield Fault(here, f"The root node {quoted(root)} cannot have a parent.", "Remove it from children.")
                elif child in parents:
                    message = f"{quoted(child)} is already a child of {quoted(parents[child])}."
                    yield Fault(here, message, "A node has one parent: list it once.")
                else:
                    parents[child] = id
        # Without a root or a readable list of children, sound nodes would look like orphans.
        if root in self.nodes and all(isinstance(node.get("children") or [], list) for _, node in self.node_entries):
            for id, at in self.nodes.items():
                if id != root and id not in parents:
                    fix = f"Add it to the children of {quoted(root)} or of a node below."
                    yield Fault((*at, "id"), f"The node {quoted(id)} has no parent.", fix)
        for cycle in _cycles(parents):
            message = f"These nodes contain each other, apart from the root: {', '.join(map(quoted, cycle[:10]))}."
            yield Fault((*self.nodes[cycle[0]], "id"), message, "Move one of them to the children of a node outside.")

    def seats(self) -> Iterator[Fault]:
        """Check that each position either leads one node or is a member of one."""
        led: dict[str, str] = {}
        for at, node in self.node_entries:
            here, lead = (*at, "orchestratorPosition"), _text(node.get("orchestratorPosition"))
            yield from self.refers(here, lead, self.positions, "position")
            if lead and lead in led:
                fix = "Give this node another orchestrator, or none: the nearest one above then takes its work."
                yield Fault(here, f"{quoted(lead)} already leads {quoted(led[lead])}.", fix)
            elif lead:
                led[lead] = _text(node.get("id")) or ""
        for at, position in self.position_entries:
            id, team = _text(position.get("id")), position.get("teamId")
            if id in led and team is not None:
                message = f"{quoted(id)} leads {quoted(led[id])}, so it cannot also be a member."
                yield Fault((*at, "teamId"), message, "Remove its teamId.")
            elif team is not None:
                yield from self.refers((*at, "teamId"), team, self.nodes, "node")
            elif id and id not in led and self.nodes:
                fix = "Give it a teamId, or make it a node's orchestratorPosition."
                yield Fault(at, f"The position {quoted(id)} is on no node.", fix)

    def occupants(self) -> Iterator[Fault]:
        for at, position in self.position_entries:
            occupant = _mapping(position.get("occupant"))
            if occupant.get("kind") == "human" and occupant.get("im") in (None, []):
                fix = "Add im: {channel: telegram, userId: 1001}, with their own channel and user id."
                yield Fault((*at, "occupant", "im"), "A person needs an account to be reached at.", fix)
            elif occupant.get("kind") == "agent" and occupant.get("preset") is None:
                yield Fault((*at, "occupant", "preset"), "An agent needs a preset.", "Add one, such as preset: coder.")
            elif occupant.get("kind") == "agent":
                yield from self.preset((*at, "occupant", "preset"), occupant["preset"])
        for name in _mapping(self.data.get("roles")):
            yield from self.preset(("roles", name), name)

    def routes(self) -> Iterator[Fault]:
        yield from self.refers(("entry",), self.data.get("entry"), self.targets, "position or node")
        repositories = _mapping(self.data.get("repositories"))
        for name, written in repositories.items():
            by = _mapping(_mapping(written).get("review")).get("by")
            yield from self.refers(("repositories", name, "review", "by"), by, self.positions, "position")
        seen = set()
        for at, route in _entries(self.data, "routes"):
            yield from self.refers((*at, "target"), route.get("target"), self.targets, "position or node")
            yield from self.refers((*at, "repository"), route.get("repository"), repositories, "repository")
            chat = _text(route.get("channel")), _text(route.get("peerId"))
            if all(chat) and chat in seen:
                yield Fault(at, "An earlier route claims this chat, and wins.", "Remove one of the two.", warning=True)
            seen.add(chat)

    def acl(self) -> Iterator[Fault]:
        for at, rule in _entries(self.data, "acl", "allowCrossTeam"):
            for end in ("from", "to"):
                yield from self.refers((*at, end), rule.get(end), self.nodes, "node")
        for at, rule in _entries(self.data, "acl", "block"):
            yield from self.refers((*at, "to"), rule.get("to"), self.targets, "position or node")

    def actions(self) -> Iterator[Fault]:
        for name, action in _mapping(self.data.get("actions")).items():
            arguments = _mapping(_mapping(action).get("arguments"))
            for index, word in enumerate(_list(_mapping(action).get("run"))[1:], start=1):
                for unknown in PLACEHOLDER.findall(_text(word) or ""):
                    if unknown not in arguments:
                        message = f"{{{unknown}}} is not an argument, so it is passed as it stands."
                        fix = f"{self.suggest(unknown, arguments)}To have it filled in, declare it under arguments."
                        yield Fault(("actions", name, "run", index), message, fix, warning=True)

    def schedules(self) -> Iterator[Fault]:
        repositories = _mapping(self.data.get("repositories"))
        for name, written in _mapping(self.data.get("schedules")).items():
            at, schedule = ("schedules", name), _mapping(written)
            yield from self.refers((*at, "position"), schedule.get("position"), self.positions, "position")
            yield from self.refers((*at, "repository"), schedule.get("repository"), repositories, "repository")

    def preset(self, at: Location, written: Any) -> Iterator[Fault]:
        if (
            self.presets is not None
            and _text(written)
            and (id := preset_id(written.partition("@")[0])) not in self.presets
        ):
            fix = f"{self.suggest(id, self.presets)}Create presets/{id}.yml in the home before it is given work."
            yield Fault(at, f"There is no preset {quoted(id)}.", fix, warning=True)

    def refers(self, at: Location, written: Any, known: Collection[str], noun: str) -> Iterator[Fault]:
        if not _text(written) or written in known:
            return
        if noun == "node" and written in self.positions:
            yield Fault(
                at, f"{quoted(written)} is a position.", "Name a node here. A position joins one by its teamId."
            )
        elif noun == "position" and written in self.nodes:
            yield Fault(at, f"{quoted(written)} is a node.", "Name a position here.")
        else:
            fix = f"{self.suggest(written, known)}Name a {noun} that this file defines, or define this one."
            yield Fault(at, f"There is no {noun} {quoted(written)}.", fix)

    def suggest(self, word: str, known: Collection[str]) -> str:
        self.comparisons_left -= len(known)
        return did_you_mean(word, known) if self.comparisons_left > 0 else ""


def _cycles(parents: dict[str, str]) -> Iterator[list[str]]:
    visited_from: dict[str, str] = {}
    for start in parents:
        trail, node = [], start
        while node in parents and node not in visited_from:
            visited_from[node] = start
            trail.append(node)
            node = parents[node]
        if visited_from.get(node) == start:
            yield trail[trail.index(node) :]


def _entries(data: Data, *keys: str) -> Entries:
    value: Any = data
    for key in keys:
        value = _mapping(value).get(key)
    return [((*keys, index), entry) for index, entry in enumerate(_list(value)) if isinstance(entry, dict)]


def _by_id(entries: Entries) -> dict[str, Location]:
    return {id: at for at, entry in entries if (id := _text(entry.get("id")))}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _mapping(value: Any) -> Data:
    return value if isinstance(value, dict) else {}
