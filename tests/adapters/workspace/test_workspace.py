"""A Ticket's files, and how they become commits."""

import asyncio
import os
import time

import pytest

from retinue.adapters.git import lfs, upkeep
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.programs import ensure_git_lfs
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.workspace import Checks, CommitFailed, verify
from retinue.domain.checks import CheckResult
from tests.adapters.machine import commit, descendants, git, living, until
from tests.adapters.projects import Site, sh

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


async def test_a_turn_that_calls_no_tool_starts_nothing(site):
    ticket = await site.ticket(prepare="false")
    async with ticket.open() as workspace:
        await workspace.repository.commit()

    assert not ticket.folder.exists()
    assert not site.snapshots


async def test_edits_are_committed_without_caches_or_what_prepare_made(site):
    ticket = await site.ticket(prepare="mkdir made; touch made/x 'odd [1].txt'")
    await ticket.do("echo uno > a.txt; rm b.txt; mkdir -p src/__pycache__; touch new.py src/__pycache__/x")

    assert (await ticket.files(), ticket.warnings) == (["a.txt", "b.txt", "new.py"], {})
    assert await ticket.do("git status --short --branch; git add -A; ls made") == "## retinue/fix\nx\n"
    assert await ticket.files() == ["a.txt", "b.txt", "new.py"]


async def test_what_the_agent_makes_is_delivered_wherever_it_lies(site):
    site.commit({".gitignore": "*.log\n"})
    ticket = await site.ticket(
        prepare="mkdir made; echo 1 | tee made/x made/y made/z; test -e uv.lock || echo 1 >uv.lock"
    )
    fixture = "tests/fixtures/node_modules"
    async with ticket.open() as workspace:
        await sh(
            workspace, f"test ! -e uv.lock; echo 1 | tee uv.lock made/new; mkdir -p {fixture}; touch {fixture}/x.js"
        )
        await sh(workspace, "echo 22 > made/x; touch forced.log; git add -f made/y forced.log")
        await workspace.write_bytes("lost.log", b"by name")
        await workspace.repository.commit()

    assert await ticket.files() == ["forced.log", "made/new", "made/x", "made/y", f"{fixture}/x.js", "uv.lock"]
    assert ticket.warnings == {
        **dict.fromkeys(("made/x", "made/y", "uv.lock"), "tool wrote"),
        "forced.log": "forced",
        "lost.log": "ignored",
    }


async def test_what_prepare_changes_in_tracked_files_is_no_change(site):
    ticket = await site.ticket(prepare="echo relocked > a.txt; rm b.txt")

    assert await ticket.do("cat a.txt b.txt") == "one\ntwo\n"
    assert not ticket.commits.work.changed


async def test_secrets_huge_files_and_installed_folders_are_held_back_until_released(site):
    site.commit({"fixture.py": f"old = '{TOKEN[:-1]}x'\n", ".env.test": "A=1\n"})
    ticket = await site.ticket()
    await ticket.do(
        f"echo KEY=1 | tee .env .env.example .env.test; touch id_rsa id_rsa.pub; echo {TOKEN} >> a.txt; "
        "echo '-----BEGIN RSA PRIVATE KEY-----' > deploy.txt; mv fixture.py moved.py; truncate -s 200M big; "
        "mkdir -p venv/lib node_modules/x; touch venv/pyvenv.cfg venv/lib/x node_modules/{.package-lock.json,x/y}; "
        "git init -q other; git -C other remote add origin /nowhere; touch other/file; git add .env id_rsa"
    )

    assert await ticket.files() == [".env.example", ".env.test", "fixture.py", "id_rsa.pub", "moved.py"]
    assert ticket.warnings == {
        **dict.fromkeys((".env", "id_rsa", "a.txt", "deploy.txt"), "secret"),
        **dict.fromkeys(("venv/", "node_modules/"), "installed"),
        "big": "too large",
        "other/": "clone",
    }

    ticket.released = ("deploy.txt",)
    async with ticket.open() as workspace:
        await workspace.repository.commit()
    assert "deploy.txt" in await ticket.files()
    assert "deploy.txt" not in ticket.warnings


async def test_files_keep_their_names_modes_and_line_endings(site):
    (site.source / "dos.txt").write_bytes(b"a\r\nb\r\n")
    site.commit({})
    (site.source / ".gitattributes").write_text("*.txt text\n")
    git(site.source, "add", ".gitattributes")
    git(site.source, "commit", "-m", "Ask for endings that dos.txt does not have")
    ticket = await site.ticket()

    await ticket.do(r"""touch dos.txt $'caf\xe9' $'new\nline' ':(glob)*' ./-rf; chmod +x a.txt; ln -s b.txt link""")

    assert await ticket.files() == ["-rf", ":(glob)*", "a.txt", os.fsdecode(b"caf\xe9"), "link", "new\nline"]


async def test_the_work_is_committed_whatever_the_agent_did_to_git(site):
    hook = ".git/hooks/reference-transaction"
    mischief = {
        "branch": "git checkout -q --orphan other && git commit -qm unrelated",
        "hook": f"mkdir -p .git/hooks && echo 'touch hooked; exit 1' > {hook} && chmod +x {hook}",
        "config": "echo nonsense > .git/config; echo nonsense > ~/.gitconfig",
        "lock": "rm ~/.gitconfig; touch .git/index.lock",
        "gone": "rm -rf .git",
        "ours": "echo nonsense > ../git/index",
        "ours-gone": "rm -rf ../git",
        "shadowed": "mkdir -p ~/.local/bin; echo 'exit 1' > ~/.local/bin/git; chmod +x ~/.local/bin/git",
        "nested/deeper/file": "rm ~/.local/bin/git; git init -q nested && git init -q nested/deeper",
    }
    ticket = await site.ticket()
    async with ticket.open() as workspace:
        for name, command in mischief.items():
            await sh(workspace, f"{command}; touch {name}")
            await workspace.repository.commit()
        head = await sh(workspace, "git rev-parse HEAD^{tree}; git branch --show-current")

    assert head == f"{await ticket.mirror.tree(ticket.commits.work.head)}\nretinue/fix\n"
    assert await ticket.files() == sorted(mischief)


async def test_edits_survive_a_crash_and_a_head_that_moved_meanwhile(site):
    ticket = await site.ticket()
    async with ticket.open() as workspace:
        await sh(workspace, "echo edited > a.txt")
    site.commit({"b.txt": None, "child.txt": "merged\n"})
    await ticket.commits.merge(await ticket.mirror.tip(), "Merge")

    assert await ticket.do("ls; cat a.txt; git status --short") == "a.txt\nchild.txt\nedited\n"
    assert await ticket.files() == ["a.txt", "b.txt", "child.txt"]


async def test_edits_stay_edits_until_they_are_stored(site):
    async def fail(_):
        raise ConnectionError

    ticket = await site.ticket()
    ticket.keep = fail
    with pytest.raises(ConnectionError):
        await ticket.do("touch new")
    del ticket.keep

    async with ticket.open() as workspace:
        await workspace.repository.commit()
    assert await ticket.files() == ["new"]


async def test_a_move_that_was_cut_off_is_finished_and_not_taken_for_edits(site):
    ticket = await site.ticket()
    await ticket.do("true")
    async with ticket.open() as workspace:
        await sh(workspace, "printf on > a.txt")
    state = ticket.folder / "checkout.json"
    state.write_text(state.read_text().replace('"movingTo": null', f'"movingTo": "{ticket.commits.work.head}"'))

    assert await ticket.do("cat *") == "one\ntwo\n"
    assert not ticket.commits.work.changed


async def test_edits_in_a_plain_folder_with_no_record_of_its_preparation_are_kept(site):
    ticket = await site.ticket()
    (work := ticket.folder / "box/work").mkdir(parents=True)
    for name, text in {"a.txt": "edited\n", "b.txt": "two\n"}.items():
        (work / name).write_text(text)
    (ticket.folder / "checkout.json").write_text(f'{{"at": "{ticket.commits.work.head}", "touched": true}}')

    assert await ticket.do("cat a.txt") == "edited\n"
    assert await ticket.files() == ["a.txt"]


async def test_the_checkout_reads_like_a_developers_clone(site):
    git(site.source, "tag", "-a", "v1.0", "-m", "One")
    git(site.source, "branch", "release")
    site.commit({"c.txt": "three\n"})
    ticket = await site.ticket()
    await ticket.do("true")
    assert not list(ticket.folder.glob("history/objects/pack/*")), "history is shared, not copied"
    await ticket.do("touch new")

    seen = await ticket.do(
        "git describe; git diff --name-only main...HEAD; git branch -r; git fetch -q; git clean -fdx"
    )

    assert seen.startswith("v1.0-2-g")
    assert seen.split()[1:] == ["new", "origin/HEAD", "->", "origin/main", "origin/main", "origin/release"]


async def test_a_base_that_the_agent_rebased_on_is_not_counted_as_its_change(site):
    ticket = await site.ticket()
    await ticket.do("echo mine > a.txt")
    tip = site.commit({"a.txt": "theirs\n", "tests/id_rsa": "a fixture"})
    await ticket.commits.fetch()

    await ticket.do("! git rebase origin/main; echo both > a.txt; git add a.txt; git rebase --continue")

    assert (await ticket.files(), ticket.commits.work.base, ticket.warnings) == (["a.txt"], tip, {})
    assert git(ticket.mirror.path, "rev-parse", f"{await ticket.commits.squash('Fix')}^@") == tip


async def test_a_checkout_of_a_shallow_source_holds_no_other_tickets_commits(site, tmp_path):
    site.commit({"c.txt": "three\n"})
    git(tmp_path, "clone", "--depth=1", site.source.as_uri(), "shallow")
    site.source = tmp_path / "shallow"
    other, ticket = await site.ticket(), await site.ticket()
    await other.do("echo private > secret.txt")

    seen = await ticket.do(f"touch new; git log --format=%H; ! git cat-file -e {other.commits.work.head}")

    assert seen == f"{ticket.commits.work.base}\n"
    assert await ticket.files() == ["new"]


async def test_too_large_a_change_is_refused_and_can_be_fixed(site):
    ticket = await site.ticket()
    async with ticket.open() as workspace:
        await sh(workspace, "for n in 1 2; do head -c 35000000 /dev/urandom > big$n; done; touch small")
        with pytest.raises(CommitFailed, match="more than 64 MiB"):
            await workspace.repository.commit()
        await sh(workspace, "rm big?")
        await workspace.repository.commit()
    assert await ticket.files() == ["small"]


def add_submodule(parent, url, path):
    git(parent, "-c", "protocol.file.allow=always", "submodule", "add", url, path)
    git(parent, "commit", "-m", f"Add {path}")


async def test_submodules_are_there_and_only_a_pointer_that_leads_somewhere_is_delivered(site, tmp_path):
    commit(tmp_path / "inner", {"inner.txt": "inner\n"})
    commit(library := tmp_path / "library", {"lib.txt": "first\n"})
    add_submodule(library, "../inner", "deep")
    older = git(library, "rev-parse", "HEAD")
    commit(library, {"lib.txt": "second\n"})
    add_submodule(site.source, "../library", "vendor/lib")
    ticket = await site.ticket()

    assert await ticket.do("cat vendor/lib/lib.txt vendor/lib/deep/*; echo x > vendor/lib/lib.txt") == "second\ninner\n"
    assert (await ticket.files(), ticket.warnings) == ([], {"vendor/lib": "submodule"})
    await ticket.do("cd vendor/lib; git -c user.name=a -c user.email=a@b commit -qam local")
    assert (await ticket.files(), ticket.warnings) == ([], {"vendor/lib": "submodule"})

    await ticket.do(f"git -C vendor/lib checkout -q {older}")
    assert (await ticket.files(), ticket.warnings) == (["vendor/lib"], {})
    assert (await ticket.check("cat vendor/lib/lib.txt")).results[0].output == "first\n"


async def test_a_new_submodule_is_a_pointer_and_the_host_fetches_no_address_of_the_agents(site, tmp_path):
    private = commit(tmp_path / "private", {"secret.txt": "hunter2"})
    ticket = await site.ticket()

    await ticket.do("git -c protocol.file.allow=always submodule add -q -b main /history/source self")
    assert (await ticket.files(), ticket.warnings) == ([".gitmodules", "self"], {})
    assert git(ticket.mirror.path, "ls-tree", ticket.commits.work.head, "self").startswith("160000")
    assert (await ticket.check("cat self/a.txt")).results[0].output == "one\n"

    site.source = tmp_path / "forged"
    git(tmp_path, "clone", tmp_path / "source", site.source)
    git(site.source, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "private", "stolen")
    git(site.source, "commit", "-m", private)
    await ticket.mirror.receive(ticket.commits.work.base, *bundled(site.source, ticket.commits.work.base))
    ticket.commits.work = ticket.commits.work.but(head=git(site.source, "rev-parse", "HEAD"))
    assert (await ticket.check("ls stolen")).results[0].output == ""


def bundled(folder, base):
    git(folder, "bundle", "create", ".git/bundle", "HEAD", f"^{base}")
    return git(folder, "rev-parse", "HEAD"), (folder / ".git/bundle").read_bytes()


async def test_lfs_files_have_their_content_and_new_ones_are_delivered_as_pointers(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str((await ensure_git_lfs(print)).parent), prepend=":")
    git(site.source, "lfs", "install", "--local")
    site.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old content\n"})
    ticket = await site.ticket()

    assert await ticket.do("cat old.bin; git status --short; echo new content > new.bin") == "old content\n"
    assert await ticket.files() == ["new.bin"]

    # Another machine, with only the bundle.
    work, bundle = ticket.commits.work, await ticket.commits.bundle()
    remove_tree(site.home)
    await ticket.mirror.ensure_commit(work.base, work.head, bundle)
    assert (await ticket.check("cat *.bin")).results[0].output == "new content\nold content\n"
    await lfs.push(ticket.mirror, work.head, work.base)
    await ticket.mirror.publish(await ticket.commits.squash("Add"), "retinue/fix")

    assert git(site.source, "show", "retinue/fix:new.bin").startswith("version https://git-lfs")
    assert git(site.source, "rev-list", "--count", "main..retinue/fix") == "1"
    git(site.source, "checkout", "retinue/fix")
    assert (site.source / "new.bin").read_text() == "new content\n"

    async def kept_after(days):
        await upkeep.tend(ticket.mirror.path, time.time() + days * 86_400, thorough=False)
        return sorted(file.read_text()[:3] for file in site.home.glob("mirrors/*/lfs/objects/*/*/*"))

    # Use renews a file. A Ticket's own go first, and the source's, which are in both parts, a month later.
    for file in site.home.glob("mirrors/*/lfs/objects/*/*/*"):
        os.utime(file, (0, 0))
    await lfs.supply(ticket.mirror, work.head, work.base, tmp_path / "elsewhere")
    assert [await kept_after(days) for days in (-1, 1, 31)] == [["new", "old", "old"], ["old", "old"], []]
    assert await (await site.ticket()).do("cat *.bin") == "new content\nold content\n"


async def test_checks_run_on_the_commit_alone_and_go_on_after_a_failure(site):
    ticket = await site.ticket(prepare="touch prepared")
    (left := ticket.folder.with_suffix(".check") / "box/work").mkdir(parents=True)
    (left / "left-by-a-crash").touch()
    commands = ["ls; echo warned >&2; echo end", "pytest --version", "seq 100000; exit 2", "echo last"]

    listing, tool, failure, last = (await ticket.check(*commands)).results

    assert listing == CheckResult(command=commands[0], exit_code=0, output="a.txt\nb.txt\nprepared\nwarned\nend\n")
    assert (tool.passed, last.output) == (True, "last\n")
    assert (failure.exit_code, failure.output[:2], failure.output[-7:]) == (2, "1\n", "100000\n")
    assert len(failure.output) < 8100
    assert not left.exists()


async def test_a_check_that_runs_too_long_exits_124(tmp_path):
    [result] = (await verify(Policy(tmp_path / "check"), None, Checks(["echo begun; sleep 600"], 1, {}))).results

    assert (result.exit_code, result.output) == (124, "begun\n\nStopped at the time limit of 1 s.")


async def test_cancelling_a_check_ends_its_processes_and_removes_its_folder(tmp_path):
    before, folder = descendants(), tmp_path / "check"
    checking = asyncio.create_task(verify(Policy(folder), None, Checks(["touch begun; sleep 600"], 600, {})))
    await until((folder / "box/work/begun").exists)
    processes = descendants() - before

    checking.cancel()
    with pytest.raises(asyncio.CancelledError):
        await checking

    assert not living(processes)
    assert not folder.exists()


@pytest.mark.parametrize(
    "start",
    [
        "python3 -m http.server 8123",
        "(sleep 0.5; python3 -m http.server 8123) &",
        "setsid python3 -m http.server 8123 & until curl -so /dev/null localhost:8123; do sleep 0.1; done",
    ],
)
async def test_a_service_is_up_before_the_check_however_it_is_started(site, start):
    ticket = await site.ticket(start=start)
    assert (await ticket.check("curl -s localhost:8123/a.txt")).results[0].output == "one\n"


async def test_a_service_that_fails_is_told_to_the_agent_who_can_work_all_the_same(site):
    ticket = await site.ticket(start="echo no such database; exit 4")

    assert await ticket.do("cat a.txt") == "one\n"
    assert "no such database" in ticket.told[0]
    assert (await ticket.check("true")).setup.result.exit_code == 4
