"""Registers our search attributes. A workflow that sets one unknown to its namespace is stuck."""

import asyncio
import shlex

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from retinue.domain.errors import Blocked
from retinue.domain.plan import SEARCH_ATTRIBUTES

NOT_ALLOWED = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.UNIMPLEMENTED)
# A cluster takes some seconds to tell all of its parts.
PAUSES = (0, 0.1, 0.2, 0.5, 1, 2, *[4] * 10)


async def register(client: Client) -> None:
    """Add the missing attributes, until a query finds them all.

    Workers that start together may undo or refuse each other's additions.
    """
    cause = "they were added, but queries do not find them"
    for pause in PAUSES:
        await asyncio.sleep(pause)
        if not (missing := [name for name in SEARCH_ATTRIBUTES if not await _known(client, name)]):
            return
        keywords = dict.fromkeys(missing, IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
        request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=keywords)
        try:
            await client.operator_service.add_search_attributes(request, retry=True)
        except RPCError as error:
            cause = error.message
            if error.status in NOT_ALLOWED:
                break
    namespace = f"--namespace {shlex.quote(client.namespace)}"
    raise Blocked(
        f"The namespace {client.namespace} is missing search attributes, "
        f"and Retinue could not add them ({cause}). Run\n"
        f"  temporal operator search-attribute create {namespace} "
        f"{' '.join(f'--name {name} --type Keyword' for name in missing)}\n"
        "or on Temporal Cloud\n"
        f"  tcld namespace search-attributes add {namespace} {' '.join(f'--sa {name}=Keyword' for name in missing)}"
    )


async def _known(client: Client, name: str) -> bool:
    """Whether the namespace has this attribute.

    It uses a query, since Temporal Cloud offers no operator service to list them.
    """
    try:
        await client.count_workflows(f"WorkflowId = 'none' AND {name} = 'none'")
    except RPCError as error:
        # A namespace that was only just created is not found at first.
        if error.status not in (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.NOT_FOUND):
            raise Blocked(
                f"Temporal does not list the workflows of {client.namespace} ({error.message}); "
                "check its visibility store, and that this client may read the namespace."
            ) from None
        return False
    return True
