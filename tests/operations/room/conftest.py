import pytest
from fastapi.testclient import TestClient

from retinue.api import create_app
from retinue.operations.runtime import Runtime
from retinue.operations.team import sign_in


@pytest.fixture
def read(desk):
    """A page, as this person gets it."""
    runtime = Runtime(desk.store.home)
    client = TestClient(create_app(runtime), base_url="http://127.0.0.1/room/")

    def read(identity, place=""):
        client.post("enter", data={"code": desk.do(sign_in.offer_link, identity)}, follow_redirects=False)
        return client.get(place).raise_for_status().text

    yield read
    runtime.store.engine.dispose()


def test_a_page_names_people_and_refuses_in_the_teams_language(desk, read):
    desk.configure(policy={"owners": ["telegram:1"], "allowed": ["telegram:2"], "language": "zh"})
    id = desk.hear("Work", user=2, chat=-5, sender_name="<b>Asker</b>")
    assert "&lt;b&gt;Asker&lt;/b&gt;" in read("telegram:1", f"tickets/{id}")
    for place, reason in ("tickets/t-0", "你的可见范围内没有 t-0。"), ("search?q=" + "x" * 2000, "内容过长。"):
        with pytest.raises(Exception, match="Client error") as refusal:
            read("telegram:1", place)
        assert reason in refusal.value.response.text
