"""Tickets get parts, Requests get typed subjects, and some fields and one table get plainer names.

It works on the stored JSON and imports no domain class, so later changes to those classes cannot break it.
A key that an old row does not have stays absent, and gets its default when the row is loaded.
"""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Json = dict[str, Any]

BATCH = 200

# For each part of a Ticket: the old key, and its key in the part.
PARTS = {
    "chats": {"origin": "origin", "venue": "latest"},
    "attempt": {
        "attempt": "number",
        "retries": "retries",
        "level": "escalations",
        "failure": "failure",
        "diagnosis": "diagnosis",
        "crashes": "crashes",
    },
    "report": {
        "report": "summary",
        "claim": "claim",
        "verdict": "verdict",
        "dropped": "droppedCommit",
        "elsewhere": "outsideFiles",
        "plainWords": "undeclaredText",
    },
    "rounds": {
        "round": "current",
        "countedFrom": "countedFrom",
        "parentRound": "ofParent",
        "inherited": "childWarnings",
    },
    "grants": {"domains": "domains", "permits": "toolCalls", "cleared": "forkCommit"},
    "agentChecks": {"agentsChecks": "authors", "corrections": "corrections"},
    "placement": {"worker": "worker", "lodging": "suffix", "pinned": "pinned"},
    "replies": {"told": "lastResult", "handedBack": "handedBack", "owesReply": "owed"},
}
TICKET_KEYS = {"wakings": "timesWoken", "machineRounds": "feedbackRounds", "passedOver": "unresponsive"}
# The purposes whose old subject was one plain value, and the key that now holds it.
PLAIN_SUBJECTS = {"domain": "host", "tool": "shown", "fork": "commit", "file": "path", "unknown": "name"}
# The purposes whose Requests were looked up by their old subject.
SHARED = ("blocked", "budget", "failure", "rounds", "admission")


def upgrade() -> None:
    op.rename_table("drafts", "edits")
    op.drop_index("requests_by_subject", "requests")
    op.alter_column("requests", "subject", new_column_name="shared_key")
    _rewrite("requests", "seq", _request, shared_key="sharedKey")
    op.create_index("requests_by_shared_key", "requests", ["shared_key"], postgresql_using="hash")
    _rewrite("tickets", "id", _ticket)
    _rewrite("triggers", "seq", lambda trigger: _renamed(trigger, {"venue": "reportTo"}))
    _rewrite("audit", "seq", lambda row: _renamed(row, {"confidant": "privateTo"}))
    _rewrite("effects", "seq", _effect)
    op.execute("UPDATE wakes SET summary = workflow")


def _rewrite(name: str, key: str, change: Callable[[Json], Json], **copied: str) -> None:
    """Change the JSON of every row, a batch at a time. `copied` names columns that repeat a key of the JSON."""
    sql, table = op.get_bind(), sa.table(name, *map(sa.column, (key, "data", *copied)))
    first = sa.select(table.c[key], table.c.data).order_by(table.c[key]).limit(BATCH)
    update = table.update().where(table.c[key] == sa.bindparam("row"))
    query = first
    while rows := sql.execute(query).all():
        changed = ((row, change(json.loads(data))) for row, data in rows)
        values = [
            {"row": row, "data": _dumped(new), **{column: new[field] for column, field in copied.items()}}
            for row, new in changed
        ]
        sql.execute(update, values)
        query = first.where(table.c[key] > rows[-1][0])


def _dumped(value: Json) -> str:
    """As pydantic writes it, because some queries search the text."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _renamed(value: Json, names: dict[str, str]) -> Json:
    return {names.get(key, key): each for key, each in value.items()}


def _ticket(ticket: Json) -> Json:
    for part, keys in PARTS.items():
        ticket[part] = {new: ticket.pop(old) for old, new in keys.items() if old in ticket}
    if recalled := ticket.pop("recalled", None):
        ticket["memories"] = {"query": recalled[0], "ids": recalled[1]}
    if ticket.get("work"):
        ticket["work"] = _renamed(ticket["work"], {"untold": "unreported"})
    return _renamed(ticket, TICKET_KEYS)


def _effect(effect: Json) -> Json:
    """A Ticket's summary is shown in the Temporal UI, and was its title even if that came from a direct chat."""
    performer = effect["performer"]
    if performer["workflow"].startswith("t-"):
        performer["summary"] = performer["workflow"]
    return _renamed(effect, {"doubts": "uncertainSends"})


def _request(request: Json) -> Json:
    # A card was a heading, then "ID: TITLE" if there was a Ticket, and then the body.
    heading, *body = request["card"]
    title = body.pop(0)["text"].partition(": ")[2] if request["ticket"] else ""
    purpose, subject = request.pop("purpose"), request["subject"]
    action, trigger = request.pop("action", None), request.pop("trigger", None)
    fields = action or _subject(purpose, subject, body[0]["text"] if body else "", trigger)
    return request | {
        "subject": {"purpose": purpose, **fields},
        "sharedKey": subject if purpose in SHARED else "",
        "card": {"heading": heading["text"], "ticketTitle": title, "body": body},
    }


def _subject(purpose: str, old: str, first_paragraph: str, trigger: str | None) -> Json:
    match purpose:
        case "setup":
            return {"arguments": json.loads(old)}
        case "failure":
            return {"forOwners": old.startswith("owners:")}
        case "blocked":
            return {"cause": first_paragraph}
        case "budget":
            # tree:ROOT, day:DATE or month:MONTH:POSITION
            scope, *_, last = old.split(":", 2)
            position = last if scope == "month" else None
            return {"account": old, "scope": scope, "position": position, "reason": first_paragraph}
        case "rounds":
            return {"reason": first_paragraph}
        case "admission":
            return {"identity": old, "trigger": trigger}
    return {PLAIN_SUBJECTS[purpose]: old} if purpose in PLAIN_SUBJECTS else {}
