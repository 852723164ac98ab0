"""Choosing how a file is read, and running the converter."""

import asyncio
import codecs
import logging
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

import charset_normalizer
from pydantic import ValidationError
from pydantic_ai.workspaces import WorkspaceUnavailableError

from retinue.adapters.programs import ensure_agent
from retinue.adapters.sandbox.client import Finished, Sandbox
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.sandbox.tether import PYTHON
from retinue.domain.config.repository import Limits
from retinue.domain.errors import Blocked
from retinue.domain.values import Value

# Neither has dependencies, and each has one wheel for every version of Python.
LIBRARIES = {"firecrawl-anydoc": "0.2.5", "pypdfium2": "5.16.1"}
UNPACKED_MB = 128
CHARACTERS = 2_000_000
SECONDS = 60
MEMORY_MB = 2048
LIMITS = {"mb": UNPACKED_MB, "characters": f"{CHARACTERS:,}", "seconds": SECONDS}
"""The limits, as the phrases for each `Fault` name them."""

DOCUMENT = re.compile(r"\.(pdf|rtf|epub|od[tsp]|do[ct][xm]?|xl[st][xmb]?|(ppt|pps|pot)[xm]|ppt|pps)")
# The file tools cut a longer line short.
LONG_LINE = re.compile(r"(?=.{2000})(.{1000,1900}[ ,;，。]|.{1900})")

Fault = Literal["encrypted", "corrupt", "too large", "too slow", "no text", "no converter", "cut", "scanned"]

logger = logging.getLogger(__name__)


class Converted(Value):
    text: str = ""
    fault: Fault | None = None
    """Why there is no text, or for `cut` and `scanned`, why some of it is missing."""
    scanned: tuple[int, ...] = ()
    """The pages of a PDF that have pictures and no text."""
    guessed: str | None = None
    """The encoding in which a text was read, if that is a guess."""


async def convert(name: str, data: bytes, folder: Path, private: Sequence[Path]) -> Converted:
    """A file's text, which is empty if it is neither a document nor text. `folder` is for the sandbox's own use."""
    if _is_document(name, data):
        found = await _in_sandbox(data, folder, private)
    else:
        found = await asyncio.to_thread(_decoded, data)
    if len(found.text) > CHARACTERS:
        found = found.but(text=found.text[:CHARACTERS], fault="cut")
    return found.but(text=await asyncio.to_thread(_in_lines, found.text))


def _in_lines(text: str) -> str:
    lines = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "\n".join(LONG_LINE.sub("\\1\n", line) if len(line) >= 2000 else line for line in lines)


def _is_document(name: str, data: bytes) -> bool:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in (".xls", ".doc"):
        # Many programs export a web page or a table of text under these two names.
        return data.startswith((b"PK", b"{\\rtf", b"%PDF-")) or _is_binary(data)
    package = not suffix and data.startswith(b"PK") and b"[Content_Types].xml" in data
    return bool(DOCUMENT.fullmatch(suffix)) or package or data.startswith(b"%PDF-")


def _is_binary(data: bytes) -> bool:
    start = data[:8000]
    if b"\0" not in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    # A log or an export may hold a stray NUL.
    return 20 * start.count(0) > len(start) or "\ufffd" in start.decode(errors="replace")[:-1]


def _decoded(data: bytes) -> Converted:
    if _is_binary(data):
        return Converted()
    try:
        return Converted(text=data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        guess = charset_normalizer.from_bytes(data).best()
    if guess is None:
        return Converted(text=data.decode(errors="replace"), guessed="UTF-8")
    return Converted(text=str(guess).removeprefix("\ufeff"), guessed=None if guess.bom else guess.encoding)


async def _in_sandbox(data: bytes, folder: Path, private: Sequence[Path]) -> Converted:
    try:
        done = await _run(data, Policy(folder, private, limits=Limits(memory_mb=MEMORY_MB)))
    except (Blocked, WorkspaceUnavailableError) as error:
        logger.warning("A document cannot be converted. %s", error)
        return Converted(fault="no converter")
    if done.timed_out:
        return Converted(fault="too slow")
    if done.exit_code == 1:
        logger.warning("The document converter does not start: %s", done.stderr[-500:])
        return Converted(fault="no converter")
    head, _, text = done.stdout.partition("\n")
    try:
        found = Converted.model_validate_json(head).but(text=text)
    except ValidationError:
        return Converted(
            fault="too large" if "limits.memoryMb" in done.stderr or done.exit_code in (-9, 137) else "corrupt"
        )
    return found.but(fault=found.fault or ("no text" if not text.strip() else "scanned" if found.scanned else None))


async def _run(data: bytes, policy: Policy) -> Finished:
    libraries = [await ensure_agent("pip", name, version, logger.info) for name, version in LIBRARIES.items()]
    script = Path(__file__).with_name("script.py").read_text()
    sandbox = await Sandbox.start(policy)
    try:
        arguments = map(str, (UNPACKED_MB * 2**20, CHARACTERS, *libraries))
        return await sandbox.run([*PYTHON, "-c", script, *arguments], input=data, timeout=SECONDS)
    finally:
        await sandbox.close()
