"""Writes a Message as a comment in which only Retinue's own mentions, closing keyword and marker are live."""

import hashlib
import re
from typing import get_args
from urllib.parse import quote

from retinue.adapters.channels.dialect import units
from retinue.adapters.channels.forge.markdown import Parser, Writer, fenced
from retinue.adapters.channels.forge.options import LOGIN
from retinue.domain.chat import Block, Message
from retinue.domain.forge import LineComment
from retinue.domain.text.phrases import phrase
from retinue.domain.values import Language, clip, clip_middle

MAX_BODY = 65_536
DISCLOSURES: dict[Language, str] = {each: f"<sub>{phrase(each, 'automated')}</sub>" for each in get_args(Language)}
DISCLOSURE = re.compile("|".join(map(re.escape, DISCLOSURES.values())))

_MAX_TITLE = 256
_MARKER = re.compile(r"<!-- retinue:[0-9a-f]{32} -->")

# A forge looks for mentions and keywords after rendering, so an escape does not stop it. A zero-width space does.
# The patterns cover every forge's rules at once.
_BREAK = "\u200b"
_REFERENCE = r"""
    (?![a-z]) (?:
        [\W_]*?\[                                                       # a link, which may lead to an issue
      | [\W_]*+ (?: (?<=[\#!])\d | \S{0,300}?(?:[\#!]\d|gh-\d|/(?:issues|pulls?)/\d) )
    )
"""
_S = "s\u017f"  # Go's regular expressions take the long s for an s.
_LIVE = rf"""
    @(?=[\w.-]{{1,255}}@)                               # an email address, whose end would start a mention
  | (?<![a-z0-9]) (?:
        @(?=[^\s@])
      | c(?=lo[{_S}]e[{_S}d]?{_REFERENCE}) | f(?=ix(?:e[{_S}d])?{_REFERENCE})
      | r(?=(?:e[{_S}]olve[{_S}d]?|eopen(?:[{_S}]|ed)?){_REFERENCE})
    )
"""
_WIKI_LINK = r"\[(?=\\\[)"  # After rendering, [[name]] can become a link or a picture.
_FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE

# Until the last step, code and addresses sit between two of these, which Markdown itself cannot hold.
_KEEP = "\0"
_KEPT_OR_LIVE = re.compile(
    rf"\0[^\0]*\0|(?P<live>{_LIVE}|{_WIKI_LINK})|(?P<linking>!(?=\[)|:(?=//)|(?<=www)\.)", _FLAGS
)
_ENDS_IN_KEYWORD = re.compile(r"(close|fix|resolve|reopen)e?[sd]?>\0", _FLAGS)
_ADDRESS = re.compile(r"(https?://[\w-](?:[!#-&*-;=?-Z_a-z~]*[\w/=#-])?)", re.ASCII)
_PUNCTUATION = re.compile(r"[\\`*\[\]<~$]|&(?!\s)|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(?:\d+(?=[.)])|(?=[#>+=:|-]))", re.MULTILINE)


def marker(key: str) -> str:
    return f"<!-- retinue:{hashlib.sha256(key.encode()).hexdigest()[:32]} -->"


def marker_of(body: object) -> str | None:
    """The marker at the start of a body, if any. No quotation and no text of anyone else's can be there."""
    found = _MARKER.match(body) if isinstance(body, str) else None
    return found[0] if found else None


def language_of(body: str) -> Language:
    """The language of something that Retinue wrote, by its footer."""
    return next((language for language, footer in DISCLOSURES.items() if body.rstrip().endswith(footer)), "en")


def body(channel: str, message: Message, marker: str, closes: int | None = None) -> str:
    logins = [who.removeprefix(f"{channel}:") for who in message.notify if who.startswith(f"{channel}:")]
    mentions = " ".join(f"@{login}" for login in dict.fromkeys(logins) if re.fullmatch(LOGIN, login))
    closing = f"Closes #{closes}" if closes else ""  # The forge reads this, and knows only English.
    return "\n\n".join(filter(None, [marker, mentions, _blocks(message), closing, DISCLOSURES[message.language]]))


def on_line(comment: LineComment, marker: str, applicable: bool, language: Language = "en") -> str:
    """A review's comment. Its suggestion is a block that can be applied where that is `applicable`.

    A suggestion that is too long is left out: a part of it would be wrong.
    """
    if len(comment.suggestion or "") > MAX_BODY // 4:
        comment = comment.but(suggestion=None)
    words, ending = [Block(kind="markdown", text=comment.text)], ""
    if not applicable:
        ending = _blocks(Message(blocks=tuple(suggested(comment, language))))
        if not ending and is_range(comment):
            words.insert(0, Block(kind="text", text=phrase(language, "on lines", lines=_lines(comment, language))))
    elif comment.suggestion is not None:
        code = _encodable(comment.suggestion).removesuffix("\n")
        ending = fenced(code, "suggestion") if comment.suggestion else "```suggestion\n```"
    message = shortened("", Message(blocks=tuple(words)), reserved=units(ending))
    return "\n\n".join(filter(None, [marker, _blocks(message), ending, DISCLOSURES[language]]))


def is_range(comment: LineComment) -> bool:
    return 0 < (comment.start_line or 0) < comment.line


def _lines(comment: LineComment, language: Language) -> str:
    return phrase(language, "lines" if is_range(comment) else "line", first=comment.start_line, last=comment.line)


def suggested(comment: LineComment, language: Language) -> list[Block]:
    """A comment's suggestion for reading, where it cannot be applied."""
    if comment.suggestion is None:
        return []
    lines = _lines(comment, language)
    if not comment.suggestion.strip():
        key = "suggestion to blank" if comment.suggestion else "suggestion to delete"
        return [Block(kind="text", text=phrase(language, key, lines=lines))]
    code = Block(kind="code", text=comment.suggestion.removesuffix("\n"))
    return [Block(kind="text", text=phrase(language, "suggestion", lines=lines)), code]


def fits(channel: str, message: Message, reserved: int = 0) -> bool:
    if sum(len(block.text) for block in message.blocks) > 2 * MAX_BODY:
        return False
    return units(body(channel, message, marker(""), closes=10**9)) <= MAX_BODY - min(reserved, MAX_BODY - 1000)


def shortened(channel: str, message: Message, reserved: int = 0) -> Message:
    """The message cut to fit a description or a review, which cannot be split, beside `reserved` characters.

    Long blocks lose their middles, so that the short ones all stay.
    """
    short, limit = message, MAX_BODY
    while not fits(channel, short, reserved):
        limit = limit * 3 // 4
        short = message.but(blocks=tuple(b.but(text=clip_middle(b.text, limit)) for b in message.blocks[:limit]))
    return short


def title(text: str) -> str:
    """A title with mentions and closing keywords disabled.

    A squash merge makes it a commit message, where keywords count even in code.
    """
    line = " ".join(_encodable(text).split()) or "…"
    return clip(re.sub(_LIVE, rf"\g<0>{_BREAK}", line, flags=_FLAGS), _MAX_TITLE)


class _Inert(Writer):
    parser = Parser(html=False)

    def words(self, text: str) -> str:
        # An address is marked as one, or the forge would take the escapes in it for a part of it.
        pieces = _ADDRESS.split(text.replace("\r", "\n"))
        return "".join(
            f"{_KEEP}<{piece}>{_KEEP}" if index % 2 else _PUNCTUATION.sub(r"\\\g<0>", piece)
            for index, piece in enumerate(pieces)
        )

    def paragraph(self, written: str) -> str:
        written = re.sub(r"^\\\[([ xX])\\\] ", r"[\1] ", written)  # An item of a task list.
        written = re.sub(r"(?m)^[ \t]+", lambda indent: "\xa0" * len(indent[0].expandtabs(4)), written)
        return _LINE_START.sub(r"\g<0>\\", written).strip("\n")

    def language(self, name: str) -> str:
        """Only Retinue writes a suggestion, which one click commits."""
        return "" if name.lower().startswith("suggestion") else name

    def code(self, written: str) -> str:
        return f"{_KEEP}{written}{_KEEP}"

    def link(self, label: str, url: str) -> str:
        if not _ADDRESS.match(url):
            return label
        url = quote(url, safe="%/:?#@!$&*+,;=")
        if not label or f"{_KEEP}<" in label:  # A link cannot hold another.
            return f"{_KEEP}<{url}>{_KEEP}"
        return f"[{label}]({_KEEP}{url}{_KEEP})"

    def image(self, label: str, url: str) -> str:
        """Writes an image as text. Loading it would tell its host whatever a model put in the URL."""
        return self.words(f"[image: {label}]" if label else "[image]")


def _blocks(message: Message) -> str:
    return _disarmed("\n\n".join(filter(None, map(_block, message.blocks))))


def _block(block: Block) -> str:
    text, writer = _encodable(block.text), _Inert()
    if not text.strip():
        return ""
    match block.kind:
        case "title":
            return f"**{writer.words(' '.join(text.split()))}**"
        case "text" | "link":
            return writer.paragraph(writer.words(text.replace("\r\n", "\n")))
        case "code":
            return writer.code(fenced(text))
        case "markdown":
            try:
                return writer.write(text)
            except RecursionError:
                return writer.code(fenced(text))


def _disarmed(written: str) -> str:
    """Disables mentions, keywords that close or reopen, and automatic links.

    This is done last and over the whole text, because dropping a link can join two harmless halves.
    """

    def disarm(found: re.Match[str]) -> str:
        if found["live"] or _ENDS_IN_KEYWORD.search(found[0]):
            return found[0] + _BREAK
        return "\\" + found[0] if found["linking"] else found[0]

    return _KEPT_OR_LIVE.sub(disarm, written).replace(f"`{_KEEP}{_KEEP}`", f"`{_BREAK}`").replace(_KEEP, "")


def _encodable(text: str) -> str:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)
