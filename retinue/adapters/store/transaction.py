"""One consistent view of the store, at one moment."""

from datetime import UTC, datetime
from functools import cached_property
from itertools import chain

from sqlalchemy import Connection

from retinue.adapters.config import Home, read_team
from retinue.adapters.store.artifacts import Artifacts
from retinue.adapters.store.audit import Audit
from retinue.adapters.store.browsing import Browsing
from retinue.adapters.store.conversations import Bundles, Calls, Checkpoints
from retinue.adapters.store.effects import Effects, Posts
from retinue.adapters.store.figures import Figures
from retinue.adapters.store.fleet import TurnEdits, Workers
from retinue.adapters.store.inbound import Files, Inputs, Triggers, Wakes
from retinue.adapters.store.inboxes import Inboxes
from retinue.adapters.store.installation import Channels, Cursors, Repositories, Switches, Teams
from retinue.adapters.store.ledger import Ledger
from retinue.adapters.store.names import Names
from retinue.adapters.store.organisation import Mail, Memories, Tasks
from retinue.adapters.store.passes import Passes
from retinue.adapters.store.requests import Requests, Waits
from retinue.adapters.store.runs import Runs
from retinue.adapters.store.tickets import Events, Slots, Tickets
from retinue.adapters.store.trials import Trials
from retinue.domain.org import Org
from retinue.domain.text.voice import Voice
from retinue.domain.values import Language


class Transaction:
    def __init__(self, connection: Connection, home: Home, orgs: dict[int, Org]) -> None:
        self.home = home
        self._orgs = orgs
        self._voice: Voice | None = None
        self.now = now = datetime.now(UTC)
        self.teams = Teams(connection, now)
        self.channels = Channels(connection, now)
        self.cursors = Cursors(connection, now)
        self.switches = Switches(connection, now)
        self.names = Names(connection, now)
        self.triggers = Triggers(connection, now)
        self.tickets = Tickets(connection, now)
        self.slots = Slots(connection, now)
        self.events = Events(connection, now)
        self.files = Files(connection, now)
        self.inputs = Inputs(connection, now)
        self.inboxes = Inboxes(connection, now)
        self.requests = Requests(connection, now, self.inboxes)
        self.waits = Waits(connection, now)
        self.effects = Effects(connection, now)
        self.posts = Posts(connection, now)
        self.checkpoints = Checkpoints(connection, now)
        self.calls = Calls(connection, now)
        self.bundles = Bundles(connection, now)
        self.artifacts = Artifacts(connection, now)
        self.repositories = Repositories(connection, now)
        self.trials = Trials(connection, now)
        self.runs = Runs(connection, now)
        self.edits = TurnEdits(connection, now)
        self.workers = Workers(connection, now)
        self.passes = Passes(connection, now)
        self.browsing = Browsing(connection, now)
        self.ledger = Ledger(connection, now)
        self.figures = Figures(connection, now)
        self.mail = Mail(connection, now)
        self.tasks = Tasks(connection, now)
        self.memories = Memories(connection, now)
        self.audit = Audit(connection, now)
        self.wakes = Wakes(connection, now)

    @cached_property
    def org(self) -> Org:
        """The organisation in force. Every process follows a new version at once."""
        version = self.teams.version()
        if (org := self._orgs.get(version)) is None:
            org = self._orgs[version] = self._org(version)
            self._orgs.pop(version - 1, None)
        return org

    def add_version(self, text: str, by: str, undoes_to: int, members: dict[str, list[str]]) -> int:
        version = self.teams.add(text, by, undoes_to, members)
        # Kept from other transactions, since this one may yet be rolled back and its number used again.
        self.org = self._org(version)
        return version

    def _org(self, version: int) -> Org:
        return Org(read_team(self.teams.text(version)).require(), chain(*self.teams.members(version).values()))

    @property
    def paused(self) -> bool:
        return self.switches.on("paused")

    @property
    def language(self) -> Language:
        return self.org.team.policy.language

    @property
    def voice(self) -> Voice:
        if self._voice is None or self._voice.org is not self.org:
            self._voice = Voice(self.language, self.org, self.names)
        return self._voice

    def phrase(self, key: str, **values: object) -> str:
        return self.voice.phrase(key, **values)

    def name_of(self, identity: str) -> str:
        return self.voice.name_of(identity)
