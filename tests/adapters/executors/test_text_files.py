import codecs

import pytest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from retinue.adapters.executors.builtin.file_tools import file_tools
from retinue.adapters.executors.builtin.text_files import TextFiles
from retinue.adapters.workspace.backend import Workspace

EDIT = ("edit_file", {"old_text": "one\ntwo", "new_text": "one\nnew\ntwo"})
QUOTING = ("edit_file", {"old_text": "one\r\ntwo", "new_text": "one\r\nnew\r\ntwo"})
WRITE = ("write_file", {"content": "one\nnew\ntwo\n"})
UTF_16 = [codecs.BOM_UTF16_LE + text.encode("utf-16-le") for text in ("one\r\ntwo\r\n", "one\r\nnew\r\ntwo\r\n")]
CASES = [
    *((b"one\r\ntwo\r\n", call, b"one\r\nnew\r\ntwo\r\n") for call in (EDIT, QUOTING, WRITE)),
    *((b"\xef\xbb\xbfone\ntwo\n", call, b"\xef\xbb\xbfone\nnew\ntwo\n") for call in (EDIT, WRITE)),
    *((UTF_16[0], call, UTF_16[1]) for call in (EDIT, WRITE)),
    (b"one\ntwo\n", QUOTING, b"one\nnew\ntwo\n"),
    (b"a\nb\r\none\r\ntwo\r\nc\nd", EDIT, b"a\nb\r\none\r\nnew\r\ntwo\r\nc\nd"),
    (b"caf\xe9\r\none\r\ntwo\r\n", EDIT, b"caf\xe9\r\none\r\nnew\r\ntwo\r\n"),
    (b"caf\xe9 = 1\n", ("edit_file", {"old_text": "1", "new_text": "2"}), b"caf\xe9 = 2\n"),
    (b"caf\xe9\none\n", ("write_file", {"content": "caf\ufffd\ntwo\n"}), b"caf\xe9\ntwo\n"),
    # Refused: it would be in another encoding than the rest.
    (b"caf\xe9\none\n", ("edit_file", {"old_text": "one", "new_text": "thé"}), b"caf\xe9\none\n"),
]


@pytest.mark.parametrize(("before", "call", "after"), CASES)
async def test_a_file_keeps_its_form(tmp_path, before, call, after):
    script = iter([ToolCallPart(call[0], {"path": "a b.txt", **call[1]}), TextPart("Done.")])
    agent = Agent(FunctionModel(lambda *_: ModelResponse([next(script)])), capabilities=list(file_tools(writing=True)))
    async with Workspace(tmp_path, private=[]) as workspace:
        await workspace.write_bytes("a b.txt", before)
        await agent.run("Edit it", workspace=TextFiles(workspace))
        assert await workspace.read_bytes("a b.txt") == after
