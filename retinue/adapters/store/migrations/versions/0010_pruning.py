"""Which Tickets are pruned, and which still hold each file."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("tickets", sa.Column("pruned_at", sa.Double(), nullable=True))
    op.create_index("tickets_to_prune", "tickets", ["pruned_at", "changed_at", "id"])
    op.add_column("artifacts", sa.Column("handle", sa.Text(), nullable=True))
    sql = op.get_bind()
    for seq, data in sql.execute(sa.text("SELECT seq, data FROM artifacts")).all():
        values = {"seq": seq, "handle": json.loads(data)["handle"]}
        sql.execute(sa.text("UPDATE artifacts SET handle = :handle WHERE seq = :seq"), values)
    op.create_index("ix_artifacts_handle", "artifacts", ["handle"])
