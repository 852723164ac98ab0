"""Reading team.yml: the Team, or everything that is wrong with the file."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated

from pydantic import Field

from retinue.adapters.config.document import Unreadable, parse
from retinue.adapters.config.problems import Problem, duplicates, listing, locate, unreadable
from retinue.adapters.config.shapes import keys_at, validate
from retinue.adapters.config.typos import typos
from retinue.domain.config import validation
from retinue.domain.config.policy import Budget, Policy
from retinue.domain.config.repository import Repository
from retinue.domain.config.section import Fault
from retinue.domain.config.team import Acl, Role, Team, or_solo
from retinue.domain.errors import RetinueError
from retinue.domain.values import Value

# A key that is ignored in these sections drops an approver, a check or a limit.
_GUARDS = ("policy", "actions", "repositories", "acl", "roles")
_POSITION_GUARDS = ("monthlyusd", "restricted", "runson")
# Where each key belongs that must not be lost to wrong indentation.
_PLACES = {
    **dict.fromkeys(_GUARDS, "at the top level"),
    **dict.fromkeys(_POSITION_GUARDS, "in a position"),
    **dict.fromkeys(("approvers", "timeoutminutes"), "in an action"),
    **{
        field.replace("_", ""): home
        for section, home in (
            (Policy, "in policy"),
            (Budget, "in policy.budget"),
            (Acl, "in acl"),
            (Repository, "in a repository"),
            (Role, "in a role"),
        )
        for field in section.model_fields
    },
}


class Checked(Value):
    """The result of reading team.yml. Its JSON is the output of `retinue check`."""

    ok: bool
    team: Annotated[Team | None, Field(exclude=True)] = None
    nodes: int = 0
    positions: int = 0
    problems: list[Problem] = Field(default_factory=list)
    warnings: list[Problem] = Field(default_factory=list)

    def require(self) -> Team:
        if self.team is None:
            raise RetinueError(listing("team.yml", self.problems))
        return self.team


def read_team(text: str, presets: Collection[str] | None = None) -> Checked:
    """Reads and checks team.yml. If `presets` lists the ids that exist, any other preset gets a warning."""
    try:
        document = parse(text)
    except Unreadable as error:
        return Checked(ok=False, problems=[unreadable(error)])
    data = or_solo(document.data)
    team, shape_faults = validate(Team, data)
    faults = [*map(_strict_about_guards, shape_faults), *typos(document.data), *validation.faults(data, presets)]
    problems = duplicates(document) + locate(document, (fault for fault in faults if not fault.warning))
    nodes, positions = (len(data[key]) if isinstance(data.get(key), list) else 0 for key in ("nodes", "positions"))
    return Checked(
        ok=not problems,
        nodes=nodes,
        positions=positions,
        problems=sorted(problems, key=lambda problem: problem.line),
        warnings=locate(document, (fault for fault in faults if fault.warning)),
    ).but(team=None if problems else team)


def _strict_about_guards(fault: Fault) -> Fault:
    """An unknown key is a problem if it is a known one in another style or place, or may have been a safeguard."""
    if not fault.warning:
        return fault
    section, key = _bare(fault.at[0]), _bare(fault.at[-1])
    if key in map(_bare, keys_at(Team, fault.at[:-1])):
        return fault._replace(warning=False)
    if key in _PLACES:
        return fault._replace(fix=f"It belongs {_PLACES[key]}; check its indentation.", warning=False)
    guards = get_close_matches(section, _GUARDS, cutoff=0.8) or (
        section == "positions" and get_close_matches(key, _POSITION_GUARDS, cutoff=0.7)
    )
    return fault._replace(warning=not guards)


def _bare(key: str | int) -> str:
    return re.sub(r"[\W_]", "", str(key)[:80]).lower()
