"""Whatever happens to an upload, the person gets the file or a link to it."""

import asyncio

import pytest

from retinue.domain.artifact import MB, safe_name
from retinue.domain.errors import Refused
from retinue.operations.intake import answers
from retinue.operations.messages import send
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import artifacts, children
from tests.installation import agent, squad
from tests.standins.whatsapp import USER

PICTURE = b"\x89PNG\r\n\x1a\n"


def finish(post, files, *, in_reach=True):
    if in_reach:
        post.wa.message(USER, "work")
    for name, data in files.items():
        post.desk.do(artifacts.keep, post.id, artifacts.screen(name, name, data, ()))
    assert post.desk.turn(post.id, says="Here you are.", state="answered") == "end"


def uploaded(post):
    return [each.name for each in post.wa.uploaded]


async def test_the_result_links_to_what_is_too_large_of_another_kind_or_one_too_many(post):
    tables = {f"{number}.csv": b"a,%d" % number for number in range(9)}
    finish(post, {"big.png": PICTURE + bytes(5 * MB), "data.bin": b"\0\1", **tables})
    await post.exchange()
    [result] = post.shown
    assert "team room: big.png (5 MB), data.bin (2 B), 8.csv (3 B)" in result
    assert f"/room/tickets/{post.id}#files" in result
    assert uploaded(post) == list(tables)[:8]


async def test_an_upload_that_fails_late_or_again_and_again_becomes_one_link(post):
    finish(post, {"late.csv": b"a,1", "never.csv": b"a,2", "fine.csv": b"a,3"})
    post.wa.faults += [None, None, *[130429] * 7]
    for _ in range(8):
        await post.deliver()
        post.hurry()
    status = post.wa.pending[1]["changes"][0]["value"]["statuses"][0]
    status |= {"status": "failed", "errors": [{"code": 131053, "title": "Media upload error"}]}
    statuses = await post.push()
    await post.exchange()
    await post.push(statuses)
    await post.exchange()
    assert [text.partition("room: ")[2][:9] for text in post.shown[1:]] == ["never.csv", "late.csv "]
    assert (uploaded(post), post.undelivered) == (["late.csv", "fine.csv"], [])


async def test_an_upload_that_is_held_is_still_an_upload_when_the_person_writes_back(post):
    finish(post, {"report.csv": b"a,1"}, in_reach=False)
    await post.exchange()
    assert (uploaded(post), post.alarms) == ([], 1)
    await post.write_back()
    assert uploaded(post) == ["report.csv"]


async def test_another_process_uploads_a_file_whose_sender_was_cut_off(post, either_home, monkeypatch):
    async def cut_off(*_, **__):
        raise asyncio.CancelledError

    finish(post, {"report.csv": b"a,1"})
    monkeypatch.setattr(post.runtime.channel("whatsapp"), "upload", cut_off)
    with pytest.raises(asyncio.CancelledError):
        await post.deliver()
    other = Runtime(either_home)
    for _ in range(2):
        await send.deliver(other, post.id)
    await other.close()
    assert (len(post.shown), uploaded(post)) == (1, ["report.csv"])


def test_a_secret_of_prepare_is_refused_in_any_spelling_and_a_placeholder_is_not():
    with pytest.raises(Refused, match="key or a password"):
        artifacts.screen("log.txt", "log.txt", b"GET https://me:open%20sesame%21@index", ["open sesame!"])
    assert artifacts.screen("guide.md", "guide.md", b"key = AKIAIOSFODNN7EXAMPLE", ["open sesame!"])


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("out/..", "file"),
        (".bashrc", "bashrc"),
        ("a\\..\\b:c.csv ", "a_.._b_c.csv"),
        ("caf\udce9.txt", "caf_.txt"),
        ("表" * 90 + ".csv", "表" * 38 + ".csv"),
    ],
)
def test_a_name_is_made_safe(path, name):
    assert safe_name(path) == name


async def test_a_person_who_delegated_gets_the_childs_files(post):
    desk, boss = post.desk, {"kind": "human", "im": {"channel": "whatsapp", "userId": USER}}
    desk.configure(**squad(agent("coder"), lead={"id": "lead", "occupant": boss}), policy={"owners": ["telegram:1"]})
    post.wa.message(USER, "Hello")
    parent = desk.hear("Chart the totals")
    assert desk.look(parent) == "wait for person"
    desk.do(answers.answer, desk.inbox[0].id, f"whatsapp:{USER}", "delegate coder")
    desk.look(parent)
    [child] = desk.children(parent)
    desk.do(artifacts.keep, child, artifacts.screen("totals.csv", "totals.csv", b"a,1", ()))
    desk.turn(child, says="Here.", state="answered")
    desk.do(
        lambda tx: children.take_receipts(tx, ticket := tx.tickets.get(parent), children.unread_receipts(tx, ticket))
    )
    await send.deliver(post.runtime, parent)
    assert uploaded(post) == ["totals.csv"]
