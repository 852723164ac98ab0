"""Operations on a real store, with the test playing the workflow and the agent. For corners that stories time badly."""

import itertools
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import yaml
from sqlalchemy import update

from retinue.adapters.config import Home
from retinue.adapters.store import Store
from retinue.adapters.store.schema import tickets
from retinue.domain.chat import Address, Trigger
from retinue.domain.errors import Refused
from retinue.domain.report import Report
from retinue.operations.intake import evaluate, receive
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from retinue.operations.tickets import steps
from retinue.operations.tickets.next_step import advance
from retinue.operations.tools import catalog

POLICY = {"owners": ["telegram:1"], "allowed": ["telegram:2", "telegram:3"]}
ACTIONS = {"deploy": {"run": ["true"], "arguments": {"target": {}}}}


class Desk:
    def __init__(self, home):
        self.store = Store(Home(home))
        self.numbers = itertools.count()
        self.configure()

    def do(self, operation, *arguments):
        return self.store.change(lambda tx: operation(tx, *arguments))

    def configure(self, **changes):
        self.do(versions.apply, yaml.safe_dump({"policy": POLICY, "actions": ACTIONS, **changes}))

    def hear(self, text, user=1, chat=None, topic=None, channel="telegram", **more):
        """Returns the Ticket that the message reached."""
        id = str(next(self.numbers))
        address = Address(channel=channel, peer=str(chat or user), topic=topic, reply_to=id, direct=not chat)
        trigger = Trigger(id=id, address=address, sender=f"{channel}:{user}", text=text, at=datetime.now(UTC), **more)
        self.do(receive.receive, trigger)
        try:
            self.do(evaluate.evaluate, trigger)
        except Refused as refusal:
            self.do(evaluate.refuse, trigger, str(refusal))
        return self.do(lambda tx: tx.triggers.ticket_of(id))

    def evaluate(self, thread):
        self.do(lambda tx: evaluate.evaluate(tx, tx.triggers.next_pending(thread)))

    def look(self, id):
        return self.do(advance, id).step

    def turn(self, id, *calls, says=None, state="done"):
        """Play one turn, and return the next step."""
        assert self.look(id) == "turn"
        ticket = self.do(steps.begin_turn, id, "lease", "worker")
        self.read = self.do(lambda tx: tx.inputs.unread(id, "message", "note"))
        self.do(lambda tx: tx.inputs.mark_read(self.read))
        for tool, arguments in calls:
            self.do(catalog.use, id, tool, f"call-{next(self.numbers)}", arguments)
        ending = partial(steps.end_turn, report=says and Report(state=state, summary=says))
        return self.do(steps.conclude, ticket, ending, "lease").step

    def expire(self, request):
        self.do(lambda tx: tx.requests.swap(request.but(expires_at=tx.now - timedelta(seconds=1)), was="open"))
        return self.look(request.ticket)

    def damage(self, id):
        self.do(lambda tx: tx.tickets.sql.execute(update(tickets).filter_by(id=id).values(data="{}")))

    def ticket(self, id):
        return self.do(lambda tx: tx.tickets.get(id))

    def children(self, id):
        return [child.id for child in self.do(lambda tx: tx.tickets.children(id))]

    @property
    def inbox(self):
        return self.do(lambda tx: tx.requests.open())

    def said(self, chat=1):
        pending = self.do(lambda tx: tx.effects.pending())
        return "\n".join(block.text for e in pending if e.address.peer == str(chat) for block in e.message.blocks)


@pytest.fixture
def desk(either_home):
    desk = Desk(either_home.path)
    yield desk
    desk.store.engine.dispose()


@pytest.fixture
async def runtime(desk):
    yield (runtime := Runtime(desk.store.home))
    await runtime.close()
