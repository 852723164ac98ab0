"""What pruning and housekeeping remove, what they spare, and the warning of a full disk."""

import asyncio
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from retinue.adapters.documents.branch import Branch
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.store import Outage, space
from retinue.adapters.temporal import embedded
from retinue.domain.errors import RetinueError
from retinue.operations.admin import disk_space, housekeeping, pruning
from retinue.operations.intake import receive
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import artifacts, follow_ups
from retinue.operations.tools.catalog import Delegate
from tests.installation import agent, delegate, git, squad

on_sqlite = pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)


def asked(desk, transcript="[]", **options):
    id = desk.do(receive.ask, receive.Ask(text="Work", **options)).id
    desk.do(lambda tx: tx.checkpoints.add(id, transcript, whole=True))
    return id


def answered(desk, transcript="[]", file=None):
    id = asked(desk, transcript)
    if file:
        desk.do(artifacts.keep, id, artifacts.screen("a.txt", "a.txt", file, ()))
    desk.turn(id, says="Done.", state="answered")
    return id


def prune(runtime, before=None):
    return pruning.prune(runtime, before or datetime.now(UTC), "local:operator")


async def test_pruning_spares_what_is_recent_open_unsent_or_shared(desk, runtime, monkeypatch):
    monkeypatch.setattr(pruning, "TRANSACTION_SECONDS", 0)
    monkeypatch.setattr(pruning, "PAUSE_SECONDS", 0)
    unsent = desk.hear("Answer in the chat")
    desk.turn(unsent, says="Done.", state="answered")
    old = answered(desk, file=b"the same bytes")
    [file] = desk.do(lambda tx: tx.artifacts.of(old))
    recent = answered(desk, file=b"the same bytes")
    desk.configure(**squad(agent("coder")))
    parent = asked(desk, to="lead")
    desk.turn(parent, (Delegate, delegate("coder").arguments))
    [child] = desk.children(parent)
    desk.turn(child, says="Done.", state="answered")
    audit = desk.do(lambda tx: tx.audit.latest(100, lambda _: True))

    assert await prune(runtime, desk.ticket(recent).changed_at) == 1
    assert desk.do(lambda tx: tx.files.get(file.handle)) == b"the same bytes"
    assert (await prune(runtime), await prune(runtime)) == (1, 0)

    assert [id for id in (unsent, old, recent, parent, child) if desk.ticket(id).pruned] == [old, recent]
    assert desk.do(lambda tx: (tx.files.get(file.handle), tx.checkpoints.current(parent))) == (None, ["[]"])
    assert desk.do(lambda tx: tx.audit.latest(100, lambda _: True))[2:] == audit


async def test_a_damaged_ticket_is_named_and_the_others_are_pruned(desk, runtime, caplog):
    first, damaged, last = (answered(desk) for _ in range(3))
    desk.damage(damaged)

    assert await prune(runtime) == 2

    assert (desk.ticket(first).pruned, desk.ticket(last).pruned) == (True, True)
    assert f"{damaged} is not pruned" in caplog.text


async def test_a_child_that_has_worked_again_since_its_tree_was_pruned_is_pruned_again(desk, runtime):
    desk.configure(**squad(agent("coder")))
    desk.turn(root := asked(desk, to="lead"), (Delegate, delegate("coder").arguments))
    [child] = desk.children(root)
    desk.do(follow_ups.stop, root, "local:operator")
    assert (desk.look(child), desk.look(root), await prune(runtime)) == ("end", "end", 2)

    desk.do(lambda tx: tx.checkpoints.add(child, "[]", whole=True))
    desk.do(lambda tx: tx.tickets.save(tx.tickets.get(child).but(changed_at=tx.now)))

    assert (await prune(runtime), await prune(runtime)) == (1, 0)
    assert desk.do(lambda tx: tx.checkpoints.current(child)) == []


@on_sqlite
@pytest.mark.parametrize("from_an_older_release", [False, True])
async def test_the_file_and_its_log_shrink(desk, runtime, from_an_older_release):
    home = runtime.home.path
    if from_an_older_release:
        with closing(sqlite3.connect(home / "retinue.db")) as database:
            database.executescript("PRAGMA auto_vacuum=NONE; VACUUM")

    async def megabytes():
        await housekeeping.tidy(runtime, "worker", timedelta(days=1), datetime.now(UTC))
        return sum(file.stat().st_size for file in home.glob("retinue.db*")) // 10**6

    answered(desk, "x" * 10**7)
    desk.do(lambda tx: tx.files.keep(bytes(3 * 10**6), -1))
    assert await megabytes() == (13 if from_an_older_release else 10)

    await prune(runtime)

    assert space.cannot_shrink(runtime.store) == from_an_older_release
    if from_an_older_release:
        space.rewrite(runtime.store)
    assert (await megabytes(), space.cannot_shrink(runtime.store)) == (0, False)


@on_sqlite
async def test_a_workspace_that_cannot_be_removed_keeps_no_other(desk, runtime, monkeypatch):
    folders = [runtime.home.path / "workspaces" / desk.ticket(answered(desk)).workspace for _ in range(3)]
    in_use = folders[0].with_name(desk.ticket(asked(desk)).workspace)
    for folder in (*folders, in_use):
        folder.mkdir(parents=True)
    refused = []

    def remove(*batch):
        if {*batch} & {*folders} and not refused:
            refused.extend(batch)
            raise RecursionError
        remove_tree(*batch)

    monkeypatch.setattr(housekeeping, "FOLDERS_AT_ONCE", 1)
    monkeypatch.setattr(housekeeping, "REMOVERS", 1)
    monkeypatch.setattr(housekeeping, "remove_tree", remove)
    await housekeeping.keep_house(runtime, "worker")
    assert not any(folder in refused or not folder.exists() for folder in folders)

    refused.clear()
    await housekeeping.tidy(runtime, "worker", timedelta(0), datetime.now(UTC))
    assert {*in_use.parent.iterdir()} == {in_use, *refused}


@on_sqlite
async def test_a_damaged_ticket_keeps_no_workspace_but_its_own(desk, runtime, caplog):
    damaged, whole = (desk.ticket(answered(desk)) for _ in range(2))
    for ticket in damaged, whole:
        (runtime.home.path / "workspaces" / ticket.workspace).mkdir(parents=True)
    desk.damage(damaged.id)

    await housekeeping.tidy(runtime, "worker", timedelta(0), datetime.now(UTC))

    assert [folder.name for folder in (runtime.home.path / "workspaces").iterdir()] == [damaged.workspace]
    assert f"The workspace {damaged.workspace} could not be tidied" in caplog.text


@on_sqlite
async def test_what_a_crash_left_goes_once_nothing_can_be_using_it_and_a_wikis_mirror_is_packed(desk, runtime):
    home, ages = runtime.home.path, {"old": 2 * 86_400, "new": 0}
    left = ("exports/r-12345{}", "workspaces/doctor-12345{}", ".restoring-{}", ".new-{}", "mirrors/{}.unfinished")
    not_ours = (
        "workspaces/doctor-{}-t-12345678",
        "before-restore-{}",
        "presets/{}",
        "exports/{}",
        "documents/{}.source",
    )
    paths = {(pattern, age): home / pattern.format(age) for pattern in (*left, *not_ours) for age in ages}
    for (_, age), path in paths.items():
        path.mkdir(parents=True)
        os.utime(path, (time.time() - ages[age],) * 2)
    git(home, "init", "--bare", "wiki.git")
    wiki, first = await Branch.open(home / "documents", "wiki.git", home, "main"), None
    for number in range(3):
        await wiki.push(await wiki.commit(await wiki.tip(), f"{number}.md", "A page", None, "Add"))
        first = first or await wiki.tip()
    tip = await wiki.tip()
    for ref in home.glob("documents/*/refs/kept/*"):
        os.utime(ref, (time.time() - ages["old"],) * 2)

    await housekeeping.tidy(runtime, "", timedelta(0), datetime.now(UTC), thorough=True)

    assert [key for key, path in paths.items() if not path.exists()] == [(pattern, "old") for pattern in left]
    assert not [*home.glob("documents/*/objects/??/*"), *home.glob("documents/*/refs/kept/*")]
    assert (await wiki.tip(), await wiki.same("0.md", first, tip)) == (tip, True)

    # A person's edit of a page has no Ticket to show that it is under way.
    unpushed = await wiki.commit(tip, "new.md", "Being written", None, "Add")
    await housekeeping.tidy(runtime, "", timedelta(0), datetime.now(UTC), thorough=True)
    await wiki.push(unpushed)
    assert await wiki.tip() == unpushed


@on_sqlite
async def test_the_owners_hear_of_a_filling_disk_once_and_again_when_it_gets_worse(desk, runtime, monkeypatch):
    usage = shutil.disk_usage("/")._replace(total=500 * disk_space.GB)
    for free, warnings in (6, 0), (4, 1), (3, 1), (1.5, 2):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free * disk_space.GB))
        await disk_space.watch(runtime, "worker")
        assert desk.said(1).count("retinue prune") == warnings
    assert "only 1.50 GB free" in desk.said(1)


@pytest.mark.parametrize("either_home", ["postgresql"], indirect=True)
async def test_postgresqls_full_disk_is_logged_once_by_a_service_and_by_a_step_that_waits(runtime, caplog):
    runtime.home.settings_file.write_text(f"{runtime.home.settings_file.read_text()}worker: {{lowDiskGb: 0.001}}\n")
    failures = iter(range(3))

    def extend(tx):
        if next(failures, None) is not None:
            tx.teams.sql.exec_driver_sql("DO $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left'; END $$")

    service = Runtime(runtime.home, service=True)
    for _ in range(2):
        with pytest.raises(Outage):
            await service.write(extend)
    await service.close()
    await runtime.waiting_out_outages().write(extend)

    assert caplog.messages == 2 * ["The database's disk is full (No space left); work continues when there is room."]
    assert "set `database.maxGb`" in await disk_space.check(runtime)


@pytest.mark.parametrize("either_home", ["postgresql"], indirect=True)
async def test_the_owners_hear_once_from_a_whole_fleet_that_postgresql_is_nearly_full(desk, runtime):
    file, used = runtime.home.settings_file, desk.do(lambda tx: tx.figures.postgresql_bytes()) / disk_space.GB
    settings = yaml.safe_load(file.read_text()) | {"worker": {"lowDiskGb": 0.001}}
    for room, warnings in (2, 0), (1.09, 1):
        settings["database"]["maxGb"] = room * used
        file.write_text(yaml.safe_dump(settings))
        await asyncio.gather(*(disk_space.watch(runtime, worker) for worker in "abc"))
        assert desk.said(1).count("database.maxGb") == warnings
    with pytest.raises(RetinueError, match="maxGb` is left"):
        await disk_space.check(runtime)


def test_temporals_log_is_rotated_under_the_running_server(tmp_path):
    with (tmp_path / "temporal.log").open("ab", buffering=0) as log:
        log.write(os.urandom(embedded.MAX_LOG_BYTES) + b"last")
        embedded.rotate_log(tmp_path)
        log.write(b"next")
    assert (tmp_path / "temporal.log").read_bytes() == b"next"
    assert (tmp_path / "temporal.log.1").read_bytes().endswith(b"last")
