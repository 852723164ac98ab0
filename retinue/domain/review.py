"""A Ticket that reviews: how it is asked for, and what it has found."""

import re
from collections.abc import Iterable

from pydantic import Field

from retinue.domain.forge import LineComment
from retinue.domain.proof import Proof
from retinue.domain.prose import own_words
from retinue.domain.values import Value

PRESET = "reviewer"

_FILLER = (
    r"hey|hi|ok|okay|so|now|and|please|pls|plz|kindly|just|also|(?:can|could|would|will) (?:you|u)|mind|(?:i|we) need"
    r"|i['’]?d (?:like|love)|needs?|give (?:this|it|me)|do|run|an?|another|quick|full|code|security|thorough|fresh"
    r"|ready (?:for|to)|(?:can|could) (?:i|we) (?:get|have)|your|you to|be able to|time (?:for|to)"
    r"|请|麻烦|帮忙|帮我|再|重新|你|能否|能|可以"
)
_THIS = r"(?: at (?:this|it)(?: pr| one)?)?(?: again)?(?:,? please)?\s*(?:[.!?]|$)"
_WHAT = (
    r"(?= *(?:$|[!?,;:(]|\.(?!\w)|[^\x00-\x7f])| (?:[-#`@]|\S+[./]\w|(?:this(?! I\b)|it|that|these|the|my|our|pr|pull|"
    r"again|please|pls|plz|now|when|of|on|for|from|with|only|just|and|before|all|everything|what|changes|code|here)\b))"
)
"""What follows the word where it is a request, and not a noun as in "review comments" or a file's name."""
_ASKS = re.compile(
    rf"(?:^|[.!?;:,\n，。—] ?| - )\W{{0,4}}(?:(?:{_FILLER})[\s,]{{0,3}}){{0,8}}"
    rf"(?:(?:re-?)?rev(?:ie|ei|i|e)w(?:ing)?\b{_WHAT}"
    rf"|ptal\b|(?:take|have) (?:a|another) look{_THIS}|look (?:this|it) over|(?:评审|审查|审阅|审核)(?!意见))",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)
_ASKS_FOR_A_CHANGE = re.compile(
    r"(?:^|[.,;] |\b(?:and|then) )(?:please )?(?:fix|address|apply|update(?! me)|push|change|correct|resolve)\b"
    r"|并(?:修复|修改)",
    re.IGNORECASE,
)
_FINDING = re.compile(
    r"^(?:[-*] +|\d{1,3}[.)] +)?[`*]{0,3}(?P<path>[\w./@+-]{1,300}):(?P<first>\d{1,7})(?:-(?P<last>\d{1,7}))?[`*]{0,3}"
    r"(?::[`*]{0,3}| [-–—]) +(?P<text>\S.*(?:\n {2,}\S.*)*)\n?",
    re.MULTILINE,
)


class Reviewing(Value):
    """The part of a Ticket whose job is to review a pull request, or its parent's work."""

    commit: str | None = None
    """The commit under review, once the reviewer has been shown it."""
    since: str | None = None
    """The commit of the last review. Only what is new since then is shown."""
    proof: Proof = Field(default_factory=Proof)
    """The proof of the reviewed work."""
    body: str = ""
    comments: tuple[LineComment, ...] = ()


def asks_for_review(text: str) -> bool:
    """Whether a line asks for a review and for no change. Other lines may be a pull request's title or description."""
    return any(_ASKS.search(line) and not _ASKS_FOR_A_CHANGE.search(line) for line in own_words(text).splitlines())


def is_bare(request: str) -> bool:
    """Whether a request for a review names nothing to look for."""
    rest = re.sub(
        r"(?i)\b(?:this|it|pr|pull request|again|please|pls|thanks|the)\b|一下", "", _ASKS.sub("", request, 1)
    )
    return not (re.search(r"\w", rest) or re.search("(?i)security|thorough|full|fresh", request))


def findings_in(text: str) -> dict[LineComment, str]:
    """The lines of a review's text that read `path:12: finding`, each with its source.

    Many models write their findings this way, whatever the tool offers.
    """
    return {
        LineComment(
            path=found["path"],
            line=int(found["last"] or found["first"]),
            start_line=int(found["first"]) if found["last"] else None,
            text=found["text"],
        ): found[0]
        for found in _FINDING.finditer(text)
    }


def with_comments(body: str, comments: Iterable[LineComment]) -> str:
    """A review's text with these comments written out after it, as Markdown."""
    return "\n\n".join(filter(None, [body.strip(), *map(_written, comments)]))


def _written(comment: LineComment) -> str:
    code = comment.suggestion or ""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"`{comment.place.replace('`', '')}`: {comment.text}" + (f"\n\n{fence}\n{code}\n{fence}" if code else "")
