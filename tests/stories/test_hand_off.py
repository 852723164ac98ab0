"""`retinue mcp`, as an MCP client sees it."""

import json
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters, stdio_client

from retinue.adapters.scripted_model import Call, Refusal
from tests.installation import steps, write


@asynccontextmanager
async def tools_of(retinue):
    command, *arguments = map(str, retinue.program)
    server = StdioServerParameters(command=command, args=[*arguments, "mcp"], env=retinue.environment)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, **arguments):
            result = await session.call_tool(tool, arguments)
            text = result.content[0].text
            return json.loads(text) if text.startswith("{") else text

        yield call


async def test_an_agent_hands_off_a_job_and_fetches_its_result_but_decides_nothing(retinue, model, repository, deploy):
    retinue.configure(actions=deploy.action())
    async with tools_of(retinue) as call:
        model.script = steps(
            Call("ask_person", {"question": "Add them?"}),
            write("calc.py", "def add(a, b):\n    return a + b\n"),
            "Fixed.",
        )
        id = (await call("ask", job={"text": "Fix it", "repo": str(repository), "verify": "pytest -q"}))["id"]
        assert "Add them?" in (await call("follow", id=id, seconds=120))["requests"][0]["text"]
        await call("reply", id=id, text="Yes")
        assert (await call("follow", id=id, seconds=120))["outcome"] == "changed"
        assert "+    return a + b" in await call("diff", id=id)

        model.script = steps(Call("run_action", {"name": "deploy", "arguments": {"target": "production"}}), "Deployed.")
        id = (await call("ask", job={"text": "Deploy"}))["id"]
        approval = retinue.request(id, "action")
        for words in "allow", f"/allow {approval['id']}":
            await call("reply", id=id, text=words)
        assert (retinue.show(id)["requests"][0]["state"], deploy.runs) == ("open", [])
        await call("stop", id=id)
        retinue.ended(id, "cancelled")

        model.script = steps(Refusal(400, "No"))
        retinue.request(id := (await call("ask", job={"text": "Try"}))["id"], "blocked")
        assert "Only a person can decide" in await call("reply", id=id, text="retry")
        assert "There is no Ticket" in await call("follow", id="t-nothing")
