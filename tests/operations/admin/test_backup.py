"""A backup of either database restores into either, whole or not at all, and runs nothing twice."""

import json
import random
import shutil
import stat
from zipfile import ZipFile

import pytest
from sqlalchemy import func, select

from retinue.adapters.config import Home
from retinue.adapters.store import Store, archive, copying, schema
from retinue.adapters.store import migrations as store_migrations
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.values import OPERATOR
from retinue.operations.admin.backup import back_up
from retinue.operations.admin.restore import restore_backup
from retinue.operations.intake import answers, receive
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from retinue.operations.tickets import pause, tool_approvals
from retinue.operations.tools import catalog

DEPLOY = (catalog.RunAction, {"name": "deploy", "arguments": {"target": "production"}})
on_sqlite = pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)


@pytest.fixture
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("backups") / "backup.zip"


@pytest.fixture
async def target(request, tmp_path_factory):
    """An installation that has run, and has no work."""
    folder = tmp_path_factory.mktemp("target")
    if getattr(request, "param", "sqlite") == "postgresql":
        request.getfixturevalue("postgres").serve(folder, request.getfixturevalue("migrated"))
    runtime = Runtime(Home(folder))
    await runtime.write(versions.adopt_file)
    yield runtime
    await runtime.close()


into_either = pytest.mark.parametrize("target", ["sqlite", "postgresql"], indirect=True)


def save(desk, file):
    with desk.store.read() as tx:
        return back_up(tx, file)


async def carry(desk, file, target, **options):
    """From here on the desk is the target's."""
    save(desk, file)
    restored = await restore_backup(target, file, **options)
    desk.store.engine.dispose()
    desk.store = target.store
    return restored


def contents(store):
    with store.read() as tx:
        return {table.name: list(copying.rows(tx.teams.sql, table)) for table in copying.TABLES}


def everything(runtime):
    home = runtime.home.path
    files = (file for file in home.rglob("*") if file.is_file() and "retinue.db" not in file.name)
    return contents(runtime.store), {file: file.read_bytes() for file in files if "before-restore" not in str(file)}


def repack(file, change):
    with ZipFile(file) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    manifest = json.loads(members[archive.MANIFEST])
    change(manifest, members)
    with ZipFile(file, "w") as packed:
        for name, data in (members | {archive.MANIFEST: json.dumps(manifest)}).items():
            packed.writestr(name, data)


@into_either
async def test_every_row_arrives_and_new_ones_follow(desk, file, target):
    id = desk.hear("记住 this")
    desk.turn(id, says="Done.")
    desk.do(lambda tx: tx.bundles.put(id, bytes(range(256))))
    desk.do(lambda tx: [tx.checkpoints.add(id, f"step {n}", whole=False) for n in range(250)])
    before = contents(desk.store)
    await carry(desk, file, target)
    after = contents(target.store)
    for name in before.keys() - {"wakes", "effects"}:
        assert after[name][: len(before[name])] == before[name], name
    assert [(row["key"], row["state"]) for row in after["effects"]] == [
        (row["key"], row["state"]) for row in before["effects"]
    ]
    assert desk.turn(desk.hear("More", user=2), says="Done too.") == "end"


async def test_a_backup_is_one_moment_though_work_goes_on(desk, file, target, monkeypatch):
    first, rows = desk.hear("First"), copying.rows

    def interleaved(sql, table):
        desk.do(receive.ask, receive.Ask(text=f"Before {table.name}"))
        return rows(sql, table)

    with monkeypatch.context() as patch:
        patch.setattr(copying, "rows", interleaved)
        manifest = save(desk, file)
    assert (manifest.tables["tickets"], manifest.tables["triggers"]) == (1, 1)
    await restore_backup(target, file)
    assert await target.read(lambda tx: tx.tickets.open_ids()) == [first]


@on_sqlite
async def test_files_travel_but_secrets_and_the_targets_settings_do_not(desk, file, target):
    home = desk.store.home
    home.set_secret("TOKEN", "secret-1f9c")
    home.settings_file.write_text("temporal: {address: '127.0.0.1:1'}\nchannels: {telegram: {}}\n")
    skill = home.path / "skills" / "release"
    skill.mkdir(parents=True)
    (skill / "run.sh").touch(mode=0o755)
    (skill / ".env").write_text("TOKEN=secret-1f9c")
    (skill / "linked").symlink_to(home.env_file)
    (skill / "circle").symlink_to(skill)
    home.presets_folder.mkdir()
    (home.presets_folder / "coder.yml").write_text("# theirs")
    target.home.settings_file.write_text("# ours\n")
    (target.home.presets_folder / "coder.yml").write_text("# ours")

    restored = await carry(desk, file, target)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with ZipFile(file) as packed:
        assert not any(b"secret-1f9c" in packed.read(name) for name in packed.namelist())
    assert [found.name for found in (target.home.path / "skills/release").iterdir()] == ["run.sh"]
    assert (target.home.path / "skills/release/run.sh").stat().st_mode & stat.S_IXUSR
    assert target.home.team_file.read_text() == home.team_file.read_text()
    assert (target.home.presets_folder / "coder.yml").read_text() == "# theirs"
    assert (restored.replaced / "presets/coder.yml").read_text() == "# ours"
    assert target.home.settings_file.read_text() == "# ours\n"
    assert (target.home.path / "retinue.backup.yml").read_text() == home.settings_file.read_text()
    assert (restored.paused, restored.missing_channels) == (True, ("telegram",))


@on_sqlite
@pytest.mark.parametrize("applied", [0, 3])
async def test_a_running_process_follows_the_restored_team_and_no_lease_survives(desk, file, target, applied):
    id = desk.hear("Work")
    desk.look(id)
    desk.do(lambda tx: (tx.slots.take(id, "old"), tx.channels.hold("telegram", "old", 600)))
    running = Store(target.home)
    with running.read() as tx:
        assert not tx.org.team.actions
    for number in range(applied):
        await target.write(versions.apply, f"# {number}")
        with running.read() as tx:
            assert not tx.org.team.actions
    await carry(desk, file, target)
    with running.write() as tx:
        assert "deploy" in tx.org.team.actions
        assert all(tx.teams.text(version + 1) for version in range(tx.teams.version()))
        assert tx.channels.hold("telegram", "new", 10)
        assert tx.teams.sql.scalar(select(func.count(schema.tickets.c.lease))) == 0


@on_sqlite
@pytest.mark.parametrize(("allowed", "moved"), [(False, False), (True, False), (True, True)])
async def test_an_action_that_may_have_run_since_is_asked_about(desk, file, target, allowed, moved):
    id = desk.hear("Deploy")
    desk.turn(id, DEPLOY)
    [approval] = desk.inbox
    if allowed:
        desk.do(answers.answer, approval.id, "telegram:1", "allow")
    # A backup in a pause proves nothing: the source may have been resumed.
    desk.do(pause.pause)
    assert (await carry(desk, file, target, moved=moved)).uncertain_actions == 1
    desk.do(pause.resume)
    assert desk.look(id) == "wait for person"
    with pytest.raises(Refused):
        desk.do(answers.answer, approval.id, "telegram:1", "allow")
    [question] = desk.inbox
    assert question.purpose == "unknown"
    assert "production" in question.text
    assert ("Its later progress is lost" in desk.said()) != moved
    desk.do(answers.answer, question.id, "telegram:1", "it ran")
    assert desk.look(id) == "turn"
    assert "says it ran" in str(desk.do(lambda tx: tx.calls.of(id)))


@on_sqlite
async def test_a_permitted_tool_call_is_asked_about_too(desk, file, target):
    id = desk.hear("Work")
    desk.do(tool_approvals.use, id, "call", "delete_rows {}")
    desk.do(answers.answer, desk.inbox[0].id, "telegram:1", "allow")
    assert desk.look(id) == "turn"
    await carry(desk, file, target)
    assert desk.look(id) == "wait for person"
    desk.do(answers.answer, desk.inbox[0].id, OPERATOR, "it did not run")
    assert desk.look(id) == "turn"
    assert not desk.do(tool_approvals.use, id, "call", "delete_rows {}")


@on_sqlite
async def test_only_a_paused_backup_can_be_a_move_and_it_keeps_its_approvals(desk, file, target):
    id = desk.hear("Deploy")
    desk.turn(id, DEPLOY)
    [approval] = desk.inbox
    with pytest.raises(Refused, match="retinue pause"):
        await carry(desk, file, target, moved=True)
    desk.do(pause.pause)
    assert (await carry(desk, file, target, moved=True)).paused
    desk.do(answers.answer, approval.id, "telegram:1", "allow")
    assert desk.look(id) == "wait for person"
    desk.do(pause.resume)
    assert desk.look(id) == "action"


@on_sqlite
async def test_a_target_with_work_is_left_alone(desk, file, target):
    await target.write(receive.ask, receive.Ask(text="Ours"))
    before = everything(target)
    with pytest.raises(Refused, match="empty database"):
        await carry(desk, file, target)
    assert everything(target) == before


@on_sqlite
@into_either
async def test_a_failure_at_the_last_file_leaves_rows_and_files_as_they_were(desk, file, target):
    desk.hear("Work")
    for name in "presets/new.yml", "skills/last/SKILL.md":
        (desk.store.home.path / name).parent.mkdir(parents=True)
        (desk.store.home.path / name).touch()
    (target.home.path / "skills").write_text("Not a folder")
    before = everything(target)
    with pytest.raises(RetinueError, match=r"Nothing was restored.*skills"):
        await carry(desk, file, target)
    assert everything(target) == before


CHANGES = {
    "newer": lambda manifest, _: manifest.update(revision="9999"),
    "unknown schema": lambda manifest, _: manifest.update(revision="0000"),
    "no table": lambda _, members: members.pop("tables/tickets.jsonl"),
    "no rows": lambda _, members: members.update({"tables/tickets.jsonl": ""}),
    "other rows": lambda _, members: members.update({"tables/tickets.jsonl": "[1]\n"}),
    **{
        name: lambda manifest, members, name=name: (manifest["files"].update({name: False}), members.update({name: ""}))
        for name in (".env", "retinue.db", "../outside", "presets/../../outside")
    },
}


@on_sqlite
async def test_a_bad_file_is_refused_and_changes_nothing(desk, file, target):
    desk.hear("Work")
    save(desk, file)
    whole, before = file.read_bytes(), everything(target)
    with ZipFile(file) as packed:
        row = packed.getinfo("tables/tickets.jsonl").header_offset + 100
    flipped = whole[:row] + bytes([whole[row] ^ 1]) + whole[row + 1 :]
    empty_zip = b"PK\x05\x06" + bytes(18)
    for bad in b"", whole[: len(whole) // 2], whole[:-5], flipped, empty_zip, random.Random(0).randbytes(999):
        file.write_bytes(bad)
        with pytest.raises(RetinueError, match="damaged"):
            await restore_backup(target, file)
    for name, change in CHANGES.items():
        file.write_bytes(whole)
        repack(file, change)
        with pytest.raises(RetinueError, match="upgrade Retinue" if name == "newer" else "damaged"):
            await restore_backup(target, file)
    with pytest.raises(RetinueError, match="No such file"):
        await restore_backup(target, file.with_name("absent"))
    assert everything(target) == before


@on_sqlite
async def test_an_older_backup_is_migrated(desk, file, target, tmp_path, monkeypatch):
    desk.do(lambda tx: tx.switches.set("old name", True))
    save(desk, file)
    migrations = shutil.copytree(store_migrations.FOLDER, tmp_path / "migrations")
    (migrations / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{schema.REVISION}'\n"
        "def upgrade(): op.execute(\"UPDATE switches SET name = 'new name' WHERE name = 'old name'\")\n"
    )
    monkeypatch.setattr(store_migrations, "FOLDER", migrations)
    monkeypatch.setattr(archive, "REVISION", "9000")
    await restore_backup(target, file)
    assert await target.read(lambda tx: tx.switches.on("new name"))


@on_sqlite
def test_a_backup_replaces_only_a_backup_and_only_once_it_is_whole(desk, file, monkeypatch):
    with pytest.raises(Refused, match="not a backup"):
        save(desk, desk.store.home.path / "retinue.db")
    save(desk, file)
    earlier = file.read_bytes()

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(copying, "rows", full)
    with pytest.raises(RetinueError, match="No space left"):
        save(desk, file)
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], earlier)


def test_a_home_that_never_ran_is_not_passed_off_as_backed_up(tmp_path, file):
    with Store(Home(tmp_path)).read() as tx, pytest.raises(Refused, match="RETINUE_HOME"):
        back_up(tx, file)
