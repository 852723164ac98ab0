"""An agent uses git as carelessly as anyone, and none of its work is lost or misread for that."""

import asyncio
from pathlib import Path

import pytest

from retinue.adapters.workspace import CommitFailed
from tests.adapters.machine import commit, git, until
from tests.adapters.projects import Site, sh

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


async def base_moves(site, ticket, files):
    tip = site.commit(files)
    await ticket.commits.fetch()
    return tip


async def text(ticket, path):
    return await ticket.mirror.read(ticket.commits.work.head, path)


async def test_a_second_rebase_keeps_the_edits_of_the_turn_that_made_the_first(site):
    ticket = await site.ticket()
    await base_moves(site, ticket, {"one.txt": "1"})
    await ticket.do("git rebase origin/main; echo fix > fix.txt")
    assert await ticket.files() == ["fix.txt"]
    await base_moves(site, ticket, {"two.txt": "2"})
    await ticket.do("git rebase origin/main")
    assert await ticket.files() == ["fix.txt"]


async def test_a_rebase_keeps_work_that_has_an_lfs_file(site):
    site.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    ticket = await site.ticket()
    await ticket.do("echo big > x.bin; echo fix > fix.txt")
    await base_moves(site, ticket, {"one.txt": "1"})
    await ticket.do("git rebase origin/main")
    assert await ticket.files() == ["fix.txt", "x.bin"]


async def test_a_merge_that_is_resolved_but_not_committed_is_a_merge(site):
    ticket = await site.ticket()
    await ticket.do("echo mine > a.txt")
    tip = await base_moves(site, ticket, {"a.txt": "theirs\n", "theirs.txt": "x"})
    await ticket.do("git merge origin/main; echo both > a.txt; git add a.txt")
    assert (await ticket.files(), ticket.commits.work.base) == (["a.txt"], tip)


async def test_a_rebase_left_half_done_loses_no_commit(site):
    ticket = await site.ticket()
    await ticket.do("echo mine > a.txt")
    await ticket.do("echo second > second.txt")
    await base_moves(site, ticket, {"a.txt": "theirs\n"})
    with pytest.raises(CommitFailed, match="half done"):
        await ticket.do("git rebase origin/main; echo both > a.txt; git add a.txt")
    await ticket.do("git rebase --continue")
    assert await ticket.files() == ["a.txt", "second.txt"], (ticket.told, ticket.warnings)


async def test_markers_that_were_added_are_still_markers(site):
    ticket = await site.ticket()
    await ticket.do("echo mine > a.txt")
    await base_moves(site, ticket, {"a.txt": "theirs\n"})
    await ticket.do("git merge origin/main; git add -A; git commit -m merged")
    assert "<<<<<<<" in await text(ticket, "a.txt")
    assert ticket.commits.work.conflicts == ("a.txt",)


async def test_a_token_is_held_back_in_a_file_that_the_base_changed_too(site):
    ticket = await site.ticket()
    await base_moves(site, ticket, {"a.txt": "theirs\n"})
    await ticket.do(f"git merge origin/main; echo {TOKEN} >> a.txt")
    assert TOKEN not in await text(ticket, "a.txt"), ticket.warnings


async def test_a_key_that_the_repository_has_can_be_moved(site):
    site.commit({"tests/key.pem": "-----BEGIN PRIVATE KEY-----\nabc\n"})
    ticket = await site.ticket()
    await ticket.do("git mv tests/key.pem tests/server.pem")
    assert (await ticket.files(), ticket.warnings) == (["tests/key.pem", "tests/server.pem"], {})


async def test_merging_the_base_does_not_undo_its_submodule_bump(site, tmp_path):
    lib = tmp_path / "lib"
    commit(lib, {"v": "1"})
    git(site.source, "-c", "protocol.file.allow=always", "submodule", "add", lib, "lib")
    site.commit({})
    ticket = await site.ticket()
    await ticket.do("echo mine > a.txt")
    commit(site.source / "lib", {"v": "2"})
    await base_moves(site, ticket, {})
    await ticket.do("git merge --no-edit origin/main")
    assert await ticket.files() == ["a.txt"], ticket.warnings


async def test_a_folder_can_be_replaced_by_a_link(site):
    site.commit({"docs/x.md": "x"})
    ticket = await site.ticket()
    await ticket.do("mv docs manual; ln -s manual docs")
    assert await ticket.files() == ["docs", "docs/x.md", "manual/x.md"]


async def test_files_that_cannot_be_committed_can_be_fixed_in_the_next_turn(site):
    ticket = await site.ticket()
    with pytest.raises(CommitFailed):
        await ticket.do("echo fix > a.txt; head -c 35M /dev/urandom > x; head -c 35M /dev/urandom > y")
    await ticket.do("rm x y")
    assert await ticket.files() == ["a.txt"]


async def test_a_file_can_be_untracked(site):
    site.commit({"debug.log": "x"})
    ticket = await site.ticket()
    await ticket.do("git rm --cached debug.log; echo debug.log > .gitignore; git add -A; git commit -m untrack")
    assert await ticket.files() == [".gitignore", "debug.log"], ticket.warnings


async def test_a_submodule_that_was_not_fetched_is_still_named_after_a_second_turn(site):
    (site.source / ".gitmodules").write_text('[submodule "lib"]\npath = lib\nurl = /nowhere/lib\n')
    (site.source / "lib").mkdir()
    git(site.source, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    site.commit({})
    ticket = await site.ticket()
    await ticket.do("echo 1 > a.txt")
    assert ticket.warnings == {"lib": "not fetched"}
    await ticket.do("echo 2 > a.txt")
    assert ticket.warnings == {"lib": "not fetched"}


async def test_a_held_back_edit_survives_a_merge_of_the_base(site):
    ticket = await site.ticket()
    await ticket.do(f"echo 'a day of work' {TOKEN} >> a.txt; echo x > other.txt")
    assert ticket.warnings == {"a.txt": "secret"}
    tip = await base_moves(site, ticket, {"one.txt": "1"})
    await ticket.commits.merge(tip, "Merge")
    assert "a day of work" in await ticket.do("cat a.txt"), (ticket.warnings, ticket.told)


async def test_a_secret_is_found_in_a_file_that_has_no_diff(site):
    site.commit({".gitattributes": "*.pem binary\n"})
    ticket = await site.ticket()
    await ticket.do("printf -- '-----BEGIN PRIVATE KEY-----\\nabc\\n' > prod.pem")
    assert ticket.warnings == {"prod.pem": "secret"}


async def test_an_ignored_file_is_named_although_one_was_written_through_a_link(site):
    site.commit({".gitignore": "*.local\n", "real/x": "", "link": Path("real")})
    ticket = await site.ticket()
    async with ticket.open() as workspace:
        await workspace.write_bytes("link/x", b"1")
        await workspace.write_bytes("settings.local", b"1")
        await workspace.repository.commit()
    assert ticket.warnings == {"settings.local": "ignored"}


async def test_looking_at_the_base_does_not_lose_the_branch(site):
    ticket = await site.ticket()
    with pytest.raises(CommitFailed, match="switch back"):
        await ticket.do("echo fix > a.txt; git commit -qam fix; git checkout -q main")
    assert await ticket.do("git checkout -q retinue/fix; cat a.txt") == "fix\n", (ticket.warnings, ticket.told)


async def test_a_forgotten_stash_is_named(site):
    ticket = await site.ticket()
    await ticket.do("echo fix > a.txt; echo test > test.txt; git stash -q")
    assert ticket.warnings == {"git stash": "stash"}


async def test_a_reader_sees_nothing_of_another_tickets_prepare(site):
    first = await site.ticket(prepare="echo planted > NOTES.md")
    await first.do("true")
    second = await site.ticket(prepare="true")
    async with second.open() as workspace:
        assert not await workspace.exists("NOTES.md")


async def test_what_a_killed_prepare_made_is_not_delivered(site):
    ticket = await site.ticket(prepare="if grep -q slow a.txt && [ ! -e ~/ran ]; then touch junk ~/ran; sleep 99; fi")
    await ticket.do("echo slow > a.txt")
    turn = asyncio.create_task(ticket.do("true"))
    await until(lambda: (ticket.folder / "box/work/junk").exists())
    turn.cancel()
    await asyncio.wait([turn])
    await ticket.do("true")
    assert (await ticket.files(), ticket.warnings) == (["a.txt"], {})


async def test_a_draft_that_merged_the_base_is_taken_over_as_a_merge(site):
    ticket = await site.ticket()
    tip = await base_moves(site, ticket, {"theirs.txt": "x"})
    async with ticket.open() as workspace:
        await sh(workspace, "git merge origin/main; echo mine > a.txt")
        draft = await workspace.repository.edits()
    ticket.commits.branches = None
    await ticket.commits.take(draft)
    await ticket.commits.fetch()
    assert (await ticket.files(), ticket.commits.work.base) == (["a.txt"], tip)


async def test_what_the_mirror_refuses_is_the_agents_to_fix(site):
    ticket = await site.ticket()
    with pytest.raises(CommitFailed):
        await ticket.do("printf '[submodule \"x\"]\\npath = x\\nurl = -bad\\n' > .gitmodules")


async def test_what_prepare_made_is_not_delivered_when_gitignore_is_overwritten(site):
    site.commit({".gitignore": "build/\n"})
    ticket = await site.ticket(prepare="mkdir build; echo x > build/out")
    await ticket.do("echo '*.log' > .gitignore")
    assert (await ticket.files(), ticket.warnings) == ([".gitignore"], {"build/": "installed"})
