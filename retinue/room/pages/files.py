"""The files that Tickets have handed over, for whoever may read the Ticket's result."""

from fastapi import APIRouter
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.artifact import Artifact
from retinue.domain.scope import Sight
from retinue.operations.room import tickets
from retinue.operations.tickets import artifacts
from retinue.room.downloads import served
from retinue.room.visit import Visiting

router = APIRouter()


@router.get("/tickets/{id}/files/{file}")
async def download(visit: Visiting, id: str, file: str) -> Response:
    def read(tx: Transaction) -> tuple[Artifact, bytes]:
        return artifacts.read(tx, tickets.seen(tx, visit.caller(tx), id, Sight.OUTCOME).id, file)

    return served(*await visit.runtime.read(read))
