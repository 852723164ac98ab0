"""Who may hand work to whom, what a Brief must hold, and whom `auto` picks."""

import math
import re
from collections.abc import Mapping

from retinue.domain.brief import Brief
from retinue.domain.config.section import quoted
from retinue.domain.config.team import Position
from retinue.domain.errors import Refused
from retinue.domain.org import Org, Ruling
from retinue.domain.scope import commands, scopes

# A letter or digit of a script that puts spaces between words. Thai, Chinese, Japanese and Korean text does
# not mark where a word ends, so a tag may touch it.
_SPACED = re.compile(r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]")


def check_brief(brief: Brief) -> None:
    faults = [] if brief.task.strip() else ["task must say what to do"]
    required = {"requirements": brief.requirements, "acceptance": brief.acceptance}
    optional = {
        "constraints": brief.constraints,
        "protectedFiles": brief.protected_files,
        "verification": brief.verification,
    }
    faults += [f"{name} needs at least one item" for name, items in required.items() if not items]
    for name, items in (required | optional).items():
        faults += [f"{name}[{index}] is blank" for index, item in enumerate(items) if not item.strip()]
    if not 1 <= brief.timeout_minutes < math.inf:
        faults.append("timeoutMinutes must be a number from 1 up")
    if faults:
        raise Refused("BRIEF_INVALID", f"Correct the Brief and send it again: {'; '.join(faults)}.")


def check_delegation(org: Org, caller: str, target: str) -> Ruling:
    """Rule on whether `caller` may delegate to `target`.

    The target is a position, or a node, which stands for the nearest orchestrator on or above it.
    """
    if not org.leads(caller):
        return _not_orchestrator(org, caller)
    position = org.position(org.resolve(target) or "")
    if position is None:
        problem = (
            "is a node with no orchestrator on or above it" if org.is_node(target) else "is not a position or node"
        )
        return Ruling.refuse("TARGET_NOT_FOUND", f"{quoted(target)} {problem}. Name a position below {caller}.")
    who = target if position.id == target else f"{position.id}, who takes the work of {target},"
    node = org.node_of(caller)
    if position.id == caller:
        return Ruling.refuse("OUT_OF_SUBTREE", f"{who} cannot delegate to itself. Name a position below it.")
    if not org.within(position.id, node):
        return Ruling.refuse(
            "OUT_OF_SUBTREE",
            f"{who} is outside {node}, which {caller} leads. Ask a superior of both to relay the work.",
        )
    levels, limit = org.depth(org.node_of(position.id)) - org.depth(node), org.team.acl.delegation_depth_max
    if levels > limit:
        return Ruling.refuse(
            "DEPTH_EXCEEDED",
            f"{who} is {levels} levels below {caller}, and acl.delegationDepthMax is {limit}. "
            "Delegate to an orchestrator in between, or raise the limit.",
        )
    if position.restricted:
        return Ruling.refuse("ACL_DENY", f"{who} is restricted and takes no delegated work. Name another position.")
    if block := org.blocked_by(position.id):
        return Ruling.refuse("ACL_DENY", f"{who} is covered by the acl.block on {block}. Name another position.")
    if not commands(org, caller, position.id):
        return Ruling.refuse(
            "AUTHORITY_EXCEEDED", f"{who} is beyond the authority of {caller}. {_authority_hint(org, caller)}"
        )
    return Ruling.allow(position.id, f"{who} is inside {node}, which {caller} leads, at depth {levels} of {limit}.")


def targets(org: Org, caller: str) -> list[Position]:
    """The positions that `caller` may delegate to."""
    allowed = (id for id in org.subordinates(caller) if check_delegation(org, caller, id).allowed)
    return [position for id in allowed if (position := org.position(id))]


def choose(org: Org, caller: str, brief: Brief, load: Mapping[str, int]) -> Ruling:
    """The target for `auto`: most capability tags named in the Brief, then least load, then first id."""
    if not org.leads(caller):
        return _not_orchestrator(org, caller)
    text = "\n".join((brief.task, brief.background, *brief.requirements, *brief.acceptance, *brief.constraints))
    text = text.casefold()
    profiles = {each.id: {tag.strip().casefold() for tag in each.capability_profile} for each in targets(org, caller)}
    offered = set[str]().union(*profiles.values())
    named = {tag for tag in offered if _mentions(text, tag)}
    matches = {id: tags & named for id, tags in profiles.items() if tags & named}
    if not matches:
        hint = f", or use some of these tags: {', '.join(sorted(offered)[:30])}" if offered else ""
        return Ruling.refuse(
            "TARGET_NOT_FOUND",
            f"The Brief names no capabilityProfile tag of a position that {caller} may delegate to. "
            f"Name the target yourself{hint}.",
        )
    ranked = sorted(matches, key=lambda id: (-len(matches[id]), load.get(id, 0), id))
    best, *others = (f"{id} (matches {', '.join(sorted(matches[id]))}; load {load.get(id, 0)})" for id in ranked[:4])
    ahead = f", ahead of {', '.join(others)}" if others else ""
    return Ruling.allow(ranked[0], f"By most tags, then least load, then id: {best}{ahead}.")


def _mentions(text: str, tag: str) -> bool:
    """Whether the text has the tag as a whole word: `java` is not in `javascript`, nor `c` in `c++`."""
    if tag not in text:
        return False
    before = f"(?<!{_SPACED.pattern})" if _SPACED.match(tag[0]) else ""
    behind = f"(?!{_SPACED.pattern}|\\+\\+|#)" if _SPACED.match(tag[-1]) else ""
    return re.search(before + re.escape(tag) + behind, text) is not None


def _authority_hint(org: Org, caller: str) -> str:
    """Explain what limits the caller's authority, and how to get past that."""
    if (position := org.position(caller)) and position.restricted:
        return "A restricted position delegates to nobody; an owner can lift that in team.yml."
    authority = scopes(org, caller).authority
    if authority == "self":
        return "Its role's authority is self, so it delegates to nobody; an owner can widen that under roles."
    return f"Its role's authority is {authority}, which reaches only direct reports. Delegate to the lead in between."


def _not_orchestrator(org: Org, caller: str) -> Ruling:
    if org.position(caller) is None:
        return Ruling.refuse("NOT_ORCHESTRATOR", f"{quoted(caller)} is not a position. Name one that leads a node.")
    return Ruling.refuse(
        "NOT_ORCHESTRATOR", f"{caller} leads no node, and only orchestrators delegate. Do the work, or tell your lead."
    )
