"""A turn's lease. Every write checks it first, so a turn that has lost it can change nothing."""

from collections.abc import Callable

from retinue.activities.supervision import interrupt_if_stopped
from retinue.adapters.store import Transaction
from retinue.domain.ticket import Ticket
from retinue.operations.runtime import Arguments, Operation, Result, Runtime


class Lease:
    def __init__(self, runtime: Runtime, ticket: Ticket, token: str) -> None:
        self.runtime = runtime
        self.ticket = ticket
        self.token = token

    async def write(
        self, operation: Operation[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        def fenced(tx: Transaction) -> Result:
            tx.slots.fence(self.ticket.id, self.token)
            return operation(tx, *args, **kwargs)

        return await self.runtime.write(fenced)

    async def act(
        self, operation: Operation[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Write what reaches past the Ticket's own work. A stop that the turn has not seen yet ends it here."""

        def unless_stopped(tx: Transaction) -> Result:
            interrupt_if_stopped(tx, self.ticket.id)
            return operation(tx, *args, **kwargs)

        return await self.write(unless_stopped)

    async def write_own(self, operation: Callable[[Transaction], Result]) -> Result:
        """Write to the turn's own rows: its conversation, clock and live text. That locks only its Ticket's row."""

        def fenced(tx: Transaction) -> Result:
            tx.as_turn(self.ticket.id, self.token)
            return operation(tx)

        return await self.runtime.write(fenced)
