"""Tickets and Requests as text."""

import shlex

from retinue.cli.listing import listing, state
from retinue.cli.terminal import indented
from retinue.domain.artifact import size_in_words
from retinue.domain.text.cards import price
from retinue.domain.timeline import Event
from retinue.domain.values import clip, clip_middle
from retinue.operations.admin.views import ArtifactView, DecisionView, RequestView, TicketDetail, Why

UNREMARKABLE = ("dispatched", "resumed", "paused", "asked", "retried")
IN_FULL = ("attempt failed", "revised", "action ended", "undelivered", "set up", "prepare failed")


def event(happened: Event, names: dict[str, str]) -> str:
    first, _, rest = happened.note.strip().partition("\n")
    line = f"{happened.at.astimezone():%H:%M:%S}  {happened.ticket}  {names[happened.by]}  {happened.kind}"
    if happened.kind in IN_FULL:
        return "\n".join(filter(None, [f"{line}: {first}", indented(clip_middle(rest, 1200), 10)]))
    return f"{line}: {clip(first, 110)}" if first else line


def outcome(ticket: TicketDetail) -> str:
    retry = f", retry {ticket.attempt}" if ticket.attempt else ""
    lines = [f"{ticket.id}  {state(ticket)}  {ticket.position}{retry}  {ticket.title}"]
    if ticket.findings:
        lines += ["", *ticket.findings]
    if ticket.result:
        lines += ["", ticket.result.strip(), ""]
    if ticket.pull_request:
        lines.append(f"Review  {ticket.pull_request}")
    if ticket.branch:
        lines.append(f"Branch  {ticket.branch} at {(ticket.commit or '')[:10]} in {ticket.repository}")
    for other in ticket.deliveries:
        lines += filter(None, [other.url and f"Review  {other.url}", f"Branch  {other.branch} in {other.repository}"])
    if ticket.files:
        lines.append(f"Files   {clip(', '.join(ticket.files), 1000)}")
    elif ticket.repository and ticket.state == "completed":
        lines.append("Files   none changed")
    lines += map(artifact, ticket.artifacts)
    if any(not file.path for file in ticket.artifacts):
        lines.append(f"        To save: retinue save {ticket.id}")
    for check in ticket.checks:
        verdict = "passed" if check.passed else f"exited with {check.exit_code}"
        lines += filter(None, [f"Check   {check.command}: {verdict}", indented(clip_middle(check.output, 1500), 8)])
    lines += [f"Undelivered  {note}" for note in ticket.undelivered]
    lines.append(f"Cost    {ticket.usage.tokens:,} tokens, {price('en', ticket.usage)}")
    return "\n".join(lines)


def artifact(file: ArtifactView) -> str:
    return f"{'Saved' if file.path else 'Sent':8}{file.path or file.name} ({size_in_words(file.size)})"


def detail(ticket: TicketDetail) -> str:
    timeline = "\n".join(event(each, ticket.names) for each in ticket.timeline if each.kind not in UNREMARKABLE)
    children = listing(list(ticket.children)) if ticket.children else ""
    return "\n\n".join(filter(None, [outcome(ticket), children, *map(request, ticket.requests), timeline]))


def request(asked: RequestView, *, typed_here: bool = False) -> str:
    until = f", until {asked.expires_at.astimezone():%Y-%m-%d %H:%M}" if asked.expires_at else ""
    choices = asked.choices if typed_here else map(shlex.quote, asked.choices)
    text = "CHOICE: NOTE" if typed_here and asked.kind != "question" else "TEXT"
    typed = " | ".join([*choices, text] if asked.takes_text else choices)
    head = f"{asked.id}  {asked.kind} for {', '.join(dict.fromkeys(asked.names.values()))}{until}"
    how = "Type your answer:" if typed_here else f"retinue answer {asked.id}"
    return f"{head}\n{indented(asked.text)}\n    {how} {typed}"


def decision(made: DecisionView) -> str:
    source = f"{made.names[made.sender]} in {made.thread}"
    head = f"{made.at.astimezone():%m-%d %H:%M}  {made.decision}  {made.ticket or '-'}  {source}"
    lines = [f"said: {clip(' '.join(made.text.split()), 110)}", f"why:  {made.reason}"]
    if made.decision == "would-accept" and made.assessment:
        lines.append(f"task: {made.assessment.title}")
    return "\n".join([head, *map(indented, lines)])


def why(chain: Why) -> str:
    lines, names = [], chain.names
    if trigger := chain.trigger:
        when = f"{trigger.at.astimezone():%Y-%m-%d %H:%M:%S}"
        sender = names.get(trigger.sender, trigger.sender)
        lines += [f"Message  {trigger.id} from {sender}, {when}", indented(clip(trigger.text, 500), 9)]
    for link in chain.chain:
        mandate, budget = link.mandate, link.mandate.budget
        source = (
            f"delegated by {link.delegator}"
            if link.delegator
            else f"{names[mandate.sender]} is admitted as {mandate.rule}"
        )
        lines += [
            f"Mandate  {link.ticket} → {link.position}: {source}",
            indented(f"{mandate.strength}, under version {mandate.policy_version} of team.yml", 9),
            indented(f"scope: {clip(mandate.scope, 200)}", 9),
            indented(f"repositories: {', '.join(mandate.repositories) or 'none'}", 9),
            indented(f"actions: {', '.join(mandate.actions) or 'none'}", 9),
            indented(f"budget: ${budget.usd:g}, {budget.tokens:,} tokens, {budget.tickets} Tickets", 9),
        ]
    for asked in chain.requests:
        settled = f"{asked.choice} by {names[asked.answered_by]}" if asked.answered_by else asked.state
        lines += [
            f"{asked.kind.capitalize():8} {asked.id} on {asked.ticket}: {settled}",
            indented(clip(asked.text, 600), 9),
        ]
    return "\n".join(lines)
