"""An index of each person's Requests, and when each task last changed."""

import json
from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

OPERATOR = "local:operator"
APPROVALS = ("action", "domain", "tool", "setup", "fork", "file")


def upgrade() -> None:
    op.add_column("tasks", sa.Column("changed_at", sa.Double()))
    op.create_index(op.f("ix_tasks_changed_at"), "tasks", ["changed_at"])
    inboxes = op.create_table(
        "inboxes",
        sa.Column("request", sa.BigInteger(), nullable=False),
        sa.Column("responder", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("expires", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("request", "responder"),
    )
    op.create_index("inboxes_in_order", "inboxes", ["responder", "state", "at", "request"])
    stored = op.get_bind().execute(sa.text("SELECT seq, state, data FROM requests WHERE state IN ('open', 'expired')"))
    rows = []
    for seq, state, data in stored.all():
        request = json.loads(data)
        responders = {responder.casefold() for responder in request["responders"]}
        approval = request["subject"]["purpose"] in APPROVALS
        if state == "open":
            at = request.get("expiresAt") or request.get("chaseAt")
            responders |= set() if approval or OPERATOR in responders else {""}
        elif approval and not request.get("askedAgain"):
            at = request.get("settledAt")
        else:
            continue
        seconds = datetime.fromisoformat(at).timestamp() if at else 0
        row = {"request": seq, "state": state, "at": seconds, "expires": bool(request.get("expiresAt"))}
        rows += [row | {"responder": responder} for responder in responders]
    op.bulk_insert(inboxes, rows)
