"""Commit messages and titles: the agent's words, in the repository's convention, and unable to act on a forge."""

import re
from collections.abc import Sequence
from posixpath import basename
from typing import NamedTuple

from retinue.domain.forge import Author
from retinue.domain.ticket import Ticket
from retinue.domain.values import clip

SUBJECT_CHARACTERS = 72
MESSAGE_CHARACTERS = 10_000
MOST = 0.7

_CLOSING = re.compile(
    r"(?<![a-z0-9])(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?![a-z0-9])[:\s]*+"
    r"(?=\S{0,300}[#!]\d|https?://|gh-\d)",
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@++(?=\w)")
_SKIPS_CI = re.compile(r" ?\[(?:(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]", re.IGNORECASE)
_FORGED_TRAILER = re.compile(r"^[^\S\n]*(?:[\w-]+-by|ticket|position|skip-checks) *:.*$", re.IGNORECASE | re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_TYPED = re.compile(r"(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^)]+\))?!?: \S")
_GREETING = re.compile(
    r"(?:(?:hey|hi|hello|ok|okay|so|done|please|pls|just|also|successfully|(?:can|could|would|will) (?:you|u)"
    r"|i(?:['’]ve| have)?(?: (?:need|want) you to)?|请|麻烦|帮我)(?:[\s,.!:]+|(?<=[请烦我])))*",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?:;](?=\s|$)|[。！？；]| [-–—] ")
_CHATTER = re.compile(
    r"\b(?:as (?:asked|suggested)|requested|you|your|here|summary|tests? (?:now )?pass\w*)\b|^(?:why|what|how)\b"
    r"|^\w+(?: (?:it|this|that|the|these|following|some|issue|bug|problem|fix|changes?|up|#\d+))+$",
    re.IGNORECASE,
)
_WRAPPED = re.compile(r"```\w*\n(.*)```|\"([^\"]*)\"|`([^`]*)`", re.DOTALL)
_REGULAR = (
    "add adjust allow avoid bump change clarify clean convert correct declare delete deprecate disable document enable "
    "extend extract fix guard handle implement improve introduce merge migrate move pin prevent raise refactor remove "
    "rename reorder replace restore return revert reword sort support switch update upgrade use validate"
)
_IMPERATIVES = {f"{re.sub('y$', 'i', verb.removesuffix('e'))}ed": verb for verb in _REGULAR.split()} | {
    "made": "make",
    "wrote": "write",
    "rewrote": "rewrite",
    "dropped": "drop",
    "skipped": "skip",
    "pinned": "pin",
    "split": "split",
    "set": "set",
    "simplified": "simplify",
    "tidied": "tidy",
    "wrapped": "wrap",
}
"""The verbs with which a report says what was changed, each with its form for a subject."""
_CHANGED_IN_CHINESE = re.compile("已?(?:修复|修正|修改|添加|新增|增加|删除|移除|更新|重构|实现|重命名|调整|优化)")


class Convention(NamedTuple):
    """How a repository's people write commits, going by its latest."""

    subjects: Sequence[str] = ()
    signed_off: bool = False

    @classmethod
    def of(cls, commits: Sequence[tuple[str, bool]]) -> "Convention":
        """`commits` holds each subject, and whether that commit is signed off."""
        return cls([subject for subject, _ in commits], _most([signed for _, signed in commits]))

    def applied(self, subject: str, files: Sequence[str]) -> str:
        """The subject with a Conventional Commits type, or in lower case, if that is the repository's way."""
        if _TYPED.match(subject):
            return subject
        lower = subject[0].lower() + subject[1:] if re.match(r"[A-Z][a-z]+ ", subject) else subject
        if not _most([bool(_TYPED.match(each)) for each in self.subjects]):
            return lower if _most([each[:1].islower() for each in self.subjects]) else subject
        if files and all(file.endswith((".md", ".rst")) for file in files):
            kind = "docs"
        else:
            kind = "fix" if re.match("(?i)fix", subject) else "feat" if re.match("(?i)add", subject) else "chore"
        return f"{kind}: {lower}"


def _most(answers: Sequence[bool]) -> bool:
    return sum(answers) > MOST * len(answers)


def inert(text: str) -> str:
    """Text for a commit message. A forge would otherwise close issues, notify people or skip CI on its word."""
    before, text = "", clip(text, MESSAGE_CHARACTERS)
    # Taking one thing out can join the halves of another.
    while text != before:
        before, text = text, _SKIPS_CI.sub("", _FORGED_TRAILER.sub("", _CONTROL.sub("", text)))
        text = _MENTION.sub("", _CLOSING.sub(r"\1 issue ", text))
    return text.strip()


def written_for(ticket: Ticket, files: Sequence[str], convention: Convention) -> str:
    """The subject and body for a delivery of these files: the agent's, or else the best words at hand."""
    wording, first = ticket.report.wording, not (ticket.work and ticket.work.published)
    subject, body = parts_of(wording.commit or (wording.title if first else ""))
    # No model call is spent on asking for a message that the agent left out.
    subject = subject or _change_in(ticket.report.summary) or (_subject_in(inert(ticket.title), 2) if first else "")
    subject = subject or inert(f"Update {', '.join(map(basename, files))}" if 0 < len(files) < 4 else "Update files")
    # Tidying may have joined the halves of something that a forge acts on.
    return inert(f"{convention.applied(clip(subject, 200), files)}\n\n{body}")


def parts_of(message: str) -> tuple[str, str]:
    """The subject and the body of an agent's message, which may come in quotes, or as one long paragraph."""
    wrapped = _WRAPPED.fullmatch(message.strip())
    subject, _, body = inert("".join(wrapped.groups("")) if wrapped else message).partition("\n")
    if len(subject) > SUBJECT_CHARACTERS and ". " in subject:
        subject, _, rest = subject.partition(". ")
        body = f"{rest}\n{body}"
    return re.sub(r"^#+ |(?<=\w)\.$", "", subject.strip()), body.strip()


def _change_in(report: str) -> str:
    """The first sentence of a report that says what was changed, as a subject. Most say other things first."""
    for sentence in re.split(r"\n|(?<=[.!:]) |(?<=。)", inert(report[:2000])):
        subject = _subject_in(sentence, 3)
        verb, _, rest = subject.partition(" ")
        if imperative := _IMPERATIVES.get(verb.lower()):
            return f"{imperative.capitalize()} {rest}"
        if verb.lower() in _IMPERATIVES.values() or _CHANGED_IN_CHINESE.match(subject):
            return subject
    return ""


def _subject_in(text: str, fewest_words: int) -> str:
    """The line's first sentence without its greeting, if that can stand as a subject."""
    line = re.sub(r"^(?:[#*• -]|\d\. )+|\*\*", "", text)
    greeting = _GREETING.match(line)
    sentence = _SENTENCE_END.split(line[greeting.end() if greeting else 0 :], 1)[0]
    sentence = re.sub(r"(?i),? (?:please|thanks|for me)$", "", sentence).strip()
    if len(sentence) > SUBJECT_CHARACTERS:
        sentence = re.split(r", | (?:so|because|by|which|and) ", sentence, maxsplit=1)[0]
    words = len(re.findall(r"[\u4e00-\u9fff]{1,2}|\S+", sentence))
    if words < fewest_words or len(sentence) > SUBJECT_CHARACTERS or "…" in sentence or _CHATTER.search(sentence):
        return ""
    # A name from the code keeps its case.
    return sentence[0].upper() + sentence[1:] if re.match(r"[a-z']+ ", sentence) else sentence


def trailers(ticket: Ticket, signed_off_by: Author | None) -> str:
    """What ends each published commit. The `Ticket` line is how Retinue knows its own."""
    signed_off = f"Signed-off-by: {signed_off_by}\n" if signed_off_by else ""
    return f"Ticket: {ticket.id}\nPosition: {ticket.position}\n{signed_off}"
