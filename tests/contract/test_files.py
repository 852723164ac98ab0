"""What every channel that uploads files promises."""

import logging
import random
from datetime import UTC, datetime

import pytest

from retinue.adapters import file_contents
from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater, Uploads
from retinue.domain.artifact import Artifact
from tests.contract.harness import message

TABLE = "月份,total\r\n一月,3\r\n".encode()
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
DOCUMENT = b"%PDF-1.7\n" + random.Random(0).randbytes(1_200_000)


def described(name, data):
    return Artifact(
        id="f-1",
        name=name,
        media_type=file_contents.media_type(name, data),
        size=len(data),
        handle="",
        picture=file_contents.picture_type(data) is not None,
        preview=file_contents.preview(data),
        ticket="t-1",
        path=name,
        at=datetime.now(UTC),
    )


def test_a_channel_uploads_only_if_its_platform_takes_files_and_knows_the_limit(driver, channel):
    assert isinstance(channel, Uploads) == ("uploads" in driver.capabilities)
    if limit := driver.upload_limit:
        document = described("report.pdf", DOCUMENT)
        assert [channel.takes(document.but(size=size)) for size in (limit, limit + 1)] == [True, False]


@pytest.mark.needs("uploads")
async def test_a_table_a_picture_and_a_document_arrive_whole_and_notify_nobody(driver, channel, asked, caplog):
    caplog.set_level(logging.INFO)
    files = {"@everyone 销售 (1); 50%.csv": TABLE, "chart.png": PICTURE, "report.pdf": DOCUMENT}
    ids = []
    for name, data in files.items():
        file = described(name, data)
        assert channel.takes(file)
        ids.append(await channel.upload(asked.address, file, data, f"key:{name}"))
        if "expiring tokens" in driver.capabilities:
            driver.expire_tokens()
    assert [(each.id, each.name or "chart.png", each.data) for each in driver.uploaded()] == [
        (id, *file) for id, file in zip(ids, files.items(), strict=True)
    ]
    assert {each.under for each in driver.uploaded()} <= {None, asked.address.reply_to, asked.address.topic}
    assert not any(shown.notified for shown in driver.shown())
    assert not [secret for secret in [*driver.secrets().values(), *driver.issued()] if secret in caplog.text]


@pytest.mark.needs("uploads")
async def test_an_upload_is_put_off_or_unknown_or_rejected_as_a_message_is(driver, start, asked):
    file = described("report.csv", TABLE)
    driver.limit_next_upload()
    with pytest.raises(TryLater):
        await start().upload(asked.address, file, TABLE, "key")
    assert driver.uploaded() == []
    await start().upload(asked.address, file, TABLE, "key")

    # The same file for a later result, after a crash that came before anything was sent.
    await start().send(asked.address, message(text="Here it is again."), "words")
    await start().upload(asked.address, file, TABLE, "again", in_doubt=True)
    assert len(driver.uploaded()) == 2

    await start().send(asked.address, message(text="And again."), "more words")
    driver.lose_next_upload_response()
    with pytest.raises(OutcomeUnknown):
        await start().upload(asked.address, file, TABLE, "lost")
    assert len(driver.uploaded()) == 3
    restarted = start()
    assert await restarted.upload(asked.address, file, TABLE, "lost", in_doubt=True) == driver.uploaded()[-1].id
    assert len(driver.uploaded()) == (3 if restarted.traits.deduplicates else 4)

    driver.remove(asked.address)
    with pytest.raises(Rejected):
        await restarted.upload(asked.address, file, TABLE, "gone")
