"""Files as the file tools see them: UTF-8 with plain newlines. Each goes back to the disk in the form that it had."""

import codecs
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from pydantic_ai import ModelRetry, RunContext, ToolDefinition, workspaces
from pydantic_ai.capabilities import AbstractCapability, RawToolArgs
from pydantic_ai.messages import ToolCallPart

from retinue.adapters.workspace.backend import Workspace

MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class TextFiles(workspaces.WrapperWorkspace):
    def __init__(self, own: Workspace) -> None:
        super().__init__(workspaces.Workspace(own))
        self.own = own

    async def read_bytes(self, path: str) -> bytes:
        data = await self.wrapped.read_bytes(path)
        return form[2].replace(b"\r\n", b"\n") if (form := _form(data)) else data

    async def write_bytes(self, path: str, data: bytes) -> None:
        old = b""
        with suppress(OSError):
            old = await self.wrapped.read_bytes(path)
        await self.wrapped.write_bytes(path, in_form_of(old, data))


@dataclass
class PlainEdits(AbstractCapability[None]):
    """Turns CRLF into LF in an edit. A model that has seen a file through the shell may quote its carriage returns."""

    async def before_tool_validate(
        self, ctx: RunContext[None], *, call: ToolCallPart, tool_def: ToolDefinition, args: RawToolArgs
    ) -> RawToolArgs:
        if call.tool_name != "edit_file":
            return args
        try:
            return _plain(call.args_as_dict(raise_if_invalid=True))  # type: ignore[no-any-return]
        except (ValueError, AssertionError):
            return args


def in_form_of(old: bytes, new: bytes) -> bytes:
    """The new content in the old file's encoding and usual line ending. Unchanged lines keep their exact bytes."""
    if not (old and (form := _form(old))):
        return new
    mark, encoding, text = form
    is_utf8 = text == text.decode(errors="replace").encode()
    if not mark and is_utf8 and b"\r\n" not in text:
        return new
    before, after = text.splitlines(keepends=True), new.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    ending = b"\r\n" if 2 * text.count(b"\r\n") >= text.count(b"\n") > 0 else b"\n"
    lines: list[bytes] = []
    shown = [[line.replace(b"\r\n", b"\n").decode(errors="replace") for line in side] for side in (before, after)]
    for change, old_start, old_end, start, end in SequenceMatcher(None, shown[0], shown[1]).get_opcodes():
        if change == "equal":
            lines += before[old_start:old_end]
            continue
        # What is valid UTF-8 and not ASCII is the model's own, and would be in another encoding than the rest.
        if not is_utf8 and not all(line.decode(errors="ignore").isascii() for line in after[start:end]):
            raise ModelRetry("The file is not UTF-8, so only ASCII can be added here. Use the shell, in its encoding.")
        lines += [line.replace(b"\r\n", b"\n").replace(b"\n", ending) for line in after[start:end]]
    joined = b"".join(lines)
    return mark + (joined if encoding == "utf-8" else joined.decode().encode(encoding))


def _form(data: bytes) -> tuple[bytes, str, bytes] | None:
    """A text file's byte order mark, its encoding, and the rest as UTF-8. None for any other file."""
    mark = next((mark for mark in MARKS if data.startswith(mark)), b"")
    encoding, text = MARKS.get(mark, "utf-8"), data[len(mark) :]
    try:
        text = text if encoding == "utf-8" else text.decode(encoding).encode()
    except UnicodeError:
        return None
    return None if b"\0" in text[:8192] or text.startswith(b"%PDF") else (mark, encoding, text)


def _plain(value: Any) -> Any:
    match value:
        case str():
            return value.replace("\r\n", "\n")
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return value
