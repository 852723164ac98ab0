import asyncio
import os
from contextlib import AsyncExitStack
from datetime import timedelta

import httpx
import psutil
import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowExecutionStatus

from retinue.adapters.programs import TEMPORAL_SERVER
from retinue.adapters.sandbox import tether
from retinue.adapters.temporal.embedded import embedded_temporal
from retinue.domain.errors import Blocked
from retinue.domain.plan import SEARCH_ATTRIBUTES
from tests.adapters.machine import descendants, living, worker


async def test_the_server_is_ready_keeps_history_long_and_knows_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "hunter2")
    before = descendants()
    for version, changed in ("1.1.0", (0, 0)), ("1.2.0", None), ("1.1.0-my-copy", (0, 0)):
        (tmp_path / f"temporal-{version}.db").touch()
        os.utime(tmp_path / f"temporal-{version}.db", changed)
    async with embedded_temporal(tmp_path, print) as server, httpx.AsyncClient(trust_env=False) as http:
        client = await Client.connect(server.address)
        namespace = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
        processes = descendants() - before
        listening = [c for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN]

        assert namespace.config.workflow_execution_retention_ttl.ToTimedelta() >= timedelta(days=30)
        assert {*namespace.config.custom_search_attribute_aliases.values()} == {*SEARCH_ATTRIBUTES}
        assert (await http.get(server.ui)).status_code == 200
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        assert not any("MODEL_KEY" in process.environ() for process in processes)
        assert os.getsid(0) not in {os.getsid(process.pid) for process in processes}, "Ctrl-C would reach it"
        kept = {f"temporal-{version}.db" for version in ("1.2.0", "1.1.0-my-copy", TEMPORAL_SERVER)}
        assert {file.name for file in tmp_path.glob("*.db")} == kept
    assert not living(processes)


async def test_after_kill_9_nothing_is_orphaned_and_a_restart_finds_the_workflows(tmp_path):
    body = """
        from temporalio.client import Client
        from retinue.adapters.temporal.embedded import embedded_temporal
        async with embedded_temporal(Path(sys.argv[1]), lambda _: None) as server:
            client = await Client.connect(server.address)
            await client.start_workflow("Ticket", id="kept", task_queue="nobody")
            print("started")
            await server.wait()
    """
    async with worker(body, tmp_path) as (process, _):
        processes = descendants(process.pid)

    async with embedded_temporal(tmp_path, print) as server:
        client = await Client.connect(server.address)
        assert (await client.get_workflow_handle("kept").describe()).status == WorkflowExecutionStatus.RUNNING
        assert processes
        assert not living(processes)


async def test_servers_that_start_together_get_their_own_ports_and_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(tether, "LOCK_SECONDS", 1)
    async with AsyncExitStack() as stack:
        starts = (stack.enter_async_context(embedded_temporal(tmp_path / name, print)) for name in "ab")
        one, other = await asyncio.gather(*starts)

        assert len({one.address, other.address, one.ui, other.ui}) == 4
        with pytest.raises(Blocked, match="Another Retinue is running"):
            await stack.enter_async_context(embedded_temporal(tmp_path / "a", print))


async def test_wait_returns_when_the_server_dies(tmp_path):
    before = descendants()
    async with embedded_temporal(tmp_path, print) as server:
        [temporal] = [process for process in descendants() - before if process.name() == "temporal"]
        temporal.kill()
        await server.wait()


async def test_a_damaged_database_is_reported_and_a_half_made_one_is_replaced(tmp_path):
    database = tmp_path / f"temporal-{TEMPORAL_SERVER}.db"
    database.write_text("not a database" * 100)
    with pytest.raises(Blocked, match=r"did not start .*temporal\.log"):
        await embedded_temporal(tmp_path, print).__aenter__()

    database.with_suffix(".unfinished").touch()
    async with embedded_temporal(tmp_path, print):
        assert database.read_bytes().startswith(b"SQLite")
