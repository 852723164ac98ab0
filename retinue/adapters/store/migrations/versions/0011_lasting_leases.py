"""A turn's lease no longer runs out."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.drop_column("tickets", "lease_until")
