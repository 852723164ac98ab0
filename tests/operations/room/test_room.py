"""The room's lists, chart and words, without a browser."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from retinue.domain.assessment import Decision
from retinue.domain.errors import Refused
from retinue.domain.request import CardText, Request
from retinue.domain.scope import Caller
from retinue.domain.subjects import Stranger
from retinue.domain.values import OPERATOR
from retinue.operations.intake import answers, receive
from retinue.operations.messages import results
from retinue.operations.organisation import board
from retinue.operations.room import chart, chat, inbox, overview, owners, tickets
from retinue.operations.team import sign_in
from retinue.operations.tickets import children, requests
from retinue.operations.tools.catalog import AskPerson, Delegate, RunAction
from retinue.room import rendering
from tests.installation import agent, person, squad

DEPLOY = RunAction, {"name": "deploy", "arguments": {"target": "staging"}}


def approved_by(*approvers):
    return {"deploy": {"run": ["true"], "arguments": {"target": {}}, "approvers": list(approvers)}}


def ask(desk, to):
    return desk.do(receive.ask, receive.Ask(text="Work", to=to)).id


def as_person(desk, identity, operation, *arguments):
    return desk.do(lambda tx: operation(tx, Caller.person(tx.org, identity, direct=True), *arguments))


def every_page(look):
    page, ids = look(""), []
    while True:
        ids += [seen.ticket.id for seen in page.items]
        if not page.next:
            return ids
        page = look(page.next)


def test_pages_and_searches_hold_each_ticket_in_view_once(desk):
    own = [desk.hear(f"/new Mend the 购物车 totals {number}", user=2, chat=-5) for number in range(30)]
    others = [desk.hear("/new Mend the totals", user=3) for _ in range(30)]

    assert every_page(lambda at: as_person(desk, "telegram:1", tickets.listing, (), "", at)) == [*own, *others][::-1]
    assert every_page(lambda at: as_person(desk, "telegram:2", tickets.listing, ("queued",), "", at)) == own[::-1]
    assert as_person(desk, "telegram:2", overview.counts)["queued"] == len(own)
    # The owner sees that private Tickets exist, and learns nothing of them by searching.
    assert every_page(lambda at: as_person(desk, "telegram:1", tickets.search, "mending total", at)) == own[::-1]
    assert every_page(lambda at: as_person(desk, "telegram:2", tickets.search, "购物车 17", at)) == [own[17]]


@pytest.mark.parametrize("words", ["#12", "https://github.com/acme/app/issues/12#issuecomment-5"])
def test_an_issue_is_found_by_its_number_or_link(desk, words):
    desk.configure(policy={"owners": ["github:1"]})
    wanted, _ = (desk.hear("Fix it", chat="acme/app", topic=topic, channel="github") for topic in ("12", "13"))
    assert [seen.ticket.id for seen in as_person(desk, "github:1", tickets.search, words).items] == [wanted]


def test_a_thousand_positions_are_folded_and_each_can_be_reached(desk):
    departments = {f"d{d}": [f"d{d}-t{t}" for t in range(10)] for d in range(5)}
    nodes = [{"id": "org", "kind": "org", "children": list(departments)}]
    nodes += [{"id": id, "kind": "dept", "children": teams} for id, teams in departments.items()]
    nodes += [{"id": id, "kind": "team"} for teams in departments.values() for id in teams]
    positions = [agent(f"{node['id']}-{n}", teamId=node["id"]) for node in nodes[6:] for n in range(20)]
    desk.configure(org="org", nodes=nodes, positions=positions, entry="d0-t0-0")

    def drawn(unit):
        return 0 if unit.folded else len(unit.members) + sum(1 + drawn(child) for child in unit.children)

    def reached(focus):
        _, top, _ = as_person(desk, "telegram:1", chart.chart, focus, 1)
        assert drawn(top) <= chart.DRAWN
        return len(top.members) + sum(reached(child.node.id) for child in top.children)

    assert reached("") == 1000


def test_a_form_sent_twice_is_heard_once_and_a_members_request_is_admitted(desk):
    desk.configure(**squad(person("designer", 7)))
    for _ in range(2):
        as_person(desk, "telegram:7", chat.say, "key", "Draw it")
    desk.evaluate("room:telegram:7")

    asked, taken = as_person(desk, "telegram:7", chat.conversation, 1).items
    assert (asked.own, desk.ticket(taken.ticket).mandate.rule) == (True, "position")
    assert as_person(desk, "telegram:2", chat.conversation, 1).items == []


def test_the_rooms_chat_gives_no_link_and_says_when_it_waits_for_its_reader(desk):
    for text in "/room", "Paint it":
        as_person(desk, "telegram:2", chat.say, text, text)
    with pytest.raises(Refused, match="You are in the room"):
        desk.evaluate("room:telegram:2")
    desk.do(lambda tx: tx.triggers.decide("room:telegram:2:/room", Decision("refused", "in the room"), 1))
    desk.evaluate("room:telegram:2")
    id = as_person(desk, "telegram:2", tickets.listing).items[0].ticket.id
    desk.turn(id, (AskPerson, {"question": "Which colour?"}))
    assert desk.said("telegram:2").endswith(f"{id} is waiting for you.")


def test_an_approver_learns_no_private_title_and_is_linked_only_to_what_they_see(desk, read):
    desk.configure(actions=approved_by("telegram:1", "telegram:3"))
    id = desk.hear("Draft my resignation", user=2)
    desk.turn(id, DEPLOY)

    pages = read("telegram:1"), read("telegram:1", f"tickets/{id}"), read("telegram:3")
    assert all("staging" in shown and "resignation" not in shown for shown in (*pages, desk.said(1), desk.said(3)))
    card, out_of_view = (re.search(r"(?s)<article.*</article>", page)[0] for page in pages[::2])
    assert (id in card, id in out_of_view) == (True, False)


def test_an_approval_that_expired_can_be_asked_again_from_the_first_page(desk, read):
    desk.configure(actions=approved_by("telegram:3"))
    desk.turn(desk.hear("Ship it", user=2, chat=-5), DEPLOY)
    desk.expire(request := desk.inbox[0])

    assert re.search(rf'(?s)action="/room/requests/{request.id}".*value="again"', read("telegram:3"))
    assert as_person(desk, "telegram:2", inbox.missed).items == []
    desk.do(answers.answer, request.id, "telegram:3", "again")
    assert as_person(desk, "telegram:3", inbox.missed).items == []


def test_a_removed_approver_loses_the_card_and_is_told_why(desk):
    desk.configure(actions=approved_by("Telegram:3"))
    desk.turn(desk.hear("Ship it"), DEPLOY)
    assert as_person(desk, "telegram:3", inbox.count) == "1"
    desk.configure(actions=approved_by("telegram:2"))

    assert (as_person(desk, "telegram:3", inbox.count), as_person(desk, "telegram:3", inbox.own).items) == ("", [])
    with pytest.raises(Refused, match="you may no longer answer this"):
        desk.do(answers.answer, desk.inbox[0].id, "telegram:3", "allow")


def test_of_many_open_requests_the_most_urgent_come_first_and_few_are_loaded(desk, monkeypatch):
    def add(tx, responder, minutes):
        due = tx.now + timedelta(minutes=minutes)
        deadline = {"expires_at": due} if minutes % 2 else {"expires_at": None, "chase_at": due}
        card = CardText(heading="A NUL \0, and its spelling \\u0000")
        tx.requests.add(
            request := requests.new_request(tx, Stranger(identity="a:1"), [responder], card).but(**deadline)
        )
        return request.id

    own = desk.do(lambda tx: [add(tx, "telegram:1", minutes) for minutes in range(200, 140, -1)])[::-1]
    desk.do(lambda tx: [add(tx, "telegram:11", minutes) for minutes in range(60, 120)] + [add(tx, "telegram:1", -1)])
    loaded, load = [], Request.model_validate_json
    monkeypatch.setattr(Request, "model_validate_json", lambda data: loaded.append(data) or load(data))

    assert (as_person(desk, "telegram:1", inbox.count), len(loaded)) == ("20+", 21)
    pages = [as_person(desk, "telegram:1", inbox.own, page) for page in range(1, 7)]
    assert ([card.request.id for page in pages for card in page.items], pages[-1].next) == (own, None)
    assert as_person(desk, OPERATOR, inbox.own).items == as_person(desk, "telegram:1", inbox.others).items == []
    assert as_person(desk, OPERATOR, inbox.others).items[0].request.responders == ("telegram:11",)


def test_a_lead_can_delegate_to_anyone_and_reviews_in_plain_words(desk):
    staff = [f"coder-{number}" for number in range(9)]
    desk.configure(**squad(*map(agent, staff), lead=person("lead", 2)))
    desk.look(id := ask(desk, "lead"))
    (card,) = as_person(desk, "telegram:2", inbox.own).items
    assert card.targets == staff
    with pytest.raises(Refused, match="Choose the position"):
        desk.do(answers.hand_on, card.request.id, "telegram:2", "", "")

    desk.do(answers.hand_on, card.request.id, "telegram:2", "coder-8", "Keep it small")
    desk.look(id)
    child = desk.ticket(desk.children(id)[0])
    assert (child.position, child.brief.requirements[-1]) == ("coder-8", "Keep it small")
    desk.turn(child.id, says="Made.")
    desk.do(lambda tx: children.take_receipts(tx, parent := tx.tickets.get(id), children.unread_receipts(tx, parent)))
    desk.look(id)
    assert "Its report:\nMade." in desk.inbox[0].text
    assert "team_status" not in desk.said(2)
    assert "/team TICKET" in desk.said(2)


def test_a_person_who_leads_two_teams_has_the_scope_of_both(desk):
    teams = "web", "data", "legal"
    desk.configure(
        org="org",
        nodes=[
            {"id": "org", "kind": "org", "children": list(teams)},
            *({"id": id, "kind": "team", "orchestratorPosition": f"{id}-lead"} for id in teams),
        ],
        positions=[
            *(person(f"{id}-lead", user) for id, user in zip(teams, (7, 7, 8), strict=True)),
            *(agent(f"{id}-coder", teamId=id) for id in teams),
        ],
    )
    lead = desk.do(lambda tx: Caller.person(tx.org, "telegram:7"))
    scope = [(lead.sees(f"{id}-coder"), lead.commands(f"{id}-coder"), lead.remembers("team", id)) for id in teams]
    assert scope == [(True,) * 3, (True,) * 3, (False,) * 3]


def test_a_tickets_tree_and_answers_are_paged(desk, read, monkeypatch):
    monkeypatch.setattr(tickets, "PAGE", 2)
    monkeypatch.setattr(tickets, "ANSWERS", 2)
    desk.configure(**squad(agent("coder")))
    brief = {"target": "coder", "requirements": ["Do it"], "acceptance": ["Done"]}
    calls = [(Delegate, brief | {"task": f"Part {n}"}) for n in range(2)]
    desk.turn(id := ask(desk, "lead"), *calls, *((AskPerson, {"question": f"Colour {n}?"}) for n in range(3)))
    for request in desk.inbox:
        desk.do(answers.answer, request.id, OPERATOR, "Teal")

    def shown(place):
        page = read(OPERATOR, place)
        links = re.findall(r'rel="next" href="[^?]*\?((?:tree|answers)=\d)"', page)
        return re.findall(r"<bdi>(Part \d)", page), re.findall(r"Colour \d", page.partition('id="facts"')[2]), links

    assert shown(f"tickets/{id}") == (["Part 0"], ["Colour 2", "Colour 1"], ["tree=2", "answers=2"])
    assert shown(f"tickets/{id}?tree=2&answers=2") == (["Part 1"], ["Colour 0"], [])


@pytest.mark.parametrize("deadline", ["9999-12-31T23:59:59-10:00", "0001-01-01T00:00:00+10:00"])
def test_a_deadline_at_the_end_of_the_calendar_is_refused(desk, deadline):
    desk.configure(**squad(agent("coder")))
    create = board.Create.parse({"title": "Some day", "assignee": "coder", "deadlineAt": deadline})
    with pytest.raises(Refused, match="The deadline is over 100 years from now"):
        as_person(desk, "telegram:1", create.run)


def test_a_link_runs_out(desk):
    code = desk.do(sign_in.offer_link, "telegram:2", -1).partition("#")[2]
    assert desk.do(sign_in.enter, code) is None
    with pytest.raises(Refused, match="not a member of the team"):
        desk.do(sign_in.offer_link, "telegram:9")


def test_a_message_that_could_not_be_assessed_is_flagged_until_it_is_reviewed(desk):
    desk.hear("Small talk", chat=-5, addressed=False)
    desk.do(lambda tx: tx.triggers.decide("0", Decision("unavailable", "no model"), 1))
    assert desk.do(owners.unjudged)
    desk.do(lambda tx: owners.review(tx, Caller.person(tx.org, "telegram:1"), "0", again=True))
    assert (desk.do(owners.unjudged), desk.do(lambda tx: tx.triggers.pending_threads())) == (False, ["telegram:-5"])


def test_an_empty_installation_has_every_step_ahead(desk, read, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    assert not any(desk.do(overview.set_up).values())
    assert str(desk.store.home.env_file) in read(OPERATOR)


def test_every_word_of_the_pages_has_its_chinese():
    pages = "".join(path.read_text() for path in Path(rendering.__file__).with_name("templates").iterdir())
    assert {words for _, words in re.findall(r"""\b_\((["'])(.*?)\1[,)]""", pages)} - rendering.CHINESE.keys() == set()


def test_a_link_is_forgotten_once_it_has_been_sent(desk):
    desk.hear("/room", user=2)
    [effect] = desk.do(lambda tx: tx.effects.pending())
    assert "/room/enter#" in effect.model_dump_json()
    desk.do(results.sent, effect.but(state="sent", sent=("1",)), effect.address)
    assert "/room/enter#" not in desk.do(lambda tx: tx.effects.get(effect.key)).model_dump_json()
