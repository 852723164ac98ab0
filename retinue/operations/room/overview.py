"""The first page: how much is under way, what is wrong, and what is still to be set up."""

from collections import Counter
from typing import NamedTuple

from retinue.adapters.models import model_name
from retinue.adapters.store import Transaction
from retinue.domain.errors import RetinueError
from retinue.domain.scope import Caller
from retinue.operations.room.chart import DAY, STATUS
from retinue.operations.room.owners import require_owner
from retinue.operations.room.tickets import reach_of

HIDDEN = "set-up hidden"


class Listener(NamedTuple):
    name: str
    provider: str
    state: str
    error: str
    skipped: int


def counts(tx: Transaction, caller: Caller) -> Counter[str]:
    """What is open now, and what has ended within a day."""
    found, reach = Counter[str](), reach_of(caller)
    for _, state, count in (*tx.browsing.open_counts(reach), *tx.browsing.ended_counts(reach, DAY)):
        found[STATUS.get(state, state)] += count
    return found


def set_up(tx: Transaction) -> dict[str, bool]:
    """Each step of setting Retinue up, and whether it is done."""
    try:
        model = bool(model_name(tx.home, "pro"))
    except RetinueError:
        model = False
    return {
        "model": model,
        "repository": bool(tx.org.team.repositories),
        "channel": bool(tx.home.settings().channels),
        "request": tx.tickets.has_any(),
    }


def steps_to_show(tx: Transaction, caller: Caller) -> dict[str, bool]:
    """The steps, until all are done or an owner hides them. Nothing works without a model, so that shows regardless."""
    steps = set_up(tx) if caller.owner else {}
    return {} if all(steps.values()) or (steps["model"] and tx.switches.on(HIDDEN)) else steps


def hide_steps(tx: Transaction, caller: Caller) -> None:
    require_owner(tx, caller)
    tx.switches.set(HIDDEN, True)


def listeners(tx: Transaction) -> list[Listener]:
    found = []
    for name, settings in tx.home.settings().channels.items():
        health = tx.channels.health(name)
        if health.error or health.unresponsive:
            state = "error"
        else:
            state = "off" if not health.listening else "starting" if health.silent_seconds is None else "ready"
        found.append(Listener(name, settings.provider, state, health.error or "", health.skipped))
    return found
