"""What a file's bytes are: their media type, the start of their text, and whether they hold a secret."""

import codecs
import re
from collections.abc import Iterable
from functools import cache
from mimetypes import MimeTypes
from posixpath import splitext

from retinue.adapters.secrets import spellings
from retinue.domain.warnings import PLACEHOLDER, SECRET_TEXT

PREVIEW_BYTES = 3000
UNKNOWN = "application/octet-stream"

_PICTURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_OFFICE = "application/vnd.openxmlformats-officedocument"
# Those that not every supported Python knows.
_TYPES = {
    ".diff": "text/x-diff",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".md": "text/markdown",
    ".patch": "text/x-diff",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}
_PIECE, _OVERLAP = 2**18, 1024


def picture_type(data: bytes) -> str | None:
    return next((kind for kind, start in _PICTURES.items() if re.match(start, data)), None)


def media_type(name: str, data: bytes) -> str:
    suffix = splitext(name)[1].lower()
    known = picture_type(data) or _TYPES.get(suffix) or _built_in_types().get(suffix)
    return known or ("text/plain" if preview(data) else UNKNOWN)


@cache
def _built_in_types() -> dict[str, str]:
    """Python's own table. The system's differs between the machines of a fleet."""
    return MimeTypes().types_map[True]


def preview(data: bytes) -> str:
    """The start of a file's text, or nothing if it is not UTF-8."""
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(data[:PREVIEW_BYTES])
    except UnicodeDecodeError:
        return ""
    return "" if "\0" in text or text.startswith("%PDF-") else text + "…" * (len(data) > PREVIEW_BYTES)


def holds_secret(data: bytes, known: Iterable[str]) -> bool:
    """Whether the bytes hold a key with a well-known format, or one of the `known` secrets.

    They are searched in pieces, since one long search would stop every other thread.
    """
    if any(each.encode(errors="surrogateescape") in data for secret in known for each in spellings(secret)):
        return True
    pieces = (data[start : start + _PIECE + _OVERLAP].decode("latin-1") for start in range(0, len(data), _PIECE))
    keys = (found[0] for piece in pieces for found in re.finditer(SECRET_TEXT, piece, re.ASCII))
    return any(not PLACEHOLDER.search(key) for key in keys)
