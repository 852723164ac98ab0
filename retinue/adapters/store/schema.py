"""The tables. A value is stored whole as JSON in `data`; other columns exist to find or count it.

Times in columns are seconds since the epoch. A change here needs a migration, and `REVISION` names the newest.
"""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0011"

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

teams = Table(
    "teams",
    metadata,
    Column("version", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("undoes_to", Integer),
    Column("members", JSON, nullable=False),
)
triggers = Table(
    "triggers",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("thread", Text, nullable=False),
    Column("decision", Text),
    Column("reason", Text),
    Column("assessment", Text),
    Column("policy_version", Integer),
    Column("handed_back", Boolean, nullable=False, default=False),
    Column("ticket", Text),
    Column("data", Text, nullable=False),
    Index("triggers_pending", "decision", "thread"),
    Index("triggers_by_decision", "decision", "seq"),
    Index("triggers_by_thread", "thread", "seq"),
)
tickets = Table(
    "tickets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("parent", Text, index=True),
    Column("thread", Text),
    Column("pull_thread", Text, index=True),
    Column("sender", Text, nullable=False),
    Column("position", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("changed_at", Double, nullable=False),
    Column("lease", Text),
    Column("live", Text),
    Column("model", Text),
    Column("pruned_at", Double),
    Column("ran_seconds", Double, nullable=False, default=0),
    Column("tokens", BigInteger, nullable=False, default=0),
    Column("usd", Double, nullable=False, default=0),
    Column("data", Text, nullable=False),
    Index("tickets_by_state", "state", "position", "changed_at"),
    Index("tickets_by_thread", "thread", "created_at"),
    Index("tickets_by_change", "changed_at", "position", "state"),
    Index("tickets_to_prune", "pruned_at", "changed_at", "id"),
    Index("tickets_by_age", "created_at", "id"),
    *(Index(f"tickets_by_{column}_and_age", column, "created_at", "id") for column in ("state", "position", "sender")),
)
ticket_terms = Table(
    "ticket_terms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("created_at", Double, primary_key=True),
    Column("id", Text, primary_key=True),
    sqlite_with_rowid=False,
)
inputs = Table(
    "inputs",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("ticket", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("read", Boolean, nullable=False, default=False),
    Column("data", Text, nullable=False),
    Index("inputs_unread", "ticket", "read"),
)
events = Table(
    "events",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("root", Text, nullable=False),
    Column("ticket", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("events_by_root", "root", "seq"),
)
requests = Table(
    "requests",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("ticket", Text, index=True),
    Column("shared_key", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("data", Text, nullable=False),
    # On PostgreSQL its migration makes it a hash index, since a shared key can be too long for the usual kind.
    Index("requests_by_shared_key", "shared_key"),
)
inboxes = Table(
    "inboxes",
    metadata,
    Column("request", BigInteger, primary_key=True),
    Column("responder", Text, primary_key=True),
    Column("state", Text, nullable=False),
    # When an open Request expires or is chased, and when an expired one did.
    Column("at", Double, nullable=False),
    Column("expires", Boolean, nullable=False),
    Index("inboxes_in_order", "responder", "state", "at", "request"),
)
waits = Table(
    "waits",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column("request", Text, primary_key=True, index=True),
    Column("call", Text),
)
effects = Table(
    "effects",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("workflow", Text, nullable=False),
    Column("thread", Text),
    Column("request", Text, index=True),
    Column("state", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("data", Text, nullable=False),
    Index("effects_by_state", "state", "workflow"),
    Index("effects_by_thread", "thread", "seq"),
)
posts = Table(
    "posts",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("peer", Text, primary_key=True),
    Column("message", Text, primary_key=True),
    Column("ticket", Text),
    Column("request", Text),
)
checkpoints = Table(
    "checkpoints",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("whole", Boolean, nullable=False),
    Column("data", Text, nullable=False),
)
calls = Table(
    "calls",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("ticket", Text, nullable=False, index=True),
    # Some providers put kilobytes in an id, which is more than an index can hold.
    Column("call", Text, nullable=False),
    Column("result", Text),
)
bundles = Table(
    "bundles",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
artifacts = Table(
    "artifacts",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("ticket", Text, nullable=False, index=True),
    Column("id", Text, nullable=False),
    Column("posted", Boolean, nullable=False),
    Column("saved_at", Text),
    Column("handle", Text, index=True),
    Column("data", Text, nullable=False),
)
repositories = Table(
    "repositories",
    metadata,
    Column("url", Text, primary_key=True),
    Column("data", Text, nullable=False),
)
trials = Table(
    "trials",
    metadata,
    Column("id", Text, primary_key=True),
    Column("open", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("data", Text, nullable=False),
)
runs = Table(
    "runs",
    metadata,
    Column("key", Text, primary_key=True),
    Column("root", Text, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("data", Text, nullable=False),
)
edits = Table(
    "edits",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column("workspace", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Column("parent", Text),
    Column("commit", Text),
)
workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("labels", JSON, nullable=False),
    Column("alive_until", Double, nullable=False),
)
costs = Table(
    "costs",
    metadata,
    Column("day", Text, primary_key=True),
    Column("position", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("tokens", BigInteger, nullable=False),
    Column("usd", Double, nullable=False),
)
files = Table(
    "files",
    metadata,
    Column("handle", Text, primary_key=True),
    Column("until", Double, nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),
)
passes = Table(
    "passes",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("identity", Text, nullable=False),
    Column("until", Double, nullable=False),
)
accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("tokens", BigInteger, nullable=False, default=0),
    Column("usd", Double, nullable=False, default=0),
    Column("tickets", Integer, nullable=False, default=0),
)
wakes = Table(
    "wakes",
    metadata,
    Column("workflow", Text, primary_key=True),
    Column("summary", Text, nullable=False),
    Column("starter", Text, index=True),
    Column("at", Double, nullable=False),
)
channels = Table(
    "channels",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text),
    Column("held_until", Double),
    Column("alive_at", Double),
    Column("error", Text),
    Column("skipped", Integer, nullable=False, default=0),
    Column("pairing", Text),
    Column("pairing_until", Double),
    Column("paired", Text),
)
cursors = Table(
    "cursors",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
names = Table(
    "names",
    metadata,
    Column("identity", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("folded", Text, nullable=False, index=True),
)
switches = Table(
    "switches",
    metadata,
    Column("name", Text, primary_key=True),
    Column("on", Boolean, nullable=False),
)
audit = Table(
    "audit",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("position", Text, index=True),
    Column("data", Text, nullable=False),
)
mail = Table(
    "mail",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("recipient", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("read", Boolean, nullable=False),
    Column("data", Text, nullable=False),
    Index("mail_by_recipient", "recipient", "read"),
)
tasks = Table(
    "tasks",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("status", Text, nullable=False, index=True),
    Column("revision", Integer, nullable=False),
    Column("changed_at", Double, index=True),
    Column("data", Text, nullable=False),
)
memories = Table(
    "memories",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("shelf", Text, nullable=False, index=True),
    Column("data", Text, nullable=False),
)
memory_terms = Table(
    "memory_terms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("memory", Text, primary_key=True, index=True),
)
