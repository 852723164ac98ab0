"""Corners of the room's pages for running a team, without a browser."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from retinue.domain.errors import Refused
from retinue.domain.text.voice import Voice
from retinue.domain.timeline import LONG_WAIT
from retinue.domain.usage import Usage
from retinue.domain.values import OPERATOR
from retinue.operations.admin.pruning import prune
from retinue.operations.intake import receive
from retinue.operations.messages.timeline import log
from retinue.operations.organisation import board, costs, memory
from retinue.operations.organisation.briefing import brief_on_organisation
from retinue.operations.organisation.wording import as_text
from retinue.operations.room import tickets
from retinue.operations.runtime import Runtime
from retinue.operations.team import sign_in, versions
from retinue.operations.tickets import steps
from tests.installation import agent, person, squad
from tests.operations.room.test_room import as_person, ask


@pytest.mark.parametrize("unfinished", [b"policy: {half an", b"\xff not even text"])
def test_the_command_line_keeps_an_unfinished_edit_too(desk, unfinished):
    home = desk.store.home
    for number, change in enumerate([(versions.replace, "policy: {rounds: 9}"), (versions.rollback, 1)], 1):
        home.team_file.write_bytes(unfinished)
        kept = home.path / f"team.unapplied-{number}.yml"
        assert str(kept) in desk.do(*change).consequences[-1]
        assert kept.read_bytes() == unfinished
    assert desk.do(versions.replace, "policy: {rounds: 8}").consequences == ()


def test_a_removed_persons_unused_link_dies_and_nobody_elses(desk):
    removed, kept = (desk.do(sign_in.offer_link, f"telegram:{user}").partition("#")[2] for user in (2, 1))
    desk.configure(policy={"owners": ["telegram:1"]})
    desk.configure()
    assert [bool(desk.do(sign_in.enter, code)) for code in (removed, kept)] == [False, True]


def test_the_solo_coder_gets_the_organisations_memory_until_it_is_forgotten(desk):
    saved = as_person(desk, OPERATOR, memory.Save(level="org", content="Answer in French").run)
    id = ask(desk, "coder")
    assert ["French" in desk.do(brief_on_organisation, id) for _ in range(2)] == [True, True]
    as_person(desk, OPERATOR, memory.Forget(id=saved.id).run)
    assert desk.do(brief_on_organisation, id) == ""


def test_the_room_and_the_command_total_the_same_period(desk, read):
    def spend(tx):
        for days, usd in (0, 1), (29, 2), (30, 40):
            tx.ledger.locks.now = tx.now - timedelta(days=days)
            tx.ledger.record([], "coder", "big", Usage(tokens=1000, usd=usd))

    desk.do(spend)
    period, total = re.search(r'(?s)id="period">(.*?)<.*class="big">(.*?)<', read(OPERATOR, "costs")).groups()
    assert total == "$3.00"
    usual, longer = (as_text(Voice("en"), as_person(desk, OPERATOR, costs.Costs(weeks=n).run)) for n in (None, 8))
    assert usual.endswith(f"Total from {period}: $3.00, 2,000 tokens")
    assert "$43.00" in longer.splitlines()[-1]


def test_any_part_of_a_word_finds_a_ticket_and_numbers_stay_whole(desk):
    first, second = (desk.hear(f"/new {text}", chat=-5) for text in ("Check 123", "Checkout configuration 1234"))
    wanted = {"check": [second, first], "che 123": [first], "kout": [second], "configurat": [second], "c%t": []}
    for words, ids in wanted.items():
        assert [seen.ticket.id for seen in as_person(desk, "telegram:1", tickets.search, words).items] == ids, words


def test_a_long_wait_for_the_model_is_stuck_on_the_chart(desk, read):
    desk.look(id := ask(desk, "coder"))
    ticket = desk.do(steps.begin_turn, id, "lease", "worker")
    assert "row seat working" in read(OPERATOR, "org")
    desk.do(log, ticket, LONG_WAIT, "503")
    assert re.search(r'(?s)id="stuck".*Waiting for the model.*row seat stuck', read(OPERATOR, "org"))


def test_an_edit_keeps_unseen_dependencies_and_undo_takes_the_same_right(desk):
    desk.configure(**squad(agent("coder"), person("designer", 7), person("writer", 8)))
    hidden = as_person(desk, OPERATOR, board.Create(title="Hidden", assignee="coder").run)
    task = as_person(desk, OPERATOR, board.Create(title="Draw", assignee="designer", deps=[hidden.id]).run)
    assert as_person(desk, "telegram:7", board.Edit(task_id=task.id, deps=()).run).deps == (hidden.id,)

    own = as_person(desk, "telegram:8", board.Create(title="Proofread", assignee="designer").run)
    as_person(desk, "telegram:7", board.Complete(task_id=own.id).run)
    with pytest.raises(Refused) as refusal:
        as_person(desk, "telegram:8", board.Undo(task_id=own.id).run)
    assert refusal.value.code == "PERMISSION_DENIED"
    as_person(desk, "telegram:7", board.Undo(task_id=own.id).run)
    assert "open" in desk.said(8).splitlines()[-1]


async def test_a_pruned_ticket_keeps_its_page_and_says_where_its_transcript_went(desk, read):
    id = desk.do(receive.ask, receive.Ask(text="Count the sheep")).id
    desk.turn(id, says="Eleven sheep.", state="answered")
    await prune(runtime := Runtime(desk.store.home), datetime.now(UTC), "local:operator")
    await runtime.close()

    assert all(words in read("telegram:1", f"tickets/{id}") for words in ("Eleven sheep.", "Pruned"))
    assert "was pruned" in read("telegram:1", f"tickets/{id}/transcript")
