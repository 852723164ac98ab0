"""Fetching a file from a platform that is busy."""

from types import SimpleNamespace

import pytest

from retinue.adapters.channels.base import Rejected, TryLater
from retinue.adapters.config import Home
from retinue.domain.chat import Address, Attachment
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import uploads

BUSY = TryLater("Slow down.", 0.01)


@pytest.mark.parametrize(
    ("faults", "arrives"),
    [
        ([BUSY] * 3, True),
        ([BUSY] * 4, False),
        ([TryLater("Slow down.", uploads.PATIENCE_SECONDS - 0.5), TryLater("Slow down.", 1)], False),
        ([Rejected("Gone.")], False),
    ],
)
async def test_a_download_outlasts_only_a_passing_fault(tmp_path, monkeypatch, faults, arrives):
    left, runtime = list(faults), Runtime(Home(tmp_path))

    async def fetch(_):
        if left:
            raise left.pop()
        return b"1,2"

    monkeypatch.setattr(runtime, "channel", lambda _: SimpleNamespace(fetch=fetch))
    file = Attachment(name="table.csv", media_type="text/csv", handle="file")
    fetching = uploads.fetch(runtime, file, Address(channel="telegram", peer="1"))
    if arrives:
        assert await fetching == b"1,2"
    else:
        with pytest.raises(type(faults[0])):
            await fetching
    await runtime.close()
