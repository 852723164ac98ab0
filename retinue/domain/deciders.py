"""Who decides when an attempt fails, and what they may do to the Brief."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from retinue.domain.brief import Brief
from retinue.domain.org import Org
from retinue.domain.values import Value

SETTING = re.compile(r"^[ \t]*(verify|protect|accept|base):[ \t]*(\S(?:.*\S)?)\s*$", re.IGNORECASE | re.MULTILINE)
FIELDS = {"verify": "verification", "protect": "protected_files", "accept": "acceptance"}


class Correction(Value):
    wrong: str
    right: str


class DeciderAnswer(Value):
    """What to do about the failed attempt."""

    choice: Literal["revise", "reassign", "give_up", "pass_up"]
    guidance: str = Field(description="What the next attempt must do differently, or why there should be none.")
    position: str | None = Field(None, description="For reassign: who takes over.")
    acceptance: tuple[str, ...] = Field((), description="Acceptance items to add.")
    verification: tuple[str, ...] = Field((), description="Check commands to add.")
    corrections: tuple[Correction, ...] = Field((), description="Checks that you wrote yourself and got wrong.")
    protected_files: tuple[str, ...] = Field((), description="Files to add to those that may not change.")


def deciders(org: Org, position: str, delegator: str | None) -> tuple[str, ...]:
    """The positions that decide on a failed attempt, nearest first."""
    if delegator:
        chain = [delegator, *org.superiors(delegator)]
    else:
        chain = list(org.superiors(position))
        if is_agent(org, position) and not any(is_agent(org, above) for above in chain):
            chain.insert(0, position)
    # An owner at the top of the tree would otherwise be asked twice: as a position, then as an owner.
    top = people_at(org, chain[-1]) if len(chain) > 1 else ()
    return tuple(chain[:-1] if top and all(map(org.is_owner, top)) else chain)


def is_agent(org: Org, position: str) -> bool:
    found = org.position(position)
    return found is not None and found.occupant.kind == "agent"


def people_at(org: Org, position: str) -> tuple[str, ...]:
    found = org.position(position)
    return found.occupant.identities if found and found.occupant.kind == "human" else ()


def revised_by_agent(brief: Brief, answer: DeciderAnswer) -> Brief:
    """The Brief after an agent's revision. An agent only adds, so it cannot pass by lowering the bar."""
    return brief.but(
        requirements=union(brief.requirements, [answer.guidance]),
        acceptance=union(brief.acceptance, answer.acceptance),
        verification=union(brief.verification, answer.verification),
        protected_files=union(brief.protected_files, answer.protected_files),
    )


def revised_by_person(brief: Brief, note: str) -> Brief:
    """The Brief after a person's note.

    Lines such as `verify: pytest -q` or `protect: none` replace that list; the rest is guidance.
    """
    replaced: dict[str, tuple[str, ...]] = {}
    for key, value in SETTING.findall(note):
        if field := FIELDS.get(key.lower()):
            replaced[field] = union(replaced.get(field, ()), [] if value.lower() == "none" else [value])
    return brief.but(requirements=union(brief.requirements, [SETTING.sub("", note)]), **replaced)


def union(kept: Iterable[str], added: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*kept, *(item.strip() for item in added if item.strip())]))
