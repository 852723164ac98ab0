"""How Requests and results read in a chat. Words from people and models go in as literal blocks."""

import json
import re
from collections.abc import Iterable

from retinue.domain import proof
from retinue.domain.answers import open_choices
from retinue.domain.chat import Address, Block, Button, Message
from retinue.domain.config.actions import argv
from retinue.domain.config.policy import Policy
from retinue.domain.forge import LineComments
from retinue.domain.request import Answer, Request
from retinue.domain.subjects import ActionCall
from retinue.domain.text.phrases import phrase
from retinue.domain.text.voice import Voice
from retinue.domain.ticket import Ticket
from retinue.domain.usage import Usage
from retinue.domain.values import Language, clip, clip_middle
from retinue.domain.warnings import worded
from retinue.domain.work import Delivery

AGAIN = "again"
RULE = Block(kind="markdown", text="___")
"""Ends Retinue's own lines on a forge, so that a model's first line cannot pass for more of the proof."""
TOOL_LABEL = re.compile(r"^(?:server|at|tool|arguments)(?=: )", re.MULTILINE)
CODE_OR_LINK = re.compile(
    r"(?P<code>```.*?```|`[^`\n]*`)|!?\[(?P<label>[^]\[`\n]{1,200})\]\([^)\s]{0,2000}\)|https?://[^\s`<>)]+", re.DOTALL
)


def title(words: str) -> Block:
    return Block(kind="title", text=words)


def text(words: str) -> Block:
    return Block(kind="text", text=words)


def code(words: str) -> Block:
    return Block(kind="code", text=words)


def link(url: str) -> Block:
    return Block(kind="link", text=url)


def markdown(words: str) -> Block:
    return Block(kind="markdown", text=words)


def card(voice: Voice, policy: Policy, request: Request, words: str = "") -> Message:
    """The Request's card. With `words`, they stand in place of its text, above the same instructions and buttons."""
    language = voice.language
    how = voice.phrase(
        f"how {request.form.kind}",
        people=request.responders,
        request=request.id,
        minutes=policy.approval_timeout_minutes,
        commands=_commands(language, request),
    )
    if any(offer.choice == "reassign" for offer in request.offers):
        how = f"{how} {phrase(language, 'how reassign', request=request.id)}"
    if request.form.free_text == "retry":
        how = f"{how} {phrase(language, 'how retry')}"
    if request.purpose == "review":
        how = f"{how} {phrase(language, 'how review')}"
    buttons = tuple(
        Button(label=label(language, offer), token=f"{request.id}:{index}")
        for index, offer in enumerate(request.offers)
    )
    blocks = (text(words),) if words else request.blocks
    return Message(blocks=(*blocks, text(how)), buttons=buttons, notify=request.responders)


def _commands(language: Language, request: Request) -> str:
    """What to type for each choice, in its button's words. Some platforms have no buttons."""
    commands = (
        f"/{choice} {request.id}"
        if choice in ("allow", "deny")
        else f"/answer {request.id} {phrase(language, choice).lower()}"
        for choice in open_choices(request)
    )
    return f" {phrase(language, 'or')} ".join(commands)


def asking_which(voice: Voice, policy: Policy, request: Request) -> Message:
    """A message that repeats the card's buttons, after a reply that did not settle it.

    On a task, the buttons carry the latest remark.
    """
    task = request.form.kind == "task"
    choices = " / ".join(voice.phrase(choice) for choice in open_choices(request))
    words = voice.phrase(f"which for {request.form.kind}", request=request.id, choices=choices)
    again = card(voice, policy, request, words)
    remark = f":{len(request.remarks) - 1}" if task else ""
    return again.but(buttons=tuple(button.but(token=button.token + remark) for button in again.buttons), notify=())


def settled(voice: Voice, request: Request) -> Message:
    """The message that replaces a settled card's instructions and buttons."""
    again = Button(label=voice.phrase(AGAIN), token=f"{request.id}:{AGAIN}")
    return Message(blocks=(title(outcome(voice, request)),), buttons=(again,) if request.may_ask_again else ())


def label(language: Language, answer: Answer) -> str:
    if answer.choice == "answer":
        return clip(answer.note, 60)
    return phrase(language, answer.choice, position=answer.position)


def outcome(voice: Voice, request: Request) -> str:
    if request.answer:
        return voice.phrase("answered", choice=label(voice.language, request.answer), who=request.answered_by)
    denied = request.state == "expired" and request.form.kind == "approval"
    return voice.phrase("expired approval" if denied else request.state)


def action_shown(language: Language, call: ActionCall) -> list[Block]:
    """The blocks that show everything an approval covers. JSON shows where each value starts and ends."""
    shown: dict[str, object] = {"run": argv(call.definition, call.arguments), "arguments": call.arguments}
    if call.commit:
        shown["commit"] = call.commit
    labelled = {phrase(language, f"label {key}"): value for key, value in shown.items() if value}
    lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in labelled.items())
    return [*([text(call.definition.description)] if call.definition.description else []), code("\n".join(lines))]


def tool_call_shown(language: Language, shown: str) -> Block:
    """A tool call with its labels translated. Its values are JSON, so none of them can start a line."""
    return code(TOOL_LABEL.sub(lambda found: phrase(language, f"label {found[0]}"), shown))


def result(voice: Voice, ticket: Ticket, usage: Usage, to: Address) -> Message:
    """A Ticket's result message: what Retinue saw for itself, then the occupant's words."""
    language, pull = voice.language, ticket.pull
    on_pull = pull is not None and pull.address.thread == to.thread
    if pull and pull.state != "open":
        heading = f"{pull.state} title"
    elif ticket.outcome == "changed":
        heading = "unchecked title" if ticket.unchecked else "changed title" if ticket.ended else "open title"
    elif ticket.outcome:
        heading = f"{ticket.outcome} title"
    else:
        heading = ticket.state
    if ticket.state in ("completed", "waiting") and not ticket.final:
        body = _account(voice, ticket, usage, logs=not on_pull or ticket.unchecked)
    else:
        body = [text(voice.say(ticket.result or "")), cost(language, ticket, usage)]
    return Message(
        blocks=(
            title(phrase(language, heading, title=ticket.title)),
            *([link(pull.url)] if pull and not on_pull else []),
            *body,
        )
    )


def _account(voice: Voice, ticket: Ticket, usage: Usage, *, logs: bool) -> list[Block]:
    """What was done, what was checked and what it cost."""
    language = voice.language
    blocks = [*map(text, findings(voice, ticket)), _words(ticket, ticket.report.summary)]
    blocks += check_logs(ticket) if logs else []
    if (work := ticket.work) and work.published:
        facts = {"commit": work.published[:10], "files": len(ticket.evidence.files), "base": work.base_branch or "HEAD"}
        blocks.append(text(phrase(language, "branch", branch=ticket.branch, **facts)))
    return [*blocks, *other_deliveries(language, ticket.evidence.elsewhere), cost(language, ticket, usage)]


def reply(voice: Voice, ticket: Ticket, thread: str, usage: Usage) -> Message:
    """The answer in one review thread: the agent's words for it, then what Retinue saw."""
    words = ticket.report.wording.replies.get(thread, "").strip() or ticket.report.summary
    commit = ticket.work.published if ticket.work and ticket.outcome == "changed" else None
    seen = [*([voice.phrase("pushed", commit=commit[:10])] if commit else []), *findings(voice, ticket)]
    return Message(blocks=(_words(ticket, words), text("\n".join(seen)), cost(voice.language, ticket, usage)))


def review(language: Language, ticket: Ticket, usage: Usage) -> Message:
    """A review of a pull request: the verdict, the proof, the reviewer's words and its comments on lines."""
    reviewing = ticket.reviewing
    assert reviewing
    scope = [phrase(language, "review since", commit=reviewing.since[:10])] if reviewing.since else []
    return Message(
        blocks=(
            title(phrase(language, f"review {ticket.report.verdict}")),
            *map(text, [*proof.lines(language, reviewing.proof), *scope]),
            RULE,
            markdown(reviewing.body),
            cost(language, ticket, usage),
        ),
        review=LineComments(commit=reviewing.commit or "", comments=reviewing.comments),
    )


def _words(ticket: Ticket, words: str) -> Block:
    # Beside a branch, a link of the model's would pass for proof of delivery.
    return markdown(without_links(words) if ticket.evidence.files or ticket.evidence.elsewhere else words)


def check_logs(ticket: Ticket) -> list[Block]:
    checks = ticket.evidence.checks
    return [code(f"$ {check.command}\n{clip_middle(check.output.strip(), 600)}".strip()) for check in checks]


def other_deliveries(language: Language, deliveries: Iterable[Delivery]) -> list[Block]:
    blocks = []
    for each in deliveries:
        words = text(phrase(language, "other delivery" if each.url else "other branch", **dict(each)))
        blocks += [words, link(each.url)] if each.url else [words]
    return blocks


def cost(language: Language, ticket: Ticket, usage: Usage) -> Block:
    return text(phrase(language, "cost", ticket=ticket.id, tokens=usage.tokens, price=price(language, usage)))


def price(language: Language, usage: Usage) -> str:
    return phrase(language, "unpriced") if usage.unpriced else f"${usage.usd:.4f}"


def without_links(words: str) -> str:
    return CODE_OR_LINK.sub(lambda found: found["code"] or f"`{found['label'] or found[0]}`", words)


def findings(voice: Voice, ticket: Ticket) -> list[str]:
    """The proof and the warnings, which head the result wherever it is shown."""
    declared = ticket.repository and not ticket.reviewing and ticket.report.claim != "undeclared"
    unchanged = declared and ticket.outcome in ("answered", "nothing")
    return proved(voice, ticket, voice.phrase("unchanged") if unchanged else "")


def warnings(voice: Voice, ticket: Ticket) -> list[str]:
    """The Ticket's warnings as sentences. The subject of `unchecked` is the person who let that pass."""
    named = (w.but(subject=voice.name_of(w.subject)) if w.kind == "unchecked" else w for w in ticket.warnings)
    return list(worded(voice.language, named))


def cautions(voice: Voice, ticket: Ticket) -> list[str]:
    """The findings that should make a reader careful."""
    sound = {sentence for sentence, good in proof.graded(voice.language, ticket.evidence.proof) if good}
    return [line for line in findings(voice, ticket) if line not in (*sound, phrase(voice.language, "unchanged"))]


def proved(voice: Voice, ticket: Ticket, opening: str = "") -> list[str]:
    """The findings about the whole change, whatever the latest follow-up asked."""
    language, evidence, found = voice.language, ticket.evidence, warnings(voice, ticket)
    first = [found.pop(0)] if found and ticket.warnings[0].kind == "unchecked" else []
    if opening:
        first.append(opening)
    elif evidence.files and not (evidence.checks or ticket.unchecked) and (ticket.outcome or ticket.stage == "check"):
        first.append(phrase(language, "unchecked"))
    return [*first, *proof.lines(language, evidence.proof), *found]


def state_of_work(language: Language, ticket: Ticket) -> list[Block]:
    """The diagnosis, the proof so far and the diff, for a person who may deliver the work as it is."""
    said = [clip_middle(ticket.attempt.diagnosis, 1500), *proof.lines(language, ticket.evidence.proof)]
    preview = ticket.work.preview if ticket.work and ticket.work.undelivered else ""
    return [*map(text, filter(None, said)), *([code(clip(preview, 1800))] if preview else [])]
