"""Explains what becomes of a chat message: whether the gate lets it in, and which position gets it."""

from datetime import UTC, datetime

from retinue.domain.chat import Address, Trigger
from retinue.domain.gate import gate, identity_on
from retinue.domain.org import Org, Ruling

_ADMITTED = {
    "owner": "The sender is an owner",
    "allowed": "The sender is in policy.allowed",
    "position": "The sender holds a position",
    "open-route": "The route is open to everyone in this chat",
    "admission": "This chat's row in policy.admission lets the message in",
}
_REFUSED = {
    "group-require-mention": "In a group, only a mention of Retinue or a reply to it counts. Mention it.",
    "not-whitelisted": "{sender} is not an owner, is not in policy.allowed and holds no position. "
    "Add them to policy.allowed, or give this chat a route with `open: true`.",
    "admission-ignored": "This chat's row in policy.admission ignores such a message from {sender}. "
    "Change that row, or have someone in policy.allowed mention Retinue.",
    "mode-off": "The message would be unrequested work, and policy.mode is off. Set it to auto.",
    "mode-observe": "A model only assesses the message, because policy.mode is observe. Set it to auto.",
    "no-rule-matched": "The message would be unrequested work, and no rule is enabled. Add one to policy.rules.",
}
_ANY_TIME = datetime.fromtimestamp(0, UTC)


def route(org: Org, channel: str, peer: str, sender: str, *, direct: bool, mentioned: bool) -> Ruling:
    """Pass a sample message through the real gate, and explain the result.

    The sender is a user id, or an identity on this channel.
    """
    identity = identity_on(channel, sender)
    address = Address(channel=channel, peer=peer, direct=direct)
    message = Trigger(id="", address=address, sender=identity, text="", addressed=direct or mentioned, at=_ANY_TIME)
    standing, policy = gate(org, message), org.team.policy
    refusal = None if standing.strength else standing.rule
    if standing.strength == "inferred" and not any(rule.enabled for rule in policy.rules):
        refusal = "no-rule-matched"
    elif standing.strength == "inferred" and policy.mode == "observe":
        refusal = "mode-observe"
    if refusal:
        return Ruling.refuse(refusal, _REFUSED[refusal].format(sender=identity))
    assessed = ", if a model finds that it matches policy.rules" if standing.strength == "inferred" else ""
    return _route_to_position(org, channel, peer, _ADMITTED[standing.rule] + assessed)


def _route_to_position(org: Org, channel: str, peer: str, admitted: str) -> Ruling:
    bound = org.route(channel, peer)
    target = bound.target if bound else org.team.entry
    if bound:
        rule = f"The route for {channel} {peer} targets {target}"
    elif target:
        rule = f"No route claims this chat, so it goes to the entry, {target}"
    else:
        rule = "No route claims this chat and there is no entry, so it goes to the first node with an orchestrator"
    position = org.position(org.resolve(target) or "")
    if position is None:
        return Ruling.refuse(
            "no-orchestrator-on-chain",
            f"{rule}, but no orchestrator is there to take it. "
            f"Give a node an orchestratorPosition, or name a position as the {'target' if bound else 'entry'}.",
        )
    taker = "" if position.id == target else f"; the nearest orchestrator is {position.id}"
    guest = " That position is restricted." if position.restricted else ""
    return Ruling.allow(position.id, f"{admitted}. {rule}{taker}.{guest}")
