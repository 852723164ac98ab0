"""Rows in the shape of schema 0003 load with every field in its new place."""

import json
from datetime import UTC, datetime
from typing import get_args

import pytest
from pydantic.alias_generators import to_camel
from sqlalchemy import insert

from retinue.adapters.store import Store, copying
from retinue.adapters.store.database import _engine
from retinue.adapters.store.fleet import StoredEdits
from retinue.domain import subjects
from retinue.domain import ticket_parts as parts
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, Block, PullRequest
from retinue.domain.config.actions import Action
from retinue.domain.request import Answer, CardText, Request
from retinue.domain.setup import Setup
from retinue.domain.ticket import Ticket
from retinue.domain.warnings import WorkWarning
from retinue.domain.work import Evidence, Work
from tests.domain.test_transitions import MANDATE

pytestmark = pytest.mark.parametrize("either_home", ["sqlite", "bare postgresql"], indirect=True)

DAYS = [datetime(2030, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
AT = DAYS[0].isoformat()
ORIGIN, VENUE = {"channel": "telegram", "peer": "1", "direct": True}, {"channel": "github", "peer": "a/b"}
PULLS = [{"address": VENUE, "url": f"https://a.example/{n}", "ref": f"refs/pull/{n}/head"} for n in (1, 2)]
OLD_TICKET = {
    "id": "t-2", "title": "修复 a\0b", "root": "t-0", "parent": "t-1", "delegator": "lead",
    "origin": ORIGIN, "thread": "telegram:1", "venue": VENUE, "mandate": MANDATE.model_dump(mode="json"),
    "requesters": ["telegram:1"], "brief": {"task": "Work"}, "position": "coder", "deciders": ["lead", "head"],
    "repository": "app", "setup": {"base": "next"}, "work": {"base": "b", "start": "s", "head": "h", "untold": True},
    "startedOn": PULLS[0], "pull": PULLS[1], "cleared": "f0", "recalled": ["tests", ["m-1"]],
    "agentsChecks": {"make": "lead"}, "corrections": 1, "domains": ["a.example"], "permits": ["send()"],
    "worker": "w-1", "lodging": "abcd", "pinned": True, "state": "waiting", "stage": "check", "waitingOn": "answer",
    "attempt": 2, "retries": 3, "crashes": 4, "level": 5, "round": 6, "parentRound": 7, "countedFrom": 8,
    "wakings": 9, "machineRounds": 10, "passedOver": ["ann"], "owesReply": True, "report": "Did it", "claim": "done",
    "dropped": "d0", "elsewhere": True, "verdict": "pass", "plainWords": "Hm", "failure": "Red", "diagnosis": "Why",
    "evidence": {"files": ["a.py"]}, "inherited": [{"kind": "secret", "subject": ".env"}], "result": "New",
    "told": "Old", "handedBack": True, "final": True, "revision": 11,
    "createdAt": AT, "wokenAt": DAYS[1].isoformat(), "changedAt": DAYS[2].isoformat(),
}  # fmt: skip
TICKET = Ticket(
    id="t-2", title="修复 a\0b", root="t-0", parent="t-1", delegator="lead", thread="telegram:1", mandate=MANDATE,
    requesters=("telegram:1",), brief=Brief(task="Work"), position="coder", deciders=("lead", "head"),
    repository="app", setup=Setup(base="next"), work=Work(base="b", start="s", head="h", unreported=True),
    started_on=PullRequest(**PULLS[0]), pull=PullRequest(**PULLS[1]), state="waiting", stage="check",
    waiting_on="answer", times_woken=9, feedback_rounds=10, unresponsive=("ann",), evidence=Evidence(files=("a.py",)),
    result="New", final=True, revision=11, created_at=DAYS[0], woken_at=DAYS[1], changed_at=DAYS[2],
    chats=parts.Chats(origin=Address(**ORIGIN), latest=Address(**VENUE)),
    attempt=parts.Attempt(number=2, retries=3, crashes=4, escalations=5, failure="Red", diagnosis="Why"),
    report=parts.LastReport(
        summary="Did it", claim="done", dropped_commit="d0", outside_files=True, verdict="pass", undeclared_text="Hm"
    ),
    rounds=parts.Rounds(
        current=6, of_parent=7, counted_from=8, child_warnings=(WorkWarning(kind="secret", subject=".env"),)
    ),
    grants=parts.Grants(domains=("a.example",), tool_calls=("send()",), fork_commit="f0"),
    agent_checks=parts.AgentChecks(authors={"make": "lead"}, corrections=1),
    placement=parts.Placement(worker="w-1", suffix="abcd", pinned=True),
    replies=parts.Replies(last_result="Old", handed_back=True, owed=True),
    memories=parts.RecalledMemories(ids=("m-1",)),
)  # fmt: skip

CALL = {"name": "deploy", "definition": {"run": ["./deploy"]}, "arguments": {"to": "live"}, "commit": "c0"}
CHANGE = '{"action":"bind","peerId":"\\u7fa4"}'
BODY = (Block(kind="text", text="First"), Block(kind="code", text="Second"))
# The old subject, the new one, and whether the old one is now the shared key.
SUBJECTS = [
    ("deploy", subjects.ActionCall(**CALL | {"definition": Action(run=("./deploy",))}), False),
    ("a.example", subjects.Domain(host="a.example"), False),
    ("send(\0)", subjects.ToolCall(shown="send(\0)"), False),
    ("f0", subjects.ForkCommit(commit="f0"), False),
    (CHANGE, subjects.TeamEdit(arguments={"action": "bind", "peerId": "群"}), False),
    (".env", subjects.HeldFile(path=".env"), False),
    ("", subjects.Failure(), False),
    ("owners:t-0:1", subjects.Failure(for_owners=True), True),
    ("", subjects.Blocker(cause="First"), False),
    ("No a\0b", subjects.Blocker(cause="First"), True),
    ("tree:t-0", subjects.BudgetLimit(account="tree:t-0", scope="tree", reason="First"), True),
    ("day:2030-01-01", subjects.BudgetLimit(account="day:2030-01-01", scope="day", reason="First"), True),
    ("month:1:a:b", subjects.BudgetLimit(account="month:1:a:b", scope="month", position="a:b", reason="First"), True),
    ("rounds:t-2", subjects.RoundLimit(reason="First"), True),
    ("deploy", subjects.UnknownOutcome(name="deploy"), False),
    ("telegram:9", subjects.Stranger(identity="telegram:9", trigger="m-9"), True),
    *(
        ("", subjects.TheWork(purpose=purpose), False)
        for purpose in ("repository", "question", "stuck", "task", "review", "unproven")
    ),
]


@pytest.fixture
def upgraded(either_home):
    """Fill a database of schema 0003 with these rows, and open it as today's."""
    stores = []

    def upgraded(**rows):
        engine = _engine(either_home)
        with engine.begin() as sql:
            tables = copying.migrate(sql, "0003")
            for name, values in rows.items():
                sql.execute(insert(tables[name]), values)
        engine.dispose()
        stores.append(Store(either_home))
        return stores[0].read()

    yield upgraded
    for store in stores:
        store.engine.dispose()


def ticket_row(data):
    numbers = dict.fromkeys(["revision", "created_at", "changed_at", "ran_seconds", "tokens", "usd"], 0)
    return {"id": data["id"], "sender": "a:1", "position": "a", "state": "waiting", "data": json.dumps(data), **numbers}


def request_row(id, purpose, subject):
    ticket = None if purpose == "admission" else "t-2"
    title = [{"kind": "text", "text": "t-2: Fix: this"}] if ticket else []
    data = {
        "id": id, "purpose": purpose, "ticket": ticket, "subject": subject, "responders": ["飞书:1"],
        "action": CALL if purpose == "action" else None, "trigger": None if ticket else "m-9",
        "card": [{"kind": "title", "text": "Heading"}, *title, *(block.model_dump() for block in BODY)],
        "offers": [{"choice": "allow"}], "expiresAt": AT, "chaseAt": AT, "chased": 1, "remarks": ["Soon"],
        "state": "answered", "answer": {"choice": "allow"}, "answeredBy": "a:1", "settledAt": AT, "askedAgain": True,
    }  # fmt: skip
    return {"id": id, "ticket": ticket, "subject": subject, "state": "answered", "data": json.dumps(data)}


def test_a_ticket_keeps_every_field(upgraded):
    added_since = {"trial", "described", "reviewing", "wording", "answered_through", "woken_by", "begun", "pruned_at"}
    kept = (part for name, part in TICKET if type(part).__module__ == parts.__name__ and name not in added_since)
    for value in TICKET, *kept:
        fields = type(value).model_fields
        unset = {name for name, held in value if held == fields[name].get_default(call_default_factory=True)}
        assert unset <= added_since
    with upgraded(tickets=[ticket_row(OLD_TICKET)]) as tx:
        assert tx.tickets.get("t-2") == TICKET


def test_more_tickets_than_one_batch_are_each_rewritten_once(upgraded):
    ids = [f"t-{number}" for number in range(450)]
    with upgraded(tickets=[ticket_row(OLD_TICKET | {"id": id}) for id in ids]) as tx:
        assert [tx.tickets.get(id) for id in ids] == [TICKET.but(id=id) for id in ids]


def test_a_ticket_from_before_most_fields_existed_gets_their_defaults(upgraded):
    names = [name for name, field in Ticket.model_fields.items() if field.is_required()]
    old = {to_camel(name): OLD_TICKET[to_camel(name)] for name in names}
    with upgraded(tickets=[ticket_row(old | {"work": None, "mail": []})]) as tx:
        assert tx.tickets.get("t-2") == Ticket(**{name: getattr(TICKET, name) for name in names})


def test_a_request_of_every_purpose_keeps_every_field(upgraded):
    assert {subject.purpose for _, subject, _ in SUBJECTS} == set(get_args(subjects.Purpose))
    rows = [request_row(f"r-{number}", new.purpose, old) for number, (old, new, _) in enumerate(SUBJECTS)]
    with upgraded(requests=rows) as tx:
        for row, (old, subject, shared) in zip(rows, SUBJECTS, strict=True):
            request, allow = tx.requests.get(row["id"]), Answer(choice="allow")
            assert request == Request(
                id=row["id"], subject=subject, ticket=row["ticket"], shared_key=old if shared else "",
                card=CardText(heading="Heading", ticket_title="Fix: this" if row["ticket"] else "", body=BODY),
                responders=("飞书:1",), offers=(allow,), expires_at=DAYS[0], chase_at=DAYS[0], chased=1,
                remarks=("Soon",), state="answered", answer=allow, answered_by="a:1", settled_at=DAYS[0],
                asked_again=True,
            )  # fmt: skip
            assert [block.model_dump() for block in request.blocks] == json.loads(row["data"])["card"]
            assert subject.label in ("", old)
            assert not shared or tx.requests.latest(subject.purpose, old) == request


def test_open_and_expired_requests_reach_their_inboxes(upgraded):
    def row(id, state, **changes):
        old = request_row(id, "domain", "a.example")
        data = json.loads(old["data"]) | {"state": state, "askedAgain": False, "responders": ["飞书:A"]} | changes
        return old | {"state": state, "data": json.dumps(data)}

    later = "2999-01-01T00:00:00Z"
    rows = [row("r-1", "open", expiresAt=later), row("r-2", "open", expiresAt=None, purpose="task")]
    with upgraded(requests=[*rows, row("r-3", "expired"), row("r-4", "answered")]) as tx:
        assert [request.id for request in tx.inboxes.unanswered("飞书:a")] == ["r-2", "r-1"]
        assert [request.id for request in tx.inboxes.of_others()] == ["r-2"]
        assert [request.id for request in tx.inboxes.missed("飞书:a", DAYS[0])] == ["r-3"]


def test_the_other_renamed_values_are_kept(upgraded):
    trigger = {"id": "m-1", "address": ORIGIN, "sender": "a:1", "text": "Hi", "at": AT, "venue": VENUE}
    audit = {"op": "inbound", "at": AT, "by": "a:1", "position": None, "note": "Hi", "confidant": "telegram:1"}
    effect = {"key": "e-1", "performer": {"workflow": "t-2", "summary": "Fix"}, "createdAt": AT, "doubts": 2}
    with upgraded(
        triggers=[{"id": "m-1", "thread": "telegram:1", "handed_back": False, "data": json.dumps(trigger)}],
        audit=[{"data": json.dumps(audit)}],
        effects=[{"key": "e-1", "workflow": "t-2", "state": "pending", "revision": 0, "data": json.dumps(effect)}],
        drafts=[{"ticket": "t-2", "workspace": "old", "data": b"\0tar", "parent": "p", "commit": "c"}],
    ) as tx:
        assert tx.triggers.get("m-1").report_to == Address(**VENUE)
        assert [row.private_to for row in tx.audit.latest(1, lambda _: True)] == ["telegram:1"]
        assert tx.effects.get("e-1").uncertain_sends == 2
        assert tx.edits.from_another_workspace("t-2", "new") == StoredEdits("old", b"\0tar", "p", "c")
