"""Finding out early, and as a rule for nothing, that a provider does not know a model's name or rejects the key."""

import asyncio
import inspect
from contextlib import suppress
from dataclasses import replace

from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model, ModelRequestParameters

from retinue.adapters.config import Home
from retinue.adapters.models.meter import Meter, ModelWait
from retinue.adapters.models.metered import ContextOverflow, Metered
from retinue.adapters.models.names import open_named
from retinue.adapters.models.replies import UnfinishedReply

SECONDS = 20
MOST_LISTED = 5000


async def require_model(home: Home, name: str, meter: Meter) -> None:
    """Raise `Blocked` if the model cannot be used. An outage is no such proof.

    A provider's list lacks aliases, so a name that is not on it gets a request of a few tokens.
    """

    async def give_up(_: ModelWait) -> None:
        raise TimeoutError

    model = open_named(home, name)
    with suppress(TimeoutError, UnfinishedReply, ContextOverflow):
        async with asyncio.timeout(SECONDS):
            if await _is_in_doubt(model):
                metered = Metered(home, "pro", replace(meter, waiting=give_up), only=name)
                await metered.request([ModelRequest.user_text_prompt("Say OK.")], None, ModelRequestParameters())


async def _is_in_doubt(model: Model) -> bool:
    """Whether the provider lists its models without this one, or refuses the key."""
    wanted, client = model.model_name, getattr(model, "client", None)
    try:
        listing = getattr(client, "aio", client).models.list()  # type: ignore[union-attr]
        names = 0
        async for each in await listing if inspect.iscoroutine(listing) else listing:
            if wanted == (getattr(each, "id", None) or each.name.removeprefix("models/")):
                return False
            if (names := names + 1) >= MOST_LISTED:
                break
    except Exception as error:
        # Each SDK has errors of its own, and many servers have no list.
        return getattr(error, "status_code", getattr(error, "code", None)) in (400, 401, 403)
    return True
