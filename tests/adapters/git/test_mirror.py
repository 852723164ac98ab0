import asyncio
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from retinue.adapters.git import GitError, Merge, Mirror, PushRejected, command, uncommitted, upkeep
from retinue.adapters.git.trees import remove_tree
from retinue.domain.errors import Blocked
from tests.adapters.machine import commit, git


@pytest.fixture
def source(tmp_path) -> Path:
    commit(tmp_path / "source", {"a.txt": "one\n", "b.txt": "two\n"})
    return tmp_path / "source"


@pytest.fixture
def mirror(tmp_path, source) -> Mirror:
    return Mirror(tmp_path / "mirrors", str(source))


async def branch_off(mirror: Mirror, base: str, files: dict) -> str:
    """Make a commit that only the mirror has."""
    elsewhere = mirror.path.parent / "elsewhere"
    remove_tree(elsewhere)
    git(mirror.path.parent, "clone", mirror.url, elsewhere)
    git(elsewhere, "checkout", "--detach", base)
    head = commit(elsewhere, files)
    await mirror.receive(base, head, bundle_of(elsewhere, base))
    return head


def bundle_of(folder: Path, base: str) -> bytes:
    git(folder, "bundle", "create", ".git/bundle", "HEAD", f"^{base}")
    return (folder / ".git/bundle").read_bytes()


def test_a_tree_of_any_depth_is_removed_and_no_link_is_followed(tmp_path, source):
    (top := tmp_path / "deep").mkdir()
    (top / "link").symlink_to(source)
    at = os.open(top, os.O_DIRECTORY)
    for _ in range(1100):
        os.mkdir("deeper", dir_fd=at)
        at, above = os.open("deeper", os.O_DIRECTORY, dir_fd=at), at
        os.fchmod(above, 0o500)
        os.close(above)
    os.close(at)

    (link := tmp_path / "link").symlink_to(source)
    (source / "a.txt").chmod(0o400)

    remove_tree(tmp_path / "missing", top, link)

    assert (top.exists(), link.exists()) == (False, False)
    assert (source / "a.txt").stat().st_mode & 0o777 == 0o400


async def test_upkeep_packs_a_mirror_and_drops_only_the_work_that_nobody_uses(source, mirror, monkeypatch):
    git(source, "checkout", "-b", "short-lived")
    base = commit(source, {"c.txt": "three\n"})
    await mirror.fetch()
    unused, used, *others = [await branch_off(mirror, base, {"a.txt": f"{number}\n"}) for number in range(4)]
    # Only the Tickets' commits now lead to their base.
    git(source, "checkout", "--detach", "HEAD^")
    git(source, "branch", "-D", "short-lived")
    await mirror.fetch()
    for file in (*mirror.path.glob("refs/kept/*"), *mirror.path.glob("objects/pack/*")):
        os.utime(file, (time.time() - 7200,) * 2)
    assert await mirror.has(used)
    fresh = await mirror.commit(others[0], [base], "Made since")

    await upkeep.tend(mirror.path, time.time() - 60, thorough=True)

    assert [await mirror.has(each) for each in (unused, used, fresh, base)] == [False, True, True, True]
    assert (await mirror.read(fresh, "a.txt"), await mirror.read(base, "c.txt")) == ("2\n", "three\n")
    for part in mirror.path, mirror.source:
        git(part, "fsck", "--connectivity-only")
        assert (len([*part.glob("objects/pack/*.pack")]), [*part.glob("objects/??/*")]) == (1, [])

    monkeypatch.setattr(upkeep, "UNUSED_SECONDS", 0)
    await upkeep.tend(mirror.path, time.time() + 1, thorough=False)
    assert upkeep.mirrors_in(mirror.path.parent) == []
    assert await mirror.read((await mirror.fetch()).base_tip, "a.txt") == "one\n"


async def test_many_tickets_can_fetch_at_once_and_old_tips_stay(source, mirror):
    first = git(source, "rev-parse", "HEAD")
    assert await asyncio.gather(*(Mirror(mirror.path.parent, mirror.url).tip() for _ in range(5))) == [first] * 5

    git(source, "commit", "--amend", "--message=rewritten")
    (mirror.path / "refs/source/fetched.lock").touch()
    assert await mirror.tip() == git(source, "rev-parse", "HEAD")
    git(mirror.path, "gc", "--prune=now")
    assert await mirror.read(first, "a.txt") == "one\n"


@pytest.mark.parametrize("kind", ["bare", "shallow", "worktree"])
async def test_any_kind_of_local_repository_can_be_the_source(tmp_path, source, kind):
    tip = commit(source, {"c.txt": "three\n"})
    other = tmp_path / "other"
    making = {
        "bare": ("clone", "--bare", source, other),
        "shallow": ("clone", "--depth=1", source.as_uri(), other),
        "worktree": ("worktree", "add", other),
    }
    git(source, *making[kind])
    mirror = Mirror(tmp_path / "mirrors", str(other))

    assert await mirror.tip() == tip
    head = await branch_off(mirror, tip, {"d.txt": "four\n"})
    await mirror.publish(head, "retinue/work")
    assert git(other, "rev-parse", "retinue/work") == head


async def test_a_source_that_cannot_be_used_is_told_apart(tmp_path):
    (tmp_path / "plain").mkdir()
    git(tmp_path, "init", "empty")
    for name, words in {"missing": "does not exist", "plain": "not a git repository", "empty": "no commits"}.items():
        with pytest.raises(Blocked, match=words):
            await Mirror(tmp_path / "mirrors", str(tmp_path / name)).tip()


async def test_an_old_git_is_refused_with_the_version_needed(mirror, monkeypatch):
    monkeypatch.setattr(command, "OLDEST", (99, 1))
    with pytest.raises(Blocked, match=r"needs git 99\.1 or later"):
        await mirror.tip()


async def test_another_machine_restores_the_work_from_a_bundle(tmp_path, source, mirror):
    base = await mirror.tip()
    head = await branch_off(mirror, base, {"a.txt": "changed\n"})
    git(source, "commit", "--amend", "--message=the base is no longer on the branch")
    other = Mirror(tmp_path / "other-machine", str(source))

    await other.ensure_commit(base, head, await mirror.bundle(base, head))
    remove_tree(source)
    await other.ensure_commit(base, head, None)

    assert await other.read(head, "a.txt") == "changed\n"


async def test_a_bundle_that_is_unsound_or_unrelated_is_refused(source, mirror):
    base = await mirror.tip()
    blob = git(source, "rev-parse", "HEAD:a.txt")
    tree = git(source, "mktree", stdin=f"100644 blob {blob}\t.git\n")
    unsound = git(source, "commit-tree", tree, "-p", base, "-m", "x")
    unrelated = git(source, "commit-tree", "HEAD^{tree}", "-m", "x")

    for head, words in ((unsound, "hasDotgit"), (unrelated, "descends from")):
        git(source, "update-ref", "HEAD", head)
        with pytest.raises(GitError, match=words):
            await mirror.receive(base, head, bundle_of(source, base))


async def test_reading_is_bounded_and_follows_links_only_within_the_commit(source, mirror):
    commit(source, {"AGENTS.md": Path("a.txt"), "out": Path("../secret"), "long": "x" * 100_000, "dir/file": ""})
    tip = await mirror.tip()

    assert await mirror.read(tip, "AGENTS.md") == "one\n"
    assert len(await mirror.read(tip, "long")) == 32_000
    assert [await mirror.read(tip, path) for path in ("out", "dir", "missing")] == [None] * 3


async def test_changes_list_both_names_of_a_rename_and_odd_names_intact(mirror):
    base = await mirror.tip()
    head = await branch_off(mirror, base, {"a.txt": None, 'new "名"\n.txt': "one\n"})

    assert await mirror.changed(base, head) == ["a.txt", 'new "名"\n.txt']


async def test_merging_fast_forwards_or_joins_and_is_repeatable(mirror):
    base = await mirror.tip()
    ours = await branch_off(mirror, base, {"a.txt": "ours\n"})
    theirs = await branch_off(mirror, base, {"b.txt": "theirs\n"})

    assert await mirror.merge(base, ours, "m") == await mirror.merge(ours, base, "m") == Merge(ours)
    merged = await mirror.merge(ours, theirs, "Join")
    assert not merged.conflicts
    assert await mirror.changed(base, merged.commit) == ["a.txt", "b.txt"]
    assert await mirror.merge(ours, theirs, "Join") == merged


async def test_a_conflict_is_committed_with_its_markers(mirror):
    base = await mirror.tip()
    ours = await branch_off(mirror, base, {"a.txt": "ours\n", "b.txt": "Title\n=======\n"})
    theirs = await branch_off(mirror, base, {"a.txt": "theirs\n"})

    merged = await mirror.merge(ours, theirs, "Join")

    assert merged.conflicts == ("a.txt",)
    assert git(mirror.path, "rev-parse", f"{merged.commit}^@").split() == [ours, theirs]
    assert await mirror.unresolved(merged.commit, ["a.txt", "b.txt", "gone"]) == ["a.txt"]
    assert await mirror.unresolved(merged.commit, []) == await mirror.unresolved(ours, ["a.txt"]) == []


async def test_publishing_adds_a_branch_touches_nothing_else_and_never_forces(source, mirror):
    base = await mirror.tip()
    head, rival = [await branch_off(mirror, base, {"a.txt": text}) for text in ("head", "rival")]
    git(source, "config", "receive.denyCurrentBranch", "updateInstead")

    await mirror.publish(head, "retinue/fix")
    await mirror.publish(head, "retinue/fix")
    with pytest.raises(PushRejected, match="rejected"):
        await mirror.publish(rival, "retinue/fix")
    with pytest.raises(PushRejected, match="checked out"):
        await mirror.publish(head, "main")

    assert git(source, "rev-parse", "retinue/fix", "HEAD").split() == [head, base]
    assert (source / "a.txt").read_text() == "one\n"


async def test_a_rejected_push_carries_the_sources_words(source, mirror):
    hook = source / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho frozen for the release; exit 1\n")
    hook.chmod(0o755)

    with pytest.raises(PushRejected, match="frozen for the release"):
        await mirror.publish(await mirror.tip(), "retinue/fix")


async def test_a_remote_that_wants_a_password_gets_no_prompt_and_leaks_no_token(tmp_path):
    class Unauthorised(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Unauthorised) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(Blocked, match="Could not fetch") as refusal:
            await Mirror(tmp_path, f"http://hunter2@127.0.0.1:{server.server_port}/app.git").tip()
        server.shutdown()

    assert "hunter2" not in str(refusal.value)


async def test_an_export_is_whole_read_only_and_leads_nowhere_else(tmp_path, source, mirror):
    links = {"inside": Path("a.txt"), "up": Path("../source"), "via": Path("up/a.txt"), "root": tmp_path}
    commit(source, {".gitattributes": "b.txt export-ignore\n", "sub/c.txt": "three\n", **links})
    folder = tmp_path / "export"

    await mirror.export(await mirror.tip(), folder)

    assert {path.name for path in folder.iterdir()} == {".gitattributes", "a.txt", "b.txt", "inside", "sub"}
    assert not any(path.stat().st_mode & 0o222 for path in [folder, *folder.rglob("*")])
    remove_tree(folder)
    assert not folder.exists()


async def test_uncommitted_changes_are_noticed_without_writing_the_index(source, mirror):
    index = (source / ".git/index").read_bytes()
    (source / "a.txt").write_text("one\n")
    assert not await uncommitted(source)
    (source / "new.txt").touch()
    assert await uncommitted(source)
    assert (source / ".git/index").read_bytes() == index

    await mirror.tip()
    assert not await uncommitted(mirror.path)
