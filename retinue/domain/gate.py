"""The gate: the rules that decide whether a Trigger may start work. They run again before an old Mandate is used."""

from typing import Literal, NamedTuple

from retinue.domain.chat import ROOM, Trigger
from retinue.domain.config.policy import Admission, among
from retinue.domain.mandate import Mandate
from retinue.domain.org import Org

AdmittedAs = Literal["owner", "allowed", "position", "open-route"]

EVERY_PULL_REQUEST = "review.everyPullRequest"
"""The rule of a Mandate for a review that the repository's settings ask for."""


class Standing(NamedTuple):
    """The gate's result for one Trigger, with the rule that decided it."""

    strength: Literal["explicit", "inferred"] | None
    """`explicit` is accepted at once, `inferred` must pass an assessment, and None is refused."""
    rule: str


def gate(org: Org, trigger: Trigger) -> Standing:
    standing = _standing(org, trigger)
    if standing.strength == "inferred" and org.team.policy.mode == "off":
        return Standing(None, "mode-off")
    return standing


def identity_on(channel: str, sender: str) -> str:
    """A sender's identity. Only the room, where people sign in, can speak for an identity from elsewhere."""
    return sender if channel == ROOM or sender.startswith(f"{channel}:") else f"{channel}:{sender}"


def admission(org: Org, channel: str, peer: str, sender: str) -> AdmittedAs | None:
    """The strongest rule that admits a sender in this chat, given by user id or by identity."""
    identity = identity_on(channel, sender)
    if org.is_owner(identity):
        return "owner"
    if org.is_allowed(identity):
        return "allowed"
    if org.positions_of(identity):
        return "position"
    bound = org.route(channel, peer)
    return "open-route" if bound and bound.open else None


def listed(org: Org, trigger: Trigger) -> str | None:
    """The rule that admits the sender as a person."""
    return admission(org, trigger.address.channel, trigger.address.peer, trigger.sender) if trigger.human else None


def trusted_machine(org: Org, trigger: Trigger) -> bool:
    return trigger.kind in ("checks", "base") or (not trigger.human and among(trigger.sender, org.team.policy.bots))


def _standing(org: Org, trigger: Trigger) -> Standing:
    # Only a row opens a chat to unrequested work, so by default small talk costs no model call.
    row = _row(org, trigger)
    if trigger.kind == "checks":
        return _by_cell(row.unlisted_unaddressed) if row else Standing(None, "not-human")
    if trigger.kind == "event" and org.is_allowed(trigger.sender):
        return Standing("explicit", "allowed")
    if not trigger.human:
        heard = trusted_machine(org, trigger) and (trigger.addressed or row)
        return Standing("inferred", "bot") if heard else Standing(None, "not-human")
    rule = listed(org, trigger)
    if rule and trigger.addressed:
        return Standing("explicit", rule)
    if row is None or trigger.aside:
        return Standing(None, "not-whitelisted" if trigger.addressed else "group-require-mention")
    if rule:
        return _by_cell(row.listed_unaddressed)
    return _by_cell(row.unlisted_addressed if trigger.addressed else row.unlisted_unaddressed)


def _row(org: Org, trigger: Trigger) -> Admission | None:
    address = trigger.address
    rows = org.team.policy.admission.get(address.channel, {})
    return rows.get(address.peer) or rows.get(trigger.row or ("direct" if address.direct else "other"))


def _by_cell(cell: Literal["explicit", "inferred", "ignore"]) -> Standing:
    return Standing(None, "admission-ignored") if cell == "ignore" else Standing(cell, "admission")


def still_listed(org: Org, sender: str, rule: str) -> bool:
    """Whether the list that admitted a sender still has them. Their Mandate then stands, whatever its Trigger was."""
    lists = {"owner": org.is_owner, "allowed": org.is_allowed, "position": org.positions_of}
    return rule in lists and bool(lists[rule](sender))


def lapse(org: Org, mandate: Mandate, trigger: Trigger) -> str | None:
    """Why today's policy would not grant this Mandate. None if it still would."""
    if mandate.strength == "explicit":
        still = gate(org, trigger.but(addressed=True)).strength == "explicit"
        return None if still else f"{mandate.sender} is no longer admitted"
    if mandate.rule == EVERY_PULL_REQUEST:
        return None
    policy = org.team.policy
    if policy.mode != "auto":
        return "unrequested work is no longer taken up"
    if gate(org, trigger).strength is None:
        return "messages like the one that began it are no longer admitted"
    if gone := set(mandate.rules) - {rule.id for rule in policy.rules if rule.enabled}:
        return f"the rule {', '.join(sorted(gone))} is no longer enabled"
    return None
