"""What is shown of an agent's words and a command's output."""

import re
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart, ToolReturnPart

from retinue.activities.live import LiveText
from retinue.cli.narration import Narration
from retinue.domain.live import Live
from retinue.room import prose

on_sqlite = pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)
PIECES = [
    *"[]()<>!\"'`*@\\\n |:",
    "https://a.example/",
    "javascript:x",
    "data:image/png;x",
    "//b",
    "&#x22;",
    "[1]: ",
    "é",
]


@given(st.lists(st.sampled_from([*PIECES, "[x](", "![x](", "[![x](https://a.example)]("]), max_size=25).map("".join))
def test_every_link_reads_as_its_address_and_nothing_loads(text):
    class Reader(HTMLParser):
        address = None

        def handle_starttag(self, tag, attributes):
            assert not {name for name, _ in attributes} - {"href", "target", "rel", "class", "start"}
            assert tag not in ("img", "script")
            self.address = dict(attributes).get("href")

        def handle_data(self, data):
            assert self.address is None or (data == self.address and re.match(r"https://[^@/]+(/|$)", data))
            self.address = None

    for html in prose.markdown(text), prose.linked(text):
        Reader().feed(str(html))


def test_no_cut_of_a_growing_text_shows_part_of_a_secret(desk):
    secret = "sk-4f9a27c1e08b"
    desk.store.home.set_secret("SOME_KEY", secret)
    live = LiveText(id := desk.hear("Work"))
    (desk.store.home.path / "retinue.yml").write_text("models: [a typo")
    for text in f"a {secret[:9]}", f"{secret[5:]} b", f"{secret[:6]}\x1b[1m{secret[6:]}", "10%\r20%\r\n\ud83d":
        live.show(Live(key=text.encode(errors="replace").decode(), kind="output", text=text))
    before = desk.do(lambda tx: tx.browsing.change_marker(id))
    with live.storing() as store:
        desk.do(store)
    assert [each.text for each in desk.do(lambda tx: tx.slots.live(id))] == ["a ", " b", "[SOME_KEY]", "20%\n?"]
    assert desk.do(lambda tx: tx.browsing.change_marker(id)) != before


@on_sqlite
def test_a_terminal_gets_each_line_once_and_not_too_many(desk):
    narration = Narration(id := desk.hear("Work"), since=datetime.now(UTC))
    log = [f"line {number}" for number in range(5000)]

    def news():
        return [line.strip() for _, line in desk.do(narration.news)]

    def print_up_to(end):
        desk.do(lambda tx: tx.slots.show(id, [Live(key="call", kind="output", text="\n".join([*log[:end], "half"]))]))
        return news()

    def store(*messages, whole=False):
        data = ModelMessagesTypeAdapter.dump_json(list(messages)).decode()
        desk.do(lambda tx: (tx.checkpoints.add(id, data, whole=whole), tx.slots.show(id, [])))
        return news()

    assert (print_up_to(2), print_up_to(2), print_up_to(3)) == (["│ line 0", "│ line 1"], [], ["│ line 2"])
    assert print_up_to(100)[:2] == ["│ … 77 more lines", "│ line 80"]
    assert (len(print_up_to(4990)), print_up_to(4991)) == (21, ["│ line 4990"])
    result = ModelRequest([ToolReturnPart("shell", "\n".join(log[4000:4993]), "call")])
    assert store(result) == ["│ line 4991", "│ line 4992"]
    # A compaction stores the past again.
    assert store(result, ModelResponse([TextPart("Done.")]), whole=True) == []
