"""Opening a root Ticket for an accepted Trigger. Only this module makes a Mandate."""

import re

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Assessment, Decision
from retinue.domain.base_branch import asks_for_backport
from retinue.domain.brief import Brief
from retinue.domain.chat import Trigger
from retinue.domain.errors import Refused
from retinue.domain.gate import listed
from retinue.domain.git_urls import same_repository
from retinue.domain.inputs import Input
from retinue.domain.mandate import Mandate
from retinue.domain.setup import Setup
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import Chats
from retinue.operations.messages import status
from retinue.operations.messages.outbox import direct_chats
from retinue.operations.messages.timeline import log
from retinue.operations.tickets import pull_requests, uploads
from retinue.operations.tickets.follow_ups import require_text
from retinue.operations.tickets.lifecycle import new_ticket, open_ticket
from retinue.operations.tickets.repository_choice import NO_REPOSITORY, ask_which_repository, chosen, spelled

NAMED_REPOSITORY = re.compile(r"(?:^|\s)repo[:：]( ?)(\S+)", re.IGNORECASE)


def requested(tx: Transaction, trigger: Trigger, rule: str, background: str = "") -> Decision:
    """Open a Ticket for work that an admitted sender asked for."""
    task = trigger.words or tx.phrase("do as quoted")
    require_text(task)
    review = next((each for each in pull_requests.reviews_on(tx, trigger) if each.reviewed), None)
    known = [prompts.quotation(trigger), prompts.earlier_review(review) if review else "", background]
    known.append(prompts.SPOKEN if trigger.spoken else "")
    brief = Brief(task=task, background="\n\n".join(filter(None, known)))
    ticket = _from_channel(tx, trigger, brief, mandate(tx, trigger, rule, brief, *routed(tx, trigger)))
    if not (trigger.repository or _bound_repository(tx, trigger)):
        # With a space it may be prose, as in "in this repo: fix the tests".
        typed = (name for space, name in NAMED_REPOSITORY.findall(trigger.text) if not space)
        unknown = None if _named_repository(tx, trigger) else next(typed, None)
        if unknown and spelled(unknown, [NO_REPOSITORY]):
            chosen(tx, ticket, unknown)
        else:
            ask_which_repository(tx, ticket, mistyped=unknown)
    return Decision("accept", f"asked for by a sender admitted as {rule}", ticket.id)


def inferred(tx: Transaction, trigger: Trigger, rule: str, assessment: Assessment) -> Ticket:
    """Open a Ticket for work that nobody asked for.

    Its Brief is the assessed scope, the message is only data, and no action may run.
    """
    rules = [each.instruction for each in tx.org.team.policy.rules if each.id in assessment.matched]
    brief = Brief(
        task=f"{assessment.title}\n\n{assessment.scope}",
        background=prompts.overheard(trigger),
        constraints=(prompts.STAY_IN_SCOPE, *rules),
    )
    granted = mandate(tx, trigger, rule, brief, *routed(tx, trigger))
    narrow = granted.but(strength="inferred", rules=assessment.matched, actions=())
    requesters = (trigger.sender,) if listed(tx.org, trigger) else tx.org.owners
    return _from_channel(tx, trigger, brief, narrow, requesters=requesters)


def mandate(
    tx: Transaction, trigger: Trigger, rule: str, brief: Brief, position: str, repository: str | None
) -> Mandate:
    config = tx.org.team
    return Mandate(
        policy_version=tx.teams.version(),
        sender=trigger.sender,
        trigger=trigger.id,
        rule=rule,
        scope=brief.task,
        routed_to=position,
        repositories=(repository,) if repository else tuple(config.repositories),
        actions=tuple(config.actions),
        budget=config.policy.budget,
    )


def new_root(
    tx: Transaction, granted: Mandate, brief: Brief, requesters: tuple[str, ...] = (), position: str | None = None
) -> Ticket:
    """A root Ticket that is not stored yet. Its requester is the Mandate's sender, unless others are named."""
    ticket = new_ticket(tx, granted, brief, position or granted.routed_to, requesters or (granted.sender,))
    return ticket.but(repository=granted.repositories[0] if len(granted.repositories) == 1 else None)


def open_root(tx: Transaction, ticket: Ticket) -> Ticket:
    starter = WorkflowRef.thread(ticket.thread) if ticket.thread else None
    return open_ticket(tx, ticket, ticket.mandate.sender, starter)


def _from_channel(
    tx: Transaction, trigger: Trigger, brief: Brief, granted: Mandate, requesters: tuple[str, ...] = ()
) -> Ticket:
    thread = trigger.address.thread
    if trigger.kind == "message":
        chats = Chats(origin=trigger.address)
    else:
        # An event or failing checks have no conversation and nobody to ask, so that work is for the owners.
        direct = (chat for chat in direct_chats(tx.org.owners) if chat.channel != trigger.address.channel)
        chats, requesters = Chats(latest=trigger.report_to or next(direct, None)), tx.org.owners
    ticket = new_root(tx, granted, brief, requesters).but(thread=thread, chats=chats)
    route = tx.org.route(trigger.address.channel, trigger.address.peer)
    # Work that follows a merged or closed pull request belongs where that went.
    if base := (trigger.pull and trigger.pull.base) or (route and route.base):
        ticket = ticket.but(setup=Setup(route_base=base))
    ticket = open_root(tx, _on_pull_request(tx, ticket, trigger))
    attach(tx, ticket, trigger)
    acknowledge(tx, ticket, trigger)
    return ticket


def attach(tx: Transaction, ticket: Ticket, trigger: Trigger) -> None:
    """Give a new Ticket the files that came with its request."""
    if files := trigger.attachments:
        tx.inputs.add(ticket.id, Input(kind="note", sender=trigger.sender, text="Attached:", attachments=files))
        log(tx, ticket, "message", uploads.named(tx, "", files), trigger.sender)


def acknowledge(tx: Transaction, ticket: Ticket, trigger: Trigger) -> None:
    # The Thread is awake already, so it acknowledges sooner than the Ticket could.
    words = tx.phrase("accepted", ticket=ticket.id, position=ticket.position)
    if address := ticket.chats.current:
        status.acknowledge(tx, ticket, trigger.id, address, words, WorkflowRef.thread(trigger.address.thread))


def _on_pull_request(tx: Transaction, ticket: Ticket, trigger: Trigger) -> Ticket:
    """The Ticket, starting from the open pull request where it was asked for. A backport starts from its own base."""
    backport = asks_for_backport(ticket.brief.task)
    if backport and trigger.pull and trigger.pull.fork and trigger.pull.state != "merged":
        # A backport's sandbox has only the repository's own branches, so its agent could only guess at the change.
        raise Refused("PERMISSION_DENIED", tx.phrase("backport of a fork"))
    if backport or not (trigger.pull and trigger.pull.state == "open"):
        return ticket
    # Only an admitted person's word moves a person's branch, and a Ticket's branch is that Ticket's alone.
    owners = pull_requests.owners(tx, trigger)
    if not (ticket.mandate.strength == "explicit" and listed(tx.org, trigger) and all(each.ended for each in owners)):
        return ticket.but(started_on=trigger.pull.but(branch=None))
    return ticket.but(started_on=trigger.pull, described=owners[0].described if owners else ticket.described)


def routed(tx: Transaction, trigger: Trigger) -> tuple[str, str | None]:
    """The position that takes the Trigger, and the repository if anything names one."""
    bound = tx.org.route(trigger.address.channel, trigger.address.peer)
    position = tx.org.resolve(bound.target if bound else None)
    if position is None:
        raise Refused("no-orchestrator-on-chain", "No position takes work here; an owner must add a route in team.yml.")
    return position, routed_repository(tx, trigger)


def routed_repository(tx: Transaction, trigger: Trigger) -> str | None:
    if repository := _bound_repository(tx, trigger):
        return repository
    if url := trigger.repository:
        # A repository that is not in team.yml has no checks of its own, and goes by its address.
        return next((name for name, found in tx.org.team.repositories.items() if same_repository(found.url, url)), url)
    return _named_repository(tx, trigger)


def _bound_repository(tx: Transaction, trigger: Trigger) -> str | None:
    return bound.repository if (bound := tx.org.route(trigger.address.channel, trigger.address.peer)) else None


def _named_repository(tx: Transaction, trigger: Trigger) -> str | None:
    names = (spelled(name, tx.org.team.repositories) for _, name in NAMED_REPOSITORY.findall(trigger.text))
    return next(filter(None, names), None)
