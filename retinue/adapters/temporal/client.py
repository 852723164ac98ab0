"""The connection to Temporal. What it needs is imported on first use, since most commands only read the store."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retinue.adapters.config import Home, read_text
from retinue.adapters.config.settings import Tls
from retinue.adapters.secrets import redact
from retinue.domain.errors import Blocked
from retinue.domain.plan import QUEUE
from retinue.domain.signals import FORMAT, FORMAT_MEMO, Signal, WorkflowRef
from retinue.domain.values import clip

if TYPE_CHECKING:
    from temporalio.client import Client, TLSConfig, WorkflowExecution

RPC_TIMEOUT = timedelta(seconds=5)
SIGNALS_AT_ONCE = 20
RUNNING = "ExecutionStatus = 'Running'"

# The SDK reports a failed connection as text only. The first sign that is found in it gives the fix.
FIXES = {
    "unauthenticated|permission ?denied|unauthorized": "check the key that `temporal.apiKeyEnv` names, and its rights",
    "InvalidCertificate": "its certificate is not trusted, so check `temporal.tls.caFile` and `.serverName`",
    "AlertReceived|PrivateKey|CertificateParse|KeyMismatch": "check `temporal.tls.certFile` and `.keyFile`",
    "InvalidContentType|InvalidMessage": "it does not speak TLS, so remove `temporal.tls` and `temporal.apiKeyEnv`",
    "ConnectionRefused|dns error": "start it, or fix `temporal.address`",
    "namespace.* not found": "create the namespace, or fix `temporal.namespace`",
    "": "check that it is up, and whether it needs `temporal.tls` or a client certificate",
}

logger = logging.getLogger(__name__)


class NotRunning(Blocked):
    pass


class Temporal:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._client: Client | None = None
        self._telemetry: dict[str, Any] = {}

    def observe(self, **options: Any) -> None:
        """Add telemetry options to the connection. A worker inherits them from its client."""
        self._telemetry |= options
        self.forget()

    async def client(self) -> "Client":
        self._client = self._client or await self._connect()
        return self._client

    def forget(self) -> None:
        """Drop the client, so that the next use reconnects. An embedded server may come back on another port."""
        self._client = None

    async def _connect(self) -> "Client":
        from retinue.adapters import server_file

        settings = self._home.settings().temporal
        address = settings.address or getattr(server_file.running(self._home), "temporal", None)
        if address is None:
            raise NotRunning("Retinue is not running; start it with `retinue up`.")
        from temporalio.client import Client
        from temporalio.contrib.pydantic import pydantic_data_converter

        key = self._home.secret(settings.api_key_env).strip() if settings.api_key_env else None
        try:
            return await Client.connect(
                address,
                namespace=settings.namespace,
                api_key=key,
                tls=self._tls(settings.tls) if settings.tls else bool(key),
                data_converter=pydantic_data_converter,
                connect_timeout=2 * RPC_TIMEOUT,
                **self._telemetry,
            )
        except (RuntimeError, ValueError) as error:
            raise self._connection_error(address, str(error)) from None

    def _tls(self, tls: Tls) -> "TLSConfig":
        from temporalio.client import TLSConfig

        def pem(name: str | None, holding: str) -> bytes | None:
            if name is None:
                return None
            text = read_text(file := self._home.path / Path(name).expanduser())
            if f"{holding}-----" not in text or "ENCRYPTED" in text:
                raise Blocked(f"{file} holds no plain PEM {holding.lower()}; fix it, or `temporal.tls` in retinue.yml.")
            return text.encode()

        return TLSConfig(
            server_root_ca_cert=pem(tls.ca_file, "CERTIFICATE"),
            client_cert=pem(tls.cert_file, "CERTIFICATE"),
            client_private_key=pem(tls.key_file, "PRIVATE KEY"),
            domain=tls.server_name,
        )

    def _connection_error(self, address: str, said: str) -> Blocked:
        fix = next(fix for sign, fix in FIXES.items() if re.search(sign, said, re.IGNORECASE))
        said = clip(redact(said, self._home.environment(), self._home.settings().variables()), 400)
        return Blocked(f"Temporal cannot be used at {address}: {fix} in retinue.yml. ({said})")

    async def wake(self, wakes: Sequence[tuple[WorkflowRef, Signal]]) -> None:
        """Signal the workflows, starting any that is not running.

        This never fails: each wake-up is in the store, where the reconciler finds those that were lost.
        """
        try:
            for start in range(0, len(wakes), SIGNALS_AT_ONCE):
                client = await self.client()
                await asyncio.gather(*(_signal(client, *wake) for wake in wakes[start : start + SIGNALS_AT_ONCE]))
        except NotRunning:
            pass
        except Exception as error:
            logger.warning("The work is stored, and goes on when Temporal answers again: %s", error)

    async def ping(self) -> None:
        """Check that Temporal answers. Unlike a health check, this also tries the key and the namespace."""
        from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
        from temporalio.service import RPCError

        client = await self.client()
        try:
            request = DescribeNamespaceRequest(namespace=client.namespace)
            await client.workflow_service.describe_namespace(request, retry=True, timeout=RPC_TIMEOUT)
        except RPCError as error:
            said = f"{error.status.name.replace('_', ' ').lower()}: {error.message}"
            raise self._connection_error(client.service_client.config.target_host, said) from None

    async def count_running(self) -> int:
        return (await (await self.client()).count_workflows(RUNNING)).count

    async def end_older_runs(self) -> None:
        """End each Ticket's and Thread's run that an older release began. This lists all that are running."""
        async for run in (await self.client()).list_workflows(RUNNING):
            await self._end_if_older(run)

    async def missing(self, ids: Sequence[str]) -> set[str]:
        """Those of the workflows that are not running, or whose run an older release began and is now ended.

        Each is asked for by its id, since the embedded server answers a query for several by reading all its runs.
        """
        from temporalio.service import RPCError, RPCStatusCode

        client, missing = await self.client(), set()

        async def look_up(id: str) -> None:
            try:
                run = await client.get_workflow_handle(id).describe(rpc_timeout=RPC_TIMEOUT)
                if run.close_time or await self._end_if_older(run):
                    missing.add(id)
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    missing.add(id)

        for start in range(0, len(ids), SIGNALS_AT_ONCE):
            await asyncio.gather(*map(look_up, ids[start : start + SIGNALS_AT_ONCE]))
        return missing

    async def _end_if_older(self, run: "WorkflowExecution") -> bool:
        from temporalio.service import RPCError

        if run.workflow_type not in ("Ticket", "Thread") or await run.memo_value(FORMAT_MEMO, 1) >= FORMAT:
            return False
        # The run may have ended meanwhile.
        with suppress(RPCError):
            handle = (await self.client()).get_workflow_handle(run.id, run_id=run.run_id)
            await handle.terminate(reason="Retinue was upgraded. A new run goes on from the store.")
        return True

    async def cut_short(self, since: datetime, limit: int) -> set[str]:
        """The ids of the workflows whose run has closed since then in any way but by completing."""
        client, ids = await self.client(), set[str]()
        # One status at a time, or the embedded server reads all its runs.
        for status in "Terminated", "TimedOut", "Failed", "Canceled":
            query = f"ExecutionStatus = '{status}' AND CloseTime > '{since.isoformat()}'"
            ids |= {run.id async for run in client.list_workflows(query, limit=limit)}
        return ids

    async def delete_closed(self, before: datetime) -> None:
        """Have the server delete the runs that closed before a time. It does so in the background."""
        from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
        from temporalio.service import RPCError, RPCStatusCode

        client = await self.client()
        async for run in client.list_workflows(f"TaskQueue = '{QUEUE}' AND CloseTime < '{before.isoformat()}'"):
            request = DeleteWorkflowExecutionRequest(
                namespace=client.namespace, workflow_execution=run.raw_info.execution
            )
            try:
                await client.workflow_service.delete_workflow_execution(request, retry=True)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise Blocked(f"Temporal did not delete its old histories ({error.message}); try again.") from None

    async def register_search_attributes(self) -> None:
        from retinue.adapters.temporal.search_attributes import register

        await self.ping()
        await register(await self.client())


async def _signal(client: "Client", wake: WorkflowRef, signal: Signal) -> None:
    await client.start_workflow(
        wake.type,
        wake.workflow,
        id=wake.workflow,
        task_queue=QUEUE,
        start_signal=signal,
        memo={FORMAT_MEMO: FORMAT},
        static_summary=wake.shown,
        rpc_timeout=RPC_TIMEOUT,
    )
