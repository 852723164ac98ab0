"""Who may send mail to whom. The first rule that matches decides."""

from typing import get_args

from retinue.domain.config.section import quoted
from retinue.domain.config.team import MailKind
from retinue.domain.org import Org, Ruling

KINDS: tuple[MailKind, ...] = get_args(MailKind)


def check_mail(org: Org, sender: str, recipient: str, kind: str) -> Ruling:
    if org.position(sender) is None:
        return Ruling.refuse("SENDER_NOT_FOUND", f"{quoted(sender)} is not a position. Use an id from team.yml.")
    if (position := org.position(recipient)) is None:
        return Ruling.refuse("RECIPIENT_NOT_FOUND", f"{quoted(recipient)} is not a position. Use an id from team.yml.")
    if kind not in KINDS:
        return Ruling.refuse("ACL_DENY", f"{quoted(kind)} is not a kind of mail. Use one of {', '.join(KINDS)}.")
    if block := org.blocked_by(recipient):
        return Ruling.refuse("ACL_DENY", f"{recipient} is covered by the acl.block on {block}. An owner can lift it.")
    if position.restricted:
        return Ruling.refuse("ACL_DENY", f"{recipient} is restricted and takes no mail. Write to its lead instead.")
    source, destination = org.node_of(sender), org.node_of(recipient)
    if source == destination:
        return Ruling.allow(recipient, f"Both sit on {source}.")
    if source == org.team.org:
        return Ruling.allow(recipient, f"{sender} sits on the root node, which may write to everyone.")
    if org.is_above(sender, recipient) or org.is_above(recipient, sender):
        return Ruling.allow(recipient, f"{sender} and {recipient} are on one reporting line.")
    for rule in org.team.acl.allow_cross_team:
        if kind in rule.scopes and org.within(sender, rule.from_) and org.within(recipient, rule.to):
            return Ruling.allow(recipient, f"acl.allowCrossTeam permits {kind} mail from {rule.from_} to {rule.to}.")
    return Ruling.refuse(
        "ACL_DENY",
        f"No rule permits {kind} mail from {source} to {destination}. Ask a superior of both to relay it, "
        f"or add {{from: {source}, to: {destination}, scopes: [{kind}]}} to acl.allowCrossTeam.",
    )
