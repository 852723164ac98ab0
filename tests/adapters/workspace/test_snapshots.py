"""Prepare once, and give every Ticket and check a private view of the result."""

import asyncio
import base64
import os
import shutil
import time

import pytest

from retinue.adapters.git import upkeep
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.programs import ensure_sandbox
from retinue.adapters.workspace.snapshots import evict
from tests.adapters.machine import until, worker
from tests.adapters.projects import Site, sh

INSTALL = "mkdir -p deps && cat a.txt > deps/lib && echo run >> ~/cache"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.commit({".gitignore": "deps/\n"})
    return site


@pytest.fixture(params=["overlay", "copy"])
async def views(request, tmp_path, monkeypatch):
    if request.param == "copy":
        (bwrap := tmp_path / "bin/bwrap").parent.mkdir()
        real = (await ensure_sandbox(print)).bubblewrap
        bwrap.write_text(f'#!/bin/sh\ncase "$*" in *--overlay*) exit 1;; esac\nexec {real} "$@"\n')
        bwrap.chmod(0o755)
        monkeypatch.setenv("PATH", str(bwrap.parent), prepend=":")
    return request.param


async def output(ticket, command):
    return (await ticket.check(command)).results[0].output


async def test_prepare_runs_once_and_no_ticket_alters_what_another_or_a_check_sees(site, views):
    first, second = await site.ticket(prepare=INSTALL), await site.ticket(prepare=INSTALL)

    await first.do("echo spoiled | tee deps/lib ~/cache b.txt")

    assert await second.do("pwd; cat deps/lib ~/cache b.txt") == "/retinue/work\none\nrun\ntwo\n"
    assert await output(first, "cat deps/lib ~/cache b.txt") == "one\nrun\nspoiled\n"
    assert await first.do("cat deps/lib") == "spoiled\n"
    assert (first.prepares, second.prepares) == (1, 0)
    assert (second.folder / "box/work/deps").exists() == (views == "copy")


async def test_reading_runs_no_prepare_and_the_first_command_then_does(site, views):
    ticket = await site.ticket(prepare=INSTALL)
    async with ticket.open() as workspace:
        assert await workspace.read_bytes("a.txt") == b"one\n"
        assert (await workspace.run(["rg", "-l", "two"])).stdout == "b.txt\n"
        assert ticket.prepares == 0

        await workspace.write_bytes("b.txt", b"edited\n")
        assert await workspace.read_bytes("b.txt") == b"edited\n"
        assert await sh(workspace, "cat deps/lib") == "one\n"


async def test_a_moved_base_is_prepared_again_from_warm_caches_if_prepare_reads_what_changed(site, views):
    await (await site.ticket(prepare=INSTALL)).do("true")

    site.commit({"b.txt": "newer\n", "docs/new.md": ""})
    assert await (await site.ticket(prepare=INSTALL)).do("cat b.txt ~/cache; git status -s") == "newer\nrun\n"
    site.commit({"a.txt": "newer\n"})
    assert await (await site.ticket(prepare=INSTALL)).do("cat deps/lib ~/cache") == "newer\nrun\nrun\n"
    assert len(site.snapshots) == 2


async def test_a_prepare_that_takes_a_while_is_not_outdated_by_a_new_file_that_it_would_not_read(site):
    slow = f"{INSTALL} && sleep 1.5"
    await (await site.ticket(prepare=slow)).do("true")
    site.commit({"docs/new.md": ""})
    assert await (await site.ticket(prepare=slow)).do("cat ~/cache") == "run\n"


BUILD = "mkdir -p deps && cat src/*.c > deps/built && git describe --always --dirty && echo run >> ~/cache"


@pytest.mark.parametrize(
    ("change", "runs", "built"),
    [
        ("echo x > b.txt", 1, "main"),
        ("echo changed > src/main.c", 2, "changed"),
        ("echo extra > src/z.c", 2, "main extra"),
        ("echo {} > package.json", 2, "main"),
    ],
)
async def test_a_check_runs_prepare_again_only_if_the_change_needs_it(site, change, runs, built):
    site.commit({"src/main.c": "main\n"})
    ticket = await site.ticket(prepare=BUILD)
    await ticket.do(change)

    assert (await output(ticket, "cat deps/built ~/cache")).split() == [*built.split(), *["run"] * runs]
    assert await (await site.ticket(prepare=BUILD)).do("cat deps/built ~/cache") == "main\nrun\n"


async def test_the_agent_is_told_of_a_failed_prepare_and_can_fix_it(site):
    ticket = await site.ticket(prepare="grep fresh a.txt || { echo the lock is stale; exit 3; }")
    assert (await ticket.check("true")).failed_before

    await ticket.do("echo fresh > a.txt")

    assert "exited with 3" in ticket.told[0]
    assert "the lock is stale" in ticket.told[0]
    checked = await ticket.check("true")
    assert (checked.setup, checked.results[0].passed) == (None, True)


async def test_a_prepare_that_hangs_is_stopped_at_its_limit_and_leaves_no_snapshot(site):
    ticket = await site.ticket(prepare="touch half; sleep 600", limits={"prepareMinutes": 0.02})

    assert await ticket.do("ls; touch new") == "a.txt\nb.txt\n"

    assert "limits.prepareMinutes" in ticket.told[0]
    assert await ticket.files() == ["new"]
    assert not list(site.home.glob("snapshots/*/box/work/half"))


async def test_two_at_once_prepare_once(site):
    tickets = [await site.ticket(prepare=f"sleep 1; {INSTALL}") for _ in range(2)]

    assert await asyncio.gather(*(ticket.do("cat ~/cache") for ticket in tickets)) == ["run\n"] * 2
    assert sum(ticket.prepares for ticket in tickets) == 1


async def test_a_kill_in_the_middle_leaves_nothing_that_is_used(site, tmp_path):
    prepare = f"test -e ~/begun && exit 9; touch ~/begun; sleep 3; {INSTALL}"
    body = """
        from tests.adapters.projects import Site
        site = Site.__new__(Site)
        site.home, site.source, site._count = Path(sys.argv[1]), Path(sys.argv[2]), 7
        ticket = await site.ticket(prepare=sys.argv[3])
        print("preparing")
        await ticket.do("true")
    """
    async with worker(body, site.home, site.source, prepare):
        await until(lambda: list(site.home.glob("snapshots/*/box/home/begun")))
    [half_made] = site.snapshots

    assert await (await site.ticket(prepare=prepare)).do("cat ~/cache") == "run\n"
    assert not half_made.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "snapshot.json").write_text("{"),
        lambda folder: (folder / "box/work/deps/lib").write_text("rubbish"),
        lambda folder: (folder / "box/work/b.txt").unlink(),
        lambda folder: shutil.rmtree(folder / "box/git"),
        remove_tree,
    ],
)
async def test_a_damaged_snapshot_costs_only_time(site, damage):
    ticket = await site.ticket(prepare=INSTALL)
    async with ticket.open() as workspace:
        await sh(workspace, "touch uncommitted")
    damage(*site.snapshots)

    assert await ticket.do("cat b.txt deps/lib") == "two\none\n"
    assert await ticket.files() == ["uncommitted"]


async def test_a_file_that_was_allowed_while_its_snapshot_was_lost_is_committed(site):
    ticket = await site.ticket(prepare=INSTALL)
    await ticket.do("echo fixture > id_rsa")
    remove_tree(*site.snapshots)
    ticket.released = ("id_rsa",)

    await ticket.do("true")

    assert await ticket.files() == ["id_rsa"]


@pytest.mark.parametrize("looked_since", [False, True])
async def test_a_workspace_goes_on_when_the_mirror_has_lost_the_commits_that_a_delivery_replaced(site, looked_since):
    ticket = await site.ticket(prepare=INSTALL)
    await ticket.do("echo changed > a.txt")
    assert await ticket.do("cat deps/lib") == "changed\n"
    await ticket.commits.delivered(delivered := await ticket.commits.squash("Change"))
    if looked_since:
        await ticket.do("true")
    for file in site.home.glob("mirrors/**/*"):
        os.utime(file, (time.time() - 7200,) * 2)
    await upkeep.tend(ticket.mirror.path, time.time() - 60, thorough=True, in_use={delivered})

    assert await ticket.do("cat a.txt deps/lib") == "changed\nchanged\n"


async def test_work_is_not_blamed_for_a_damaged_snapshot(site):
    ticket = await site.ticket(prepare=INSTALL)
    await ticket.do("touch new")
    (site.snapshots[0] / "box/work/deps/lib").unlink()

    assert await output(ticket, "cat deps/lib") == "one\n"


async def test_the_longest_unused_snapshots_are_evicted_but_never_one_in_use(site):
    tickets = [await site.ticket(prepare=f"head -c 3000000 /dev/urandom > ~/{name}") for name in "abc"]
    for ticket in tickets:
        await ticket.do("true")
    await tickets[0].check("true")

    def kept():
        return sorted(path.name for path in site.home.glob("snapshots/*/box/home/?"))

    evict(site.home / "snapshots", 0.007)
    assert kept() == ["a", "c"]
    async with tickets[2].open() as workspace:
        await sh(workspace, "true")
        evict(site.home / "snapshots", 0)
        assert kept() == ["c"]
    assert await tickets[0].do("ls ~") == "a\n"


async def test_a_replaced_snapshot_is_removed_once_it_is_old_but_the_latest_of_each_kind_stays(site):
    await (await site.ticket(prepare="touch ~/other")).do("true")
    for name in "first", "second":
        site.commit({"a.txt": name})
        await (ticket := await site.ticket(prepare='rm -f ~/first; touch ~/"$(cat a.txt)"')).do("true")

    def kept(unused_since):
        evict(site.home / "snapshots", 20, unused_since)
        return sorted(path.name for path in site.home.glob("snapshots/*/box/home/[fos]*"))

    assert kept(time.time() - 3600) == ["first", "other", "second"]
    assert kept(time.time()) == ["other", "second"]
    assert await ticket.do("cat a.txt") == "second"


async def test_prepares_secrets_reach_neither_the_agent_nor_the_snapshot(site):
    secret = "s3cret/token+of-the-index"
    prepare = (
        'cat a.txt; test "$TOKEN" && echo had it > ~/proof; echo "auth=$TOKEN" > ~/.npmrc; chmod 400 ~/.npmrc; '
        'printf "\\0user:$TOKEN" | base64 > ~/cached; echo "$TOKEN" | tee -a ~/log'
    )
    ticket = await site.ticket(prepare=prepare)
    ticket.secrets = {"TOKEN": secret}

    seen = await ticket.do("echo edited > a.txt; env; cat ~/proof ~/.npmrc ~/log")
    seen += await ticket.do("rm -f ~/.npmrc; cat ~/log") + await output(ticket, "env; cat ~/log")

    assert "had it" in seen
    assert secret not in seen
    assert secret.encode() not in base64.b64decode((site.snapshots[0] / "box/home/cached").read_text())
    assert not [path for path in site.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
