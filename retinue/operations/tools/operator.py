"""Performing an Act for the operator, from the command line or the API."""

from dataclasses import replace

from retinue.adapters.store import Transaction
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.values import OPERATOR
from retinue.operations.acts import Act, Outcome, RemoteAct
from retinue.operations.organisation import ACTS
from retinue.operations.runtime import Runtime
from retinue.operations.tools.documents import DOCUMENT_ACTS

ALL: dict[str, type[Act] | type[RemoteAct]] = {act.name: act for act in ACTS} | {act.name: act for act in DOCUMENT_ACTS}


async def as_operator(runtime: Runtime, act: Act | RemoteAct, position: str | None) -> Outcome:
    """Perform an Act as the operator. With a position, it has that position's scope instead of the operator's."""
    if isinstance(act, RemoteAct):
        return await act.run(runtime, await runtime.read(_caller, position))
    perform = runtime.read if act.only_reads else runtime.write
    return await perform(lambda tx: act.run(tx, _caller(tx, position)))


def _caller(tx: Transaction, position: str | None) -> Caller:
    operator = Caller.person(tx.org, OPERATOR)
    if position and tx.org.position(position) is None:
        raise Refused("NO_POSITION", f"{position} is not a position; use an id from team.yml.")
    return replace(operator, position=position, owner=False) if position else operator
