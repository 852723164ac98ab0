import pytest

from retinue.adapters.channels.base import Rejected
from tests.contract.test_files import described


async def test_a_type_that_the_site_does_not_allow_is_rejected_and_leaves_no_comment(gitea, channel, at):
    number = gitea.open_issue("Send me the weights")
    with pytest.raises(Rejected):
        await channel.upload(at(number), described("model.weights", b"\0\1"), b"\0\1", "key")
    assert gitea.comments(number) == []
