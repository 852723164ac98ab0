"""Files that come with an answer go where the choice sends the work, and none is dropped in silence."""

import asyncio
from types import SimpleNamespace

import pytest
from temporalio.testing import ActivityEnvironment

from retinue.activities import thread
from retinue.adapters.channels.base import Rejected
from retinue.domain.assessment import Download
from retinue.domain.chat import Attachment
from retinue.domain.errors import Refused
from retinue.operations.intake import card_files, downloads
from retinue.operations.tickets import uploads
from tests.installation import agent, person, squad
from tests.operations.conftest import POLICY

FILE = [("b.txt", b"B")]


def names(desk, id):
    return [file.name for file in desk.do(lambda tx: tx.inputs.attachments(id))]


def test_a_delegate_and_a_retry_get_the_files_and_giving_up_takes_none(desk):
    desk.configure(**squad(agent("coder"), lead=person("lead", 1)), policy=POLICY)
    desk.look(id := desk.hear("Draw it", user=2))
    desk.do(card_files.answer, desk.inbox[0].id, "telegram:1", "delegate coder", FILE)
    assert desk.look(id) == "wait for children"
    [child] = desk.children(id)
    assert names(desk, child) == ["b.txt"]

    desk.turn(child, says="No pencil.", state="failed")
    [card] = desk.inbox
    with pytest.raises(Refused, match="Nobody would read files"):
        desk.do(card_files.answer, card.id, "telegram:1", "give up", FILE)
    desk.do(card_files.answer, card.id, "telegram:1", "retry", [("pencil.txt", b"P")])
    assert names(desk, child) == ["b.txt", "pencil.txt"]


def test_a_file_that_could_not_be_fetched_is_named_on_the_card(desk):
    desk.configure(**squad(agent("coder"), lead=person("lead", 1)), policy=POLICY)
    good, gone = (Attachment(name=name, media_type="text/plain", handle=name) for name in ("good.txt", "gone.txt"))
    assert desk.hear("Draw it", user=2, attachments=(good, gone)) is None
    desk.do(lambda tx: downloads.store(tx, tx.triggers.next_pending("telegram:2"), {good: b"G"}))
    desk.evaluate("telegram:2")
    desk.look(desk.do(lambda tx: tx.triggers.ticket_of("0")))
    assert "Attached: good.txt\nNot passed on, so ask the sender: gone.txt" in desk.said(1)


async def test_a_download_that_never_ends_holds_up_the_message_only_for_a_while(monkeypatch):
    files = tuple(Attachment(name=name, media_type="text/plain", handle=name) for name in ("gone", "good", "stuck"))

    async def fetch(runtime, file, address):
        if file.name == "gone":
            raise Rejected("No such file.")
        return b"G" if file.name == "good" else await asyncio.Future()

    monkeypatch.setattr(uploads, "fetch", fetch)
    monkeypatch.setattr(thread, "DOWNLOAD_SECONDS", 0.01)
    trigger = SimpleNamespace(address=SimpleNamespace(channel="telegram"))
    assert await ActivityEnvironment().run(thread._download, None, trigger, Download(files)) == {files[1]: b"G"}
