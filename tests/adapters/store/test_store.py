import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from retinue.adapters.store import Store, schema
from retinue.adapters.store.tickets import Superseded
from retinue.domain.config.policy import Budget
from retinue.domain.errors import Blocked, Refused
from retinue.domain.subjects import Blocker, TheWork, ToolCall
from retinue.domain.usage import Usage
from retinue.domain.values import OPERATOR
from retinue.operations.intake import answers, receive
from retinue.operations.tickets import requests, steps
from retinue.operations.tickets.next_step import advance
from tests.installation import Installation


@pytest.fixture
def store(either_home):
    store = Store(either_home)
    yield store
    store.engine.dispose()


def ask(store, **options):
    with store.write() as tx:
        return receive.ask(tx, receive.Ask(text="Work", **options))


def test_the_migrations_build_exactly_the_schema(store):
    with store.engine.connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_a_database_from_a_newer_release_is_refused(store):
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Blocked, match="upgrade Retinue"):
        Store(store.home)


@pytest.mark.parametrize("either_home", ["postgresql"], indirect=True)
def test_a_worker_older_than_the_schema_refuses_to_start(store):
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    worker = Installation(store.home.path).run("worker")
    assert worker.returncode == 1
    assert f"schema 9999, newer than this Retinue's {schema.REVISION}; upgrade Retinue." in worker.stderr
    assert "Traceback" not in worker.stderr


def test_text_with_nul_is_stored_and_looked_up(store):
    with store.write() as tx:
        ticket = receive.ask(tx, receive.Ask(text="Read a\0b", key="a\0b"))
        requests.open_request(tx, ticket, Blocker(cause="No a\0b"), [OPERATOR], shared_key="No a\0b")
        tx.channels.failed("telegram", "Bad \0 reply")
    assert ask(store, key="a\0b").id == ticket.id
    with store.read() as tx:
        assert tx.tickets.get(ticket.id).brief.task == "Read a\0b"
        assert tx.requests.latest("blocked", "No a\0b").subject.cause == "No a\0b"
        assert tx.channels.health("telegram").error.endswith("reply")
        assert tx.tickets.find("t-\0") is None


def test_only_a_field_that_is_as_empty_as_its_default_is_left_out_of_the_store(store):
    ticket = ask(store).but(result="", final=False).with_attempt(crashes=1)
    with store.write() as tx:
        tx.tickets.amend(ticket)
    with store.engine.connect() as connection:
        data = json.loads(connection.exec_driver_sql("SELECT data FROM tickets").scalar())
    assert (data["attempt"], data["result"], "final" in data) == ({"crashes": 1}, "", False)
    assert data["mandate"]["budget"] == Budget().model_dump()
    with store.read() as tx:
        assert tx.tickets.get(ticket.id) == ticket


def test_a_request_may_be_about_something_long(store):
    subject = random.Random(0).randbytes(20_000).hex()
    ticket = ask(store)
    with store.write() as tx:
        requests.open_request(tx, ticket, ToolCall(shown=subject), [OPERATOR], shared_key=subject)
        assert tx.requests.latest("tool", subject).subject.shown == subject
        assert tx.requests.latest("tool", subject + "0") is None


def test_costs_add_up_past_32_bits(store):
    with store.write() as tx:
        for _ in range(2):
            tx.ledger.record([], "coder", "model", Usage(tokens=2**31, usd=0.25))
        assert tx.ledger.daily(today := tx.now.date()) == [(today, "coder", "model", 2**32, 0.5)]
        assert tx.ledger.totals(today, "position") == {("coder",): Usage(tokens=2**32, usd=0.5)}


def test_a_reader_keeps_its_view_while_others_write(store):
    first = ask(store)
    with store.read() as tx:
        assert tx.tickets.open_ids() == [first.id]
        ask(store)
        assert tx.tickets.open_ids() == [first.id]


@pytest.mark.parametrize("either_home", ["sqlite", "bare postgresql"], indirect=True)
def test_racing_openers_and_askers_with_one_key_make_one_ticket(either_home):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: ask(Store(either_home), key="same").id, range(8)))
    assert len(ids) == 1


def test_of_racing_answers_exactly_one_counts(store):
    ticket = ask(store)
    with store.write() as tx:
        requests.open_request(tx, ticket, TheWork(purpose="question"), [OPERATOR])
        [request] = tx.requests.open()

    def answer(words):
        try:
            with Store(store.home).write() as tx:
                return answers.answer(tx, request.id, OPERATOR, words).answer
        except Refused:
            return None

    with ThreadPoolExecutor(8) as pool:
        [winner] = filter(None, pool.map(answer, "abcdefgh"))
    with store.read() as tx:
        assert tx.requests.get(request.id).answer == winner


def test_a_stale_ticket_cannot_be_saved(store):
    ticket = ask(store)
    with store.write() as tx:
        tx.tickets.save(ticket)
        with pytest.raises(Superseded):
            tx.tickets.save(ticket)


def test_a_turn_that_was_taken_over_can_end_nothing(store):
    id = ask(store).id
    with store.write() as tx:
        advance(tx, id)
        frozen = steps.begin_turn(tx, id, "first", "worker")
        steps.begin_turn(tx, id, "second", "worker")
        with pytest.raises(Superseded):
            steps.conclude(tx, frozen, pytest.fail, "first")
