"""A pull request's description: the proof, then the whole change, in the repository's template."""

import re
from collections.abc import Collection

from retinue.domain.chat import Message
from retinue.domain.report import Wording
from retinue.domain.text import cards
from retinue.domain.text.voice import Voice
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import Described
from retinue.domain.usage import Usage

TEMPLATE_CHARACTERS = 6000

_TEMPLATE = re.compile(r"(?:\.gitea/|\.forgejo/|\.github/|docs/)?pull_request_template(?:\.md|\.txt)?", re.IGNORECASE)
_ONE_OF_SEVERAL = re.compile(r"(?:\.github/|docs/)?pull_request_template/[^/]+\.md", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_CODE_OR_COMMENT = re.compile(r"(```.*?```|`[^`\n]*`)|<!--.*?-->|(<!--.*)", re.DOTALL)
_HEADING = re.compile(r"^(?:#{1,6} (.+)|\*\*(.+?)\*\*:?[ \t]*)$", re.MULTILINE)
_AN_ANSWER = re.compile(r"(?i)\bas (?:asked|requested|suggested)\b|\baddress\w* (?:the )?(?:review|feedback|comments)")
_FOR_THE_CHANGE = re.compile(r"(?i)descri|summar|what|overview|changes|motivation|why|描述|说明|概述")


def template_among(paths: Collection[str]) -> str | None:
    """The path of the template that a forge would offer. Of a folder with several it offers none."""
    several = [path for path in paths if _ONE_OF_SEVERAL.fullmatch(path)]
    return min(filter(_TEMPLATE.fullmatch, paths), default=several[0] if len(several) == 1 else None)


def in_template(words: str, template: str) -> str:
    """The words, laid into the template unless they follow it already. Boxes are left for people to tick."""
    words, template = _without_comments(words), _FRONT_MATTER.sub("", _without_comments(template)).strip()
    headings = list(_HEADING.finditer(template))
    if {_name(heading) for heading in headings} & {_name(heading) for heading in _HEADING.finditer(words)}:
        return words
    if not headings:
        followed = any(line[6:].strip() in words for line in template.splitlines() if len(line) > 20)
        return words if followed else f"{words}\n\n{template}".strip()
    under = next((heading for heading in headings if _FOR_THE_CHANGE.search(heading[0])), None)
    if under is None:
        return f"{words}\n\n{template}"
    return f"{template[: under.end()]}\n\n{words}\n\n{template[under.end() :].strip()}".strip()


def _without_comments(text: str) -> str:
    plain = _CODE_OR_COMMENT.sub(
        lambda found: found[1] or found[2] or "", text.removeprefix("\ufeff").replace("\r\n", "\n")
    )
    return plain.strip()


def _name(heading: re.Match[str]) -> str:
    return re.sub(r"\W", "", heading[1] or heading[2]).casefold()


def of_the_whole(wording: Wording, described: Described, *, adds_commit: bool) -> Wording:
    """A follow-up's words without a title or description that tells only of that follow-up.

    Models fill every field, whatever it says it is for. More commits do not make a description much shorter.
    """
    shrunk = adds_commit and len(wording.description) < described.length / 2
    partial = described.text and (shrunk or _AN_ANSWER.search(wording.description[:200]))
    return wording.but(title="", description="") if partial else wording


def description(voice: Voice, ticket: Ticket, usage: Usage) -> Message:
    described = ticket.described
    later = "\n".join([voice.phrase("later commits"), *(f"• {subject}" for subject in described.later)])
    return Message(
        language=voice.language,
        blocks=(
            *map(cards.text, cards.proved(voice, ticket)),
            cards.RULE,
            cards.markdown(cards.without_links(described.text)),
            *([cards.text(later)] if described.later else []),
            *cards.other_deliveries(voice.language, described.linked),
            *cards.check_logs(ticket),
            cards.cost(voice.language, ticket, usage),
        ),
    )
