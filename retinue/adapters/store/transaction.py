"""One consistent view of the store, at one moment."""

from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Generic, TypeVar

from sqlalchemy import Connection

from retinue.adapters.config import Home, read_team
from retinue.adapters.store.artifacts import Artifacts
from retinue.adapters.store.audit import Audit
from retinue.adapters.store.browsing import Browsing
from retinue.adapters.store.conversations import Bundles, Calls, Checkpoints
from retinue.adapters.store.effects import Effects, Posts
from retinue.adapters.store.events import Events
from retinue.adapters.store.figures import Figures
from retinue.adapters.store.fleet import TurnEdits, Workers
from retinue.adapters.store.inbound import Files, Inputs, Triggers, Wakes
from retinue.adapters.store.inboxes import Inboxes
from retinue.adapters.store.installation import Channels, Cursors, Repositories, Switches, Teams
from retinue.adapters.store.ledger import Ledger
from retinue.adapters.store.locks import Locks
from retinue.adapters.store.names import Names
from retinue.adapters.store.organisation import Mail, Memories, Tasks
from retinue.adapters.store.passes import Passes
from retinue.adapters.store.pruning import Pruning
from retinue.adapters.store.requests import Requests, Waits
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.runs import Runs
from retinue.adapters.store.slots import Slots
from retinue.adapters.store.tickets import Tickets
from retinue.adapters.store.trials import Trials
from retinue.domain.org import Org
from retinue.domain.values import Language

if TYPE_CHECKING:
    from retinue.domain.text.voice import Voice

Queries = TypeVar("Queries", bound=Rows)


class _OnFirstUse(Generic[Queries]):
    """A transaction's group of queries. Most transactions use only a few."""

    def __init__(self, kind: type[Queries]) -> None:
        self._kind = kind

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, tx: "Transaction", _: type) -> Queries:
        made = vars(tx)[self._name] = self._kind(tx._connection, tx._locks)
        return made


class Transaction:
    teams = _OnFirstUse(Teams)
    channels = _OnFirstUse(Channels)
    cursors = _OnFirstUse(Cursors)
    switches = _OnFirstUse(Switches)
    names = _OnFirstUse(Names)
    triggers = _OnFirstUse(Triggers)
    tickets = _OnFirstUse(Tickets)
    slots = _OnFirstUse(Slots)
    events = _OnFirstUse(Events)
    files = _OnFirstUse(Files)
    inputs = _OnFirstUse(Inputs)
    inboxes = _OnFirstUse(Inboxes)
    requests = _OnFirstUse(Requests)
    waits = _OnFirstUse(Waits)
    effects = _OnFirstUse(Effects)
    posts = _OnFirstUse(Posts)
    checkpoints = _OnFirstUse(Checkpoints)
    calls = _OnFirstUse(Calls)
    bundles = _OnFirstUse(Bundles)
    artifacts = _OnFirstUse(Artifacts)
    repositories = _OnFirstUse(Repositories)
    trials = _OnFirstUse(Trials)
    runs = _OnFirstUse(Runs)
    edits = _OnFirstUse(TurnEdits)
    workers = _OnFirstUse(Workers)
    passes = _OnFirstUse(Passes)
    pruning = _OnFirstUse(Pruning)
    browsing = _OnFirstUse(Browsing)
    ledger = _OnFirstUse(Ledger)
    figures = _OnFirstUse(Figures)
    mail = _OnFirstUse(Mail)
    tasks = _OnFirstUse(Tasks)
    memories = _OnFirstUse(Memories)
    audit = _OnFirstUse(Audit)
    wakes = _OnFirstUse(Wakes)

    def __init__(self, connection: Connection, locks: Locks, home: Home, orgs: dict[int, Org]) -> None:
        self.home = home
        self._orgs = orgs
        self._org: Org | None = None
        self._voice: Voice | None = None
        self._now: datetime | None = None
        self._connection, self._locks = connection, locks

    @property
    def now(self) -> datetime:
        """Read on first use, so that a wait for the first lock is over."""
        self._now = self._now or self._locks.now
        return self._now

    @property
    def org(self) -> Org:
        """The organisation in force. Every process follows a new version at once.

        It may wait for a lock, and Python 3.11's `cached_property` would have every other transaction wait with it.
        """
        if self._org is None:
            self._org = self._orgs.get(version := self.teams.version())
            if self._org is None:
                self._org = self._orgs[version] = self._read_org(version)
                for older in [each for each in self._orgs.copy() if each < version]:
                    self._orgs.pop(older, None)
        return self._org

    def as_turn(self, ticket: str, lease: str) -> None:
        """Begin a write to a turn's own rows. Checking the lease locks the Ticket's row, and nothing else is locked."""
        self._locks.row_only = True
        self.slots.fence(ticket, lease)

    def add_version(self, text: str, by: str, undoes_to: int, members: dict[str, list[str]]) -> int:
        version = self.teams.add(text, by, undoes_to, members)
        # Kept from other transactions, since this one may yet be rolled back and its number used again.
        self._org = self._read_org(version)
        return version

    def _read_org(self, version: int) -> Org:
        text, members = self.teams.contents(version)
        return Org(read_team(text).require(), chain(*members.values()))

    @property
    def paused(self) -> bool:
        return self.switches.on("paused")

    @property
    def language(self) -> Language:
        return self.org.team.policy.language

    @property
    def voice(self) -> "Voice":
        from retinue.domain.text.voice import Voice

        if self._voice is None or self._voice.org is not self.org:
            self._voice = Voice(self.language, self.org, self.names)
        return self._voice

    def phrase(self, key: str, **values: object) -> str:
        return self.voice.phrase(key, **values)

    def name_of(self, identity: str) -> str:
        return self.voice.name_of(identity)
