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
    r"\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)\b[:\s]*(?=\S*[#!]\d|https?://|gh-\d)", re.IGNORECASE
)
_SKIPS_CI = re.compile(r" ?\[(?:(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]", re.IGNORECASE)
_FORGED_TRAILER = re.compile(r"^\s*(?:[\w-]+-by|ticket|position|skip-checks) *:.*$", re.IGNORECASE | re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_TYPED = re.compile(r"(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^)]+\))?!?: \S")
_GREETING = re.compile(
    r"(?:(?:hey|hi|hello|ok|okay|so|done|please|pls|just|(?:can|could|would|will) (?:you|u)|i(?:['’]ve| have)?"
    r"(?: (?:need|want) you to)?|请|麻烦|帮我)(?:[\s,.!:]+|(?<=[请烦我])))*",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?:;](?=\s|$)|[。！？；]| [-–—] ")
_CHATTER = re.compile(r"\b(?:as (?:asked|requested|suggested)|you|your|here|summary|tests? (?:now )?pass\w*)\b", re.I)


class Convention(NamedTuple):
    """How a repository's people write commits, going by its latest."""

    subjects: Sequence[str] = ()
    signed_off: bool = False

    @classmethod
    def of(cls, commits: Sequence[tuple[str, bool]]) -> "Convention":
        """`commits` holds each subject, and whether that commit is signed off."""
        return cls([subject for subject, _ in commits], _most([signed for _, signed in commits]))

    def applied(self, subject: str, files: Sequence[str]) -> str:
        """The subject with a Conventional Commits type, if the repository uses them and it has none."""
        if _TYPED.match(subject) or not _most([bool(_TYPED.match(each)) for each in self.subjects]):
            return subject
        if files and all(file.endswith((".md", ".rst")) for file in files):
            kind = "docs"
        else:
            kind = "fix" if re.match("(?i)fix", subject) else "feat" if re.match("(?i)add", subject) else "chore"
        return f"{kind}: {subject[0].lower() + subject[1:] if subject[1:2].islower() else subject}"


def _most(answers: Sequence[bool]) -> bool:
    return sum(answers) > MOST * len(answers)


def inert(text: str) -> str:
    """Text for a commit message. A forge would otherwise close issues, notify people or skip CI on its word."""
    before = ""
    # Taking one thing out can join the halves of another.
    while text != before:
        before, text = text, _SKIPS_CI.sub("", _FORGED_TRAILER.sub("", _CONTROL.sub("", text)))
        text = re.sub(r"(?<!\w)@+(?=\w)", "", _CLOSING.sub(r"\1 issue ", text))
    return text.strip()


def written_for(ticket: Ticket, files: Sequence[str], convention: Convention) -> str:
    """The subject and body for a delivery of these files: the agent's, or else the best words at hand."""
    wording, first = ticket.report.wording, not (ticket.work and ticket.work.published)
    given = inert(clip(wording.commit or (wording.title if first else ""), MESSAGE_CHARACTERS))
    subject, _, body = given.partition("\n")
    # No model call is spent on asking for a message that the agent left out.
    subject = subject or _subject_in(ticket.report.summary, 3) or (_subject_in(ticket.title, 2) if first else "")
    subject = subject or inert(f"Update {', '.join(map(basename, files))}" if 0 < len(files) < 4 else "Update files")
    return f"{convention.applied(clip(subject.strip(), 200), files)}\n\n{body.strip()}".strip()


def _subject_in(text: str, fewest_words: int) -> str:
    """The text's first sentence without its greeting, if that can stand as a subject."""
    line = inert(text[:1000]).lstrip("#*- ").partition("\n")[0].replace("**", "")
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
