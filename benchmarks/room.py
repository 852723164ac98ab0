"""The room's pages over a long history, beside the same pages over a short one."""

import random
import re
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import httpx
import yaml

from benchmarks.figures import Figure
from retinue.adapters.config import Home, template
from retinue.api import create_app
from retinue.domain.assessment import Decision
from retinue.domain.usage import Usage
from retinue.operations.ids import new_id
from retinue.operations.intake import receive
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from retinue.operations.team.sign_in import offer_link
from retinue.operations.tickets.next_step import advance
from retinue.operations.tools import catalog

FEW, MANY = 500, 50_000
OPEN, CROWD, DAYS, SAMPLES = 40, 5000, 90, 21
WORDS = "basket coupon invoice login report search index export banner refund session upload".split()  # noqa: SIM905
LEAD = "telegram:1001"


def fill(runtime: Runtime, size: int) -> str:
    """Store a history of Tickets, and return an open one's id.

    The latest few wait on a question. The rest are ended copies of one, over 90 days.
    """
    choose, config = random.Random(1), yaml.safe_load(template("group"))
    lead = next(node["orchestratorPosition"] for node in config["nodes"] if node["kind"] == "team")
    for position in config["positions"]:
        if position["id"] == lead:
            position["occupant"] = {"kind": "human", "im": {"channel": "telegram", "userId": "1001"}}
    with runtime.store.write() as tx:
        versions.apply(tx, yaml.safe_dump(config))
        agents = [position.id for position in tx.org.team.positions if position.occupant.kind == "agent"]
        for _ in range(OPEN):
            last = receive.ask(tx, receive.Ask(text="Mend the basket", to=choose.choice(agents)))
            catalog.use(tx, last.id, catalog.AskPerson, "call", {"question": "Which one?"})
            advance(tx, last.id)
        trigger, events = tx.triggers.get(last.mandate.trigger), tx.events.of_tree(last.id)
        for number in range(size - OPEN):
            id, at = new_id("t"), tx.now - timedelta(days=DAYS * (size - number) / size)
            title = f"Mend the {' and the '.join(choose.sample(WORDS, 2))}, case {number}"
            copy = last.but(id=id, root=id, title=title, position=choose.choice(agents), created_at=at, changed_at=at)
            tx.tickets.add(copy.but(state="completed", result="Mended."))
            tx.tickets.index(copy, title)
            tx.triggers.add(trigger.but(id=id, text=title, at=at))
            tx.triggers.decide(id, Decision("accept", "asked for by the operator", id), 1)
            for event in events:
                tx.events.add(id, event.but(ticket=id, at=at))
            tx.ledger.locks.now = at
            tx.ledger.record([id], copy.position, "model", Usage(tokens=9000, usd=0.03))
    return last.id


def crowd(runtime: Runtime, size: int) -> None:
    """Add Requests for the operator until `size` are open."""
    with runtime.store.write() as tx:
        request = tx.requests.open()[0]
        for _ in range(size - OPEN):
            tx.requests.add(request.but(id=new_id("r")))


async def signed_in(runtime: Runtime, identity: str) -> httpx.AsyncClient:
    client = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(runtime)), base_url="http://127.0.0.1/room/")
    await client.post("enter", data={"code": await runtime.write(offer_link, identity)})
    return client


async def medians(runtimes: list[Runtime], identity: str, pages: list[str], text: str = "") -> list[float]:
    """Milliseconds of processor time for each page, or for sending its form with a text.

    They take turns, so that the machine's load falls on all alike.
    """
    clients = [await signed_in(runtime, identity) for runtime in runtimes]
    proofs = [re.findall(r'name="proof" value="(\w+)"', (await client.get("chat")).text)[0] for client in clients]
    times: list[list[float]] = [[] for _ in runtimes]
    for _ in range(SAMPLES):
        for client, proof, page, samples in zip(clients, proofs, pages, times, strict=True):
            began = time.process_time()
            response = await (client.post(page, data={"proof": proof, "text": text}) if text else client.get(page))
            samples.append((time.process_time() - began) * 1000)
            assert response.status_code == (303 if text else 200)
    return list(map(statistics.median, times))


async def measure() -> list[Figure]:
    pages = ["", "tickets", "tickets?state=completed", "tickets?state=open", "tickets/ID", "board", "org", "costs"]
    pages += ["decisions", "search?q=coupon+refund", "search?q=case+77"]
    visits = [("local:operator", page) for page in pages] + [
        (LEAD, page) for page in ("", "tickets", "search?q=coupon")
    ]
    with tempfile.TemporaryDirectory() as folder:
        runtimes = [Runtime(Home(Path(folder, name))) for name in ("short", "long", "crowded")]
        ids = [fill(runtime, size) for runtime, size in zip(runtimes, (FEW, MANY, FEW), strict=True)]
        figures = []
        for identity, page in visits:
            short, long = await medians(runtimes[:2], identity, [page.replace("ID", id) for id in ids[:2]])
            name = f"/room/{page}{' as a team lead' if identity == LEAD else ''}, {MANY:,} Tickets"
            figures.append(Figure(name, long, f"{FEW} Tickets", short, "ms", at_most=2))
        short, long = await medians(runtimes[:2], "local:operator", ["search?q=zebra"] * 2)
        figures.append(
            Figure(f"/room/search for a word in none of {MANY:,} Tickets", long, f"{FEW} Tickets", short, "ms")
        )
        short, long = await medians(runtimes[:2], "local:operator", ["report"] * 2)
        figures.append(Figure(f"/room/report, {MANY:,} Tickets", long, f"{FEW} Tickets", short, "ms"))
        for form in "chat", "tickets/ID/reply":
            pages = [form.replace("ID", id) for id in ids[:2]]
            short, long = await medians(runtimes[:2], "local:operator", pages, "Mend the coupon too")
            figures.append(
                Figure(f"Sending /room/{form}, {MANY:,} Tickets", long, f"{FEW} Tickets", short, "ms", at_most=2)
            )
        crowd(runtimes[2], CROWD)
        for page in "", "tickets":
            calm, crowded = await medians(runtimes[::2], "local:operator", [page, page])
            figures.append(
                Figure(f"/room/{page}, {CROWD:,} open Requests", crowded, f"{OPEN} open", calm, "ms", at_most=2)
            )
        return figures
