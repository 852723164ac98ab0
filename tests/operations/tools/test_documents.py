import asyncio
import subprocess

import pytest
import yaml

from retinue.adapters.config import Home, read_settings
from retinue.adapters.documents.branch import Branch
from retinue.adapters.git.command import IDENTITY, NO_USER_CONFIG
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.scope import Caller
from retinue.operations.runtime import Runtime
from retinue.operations.tools.documents import DOCUMENT_ACTS, check_provider
from tests.domain.organisation import acme
from tests.standins.feishu_documents import FeishuDocumentsStandIn

ORG = acme()
ACTS = {act.name.removeprefix("team_doc_"): act for act in DOCUMENT_ACTS}


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True, text=True).stdout


class Library:
    def __init__(self, root):
        self.root, self.runtime = root, Runtime(Home(root / "home"))
        self.bare, self.checkout = root / "wiki.git", root / "checkout"
        git(root, "init", "--bare", "-b", "main", self.bare)
        git(root, "clone", self.bare, self.checkout)
        self.configure(wiki=self.wiki(self.bare))

    def wiki(self, path, **more):
        return {"provider": "git-wiki", "repoPath": str(path), **more}

    def configure(self, **documents):
        self.runtime.home.settings_file.write_text(yaml.safe_dump({"documents": documents}, sort_keys=False))

    def push(self, files):
        if git(self.bare, "branch"):
            git(self.checkout, "pull", "origin", "main")
        for path, text in files.items():
            (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
            (self.checkout / path).write_text(text)
        git(self.checkout, "add", ".")
        git(self.checkout, "commit", "-m", "Edit")
        git(self.checkout, "push", "origin", "HEAD:main")

    async def do(self, act, by="ceo", **arguments):
        caller = by if isinstance(by, Caller) else Caller(ORG, by, by, agent=True)
        return await ACTS[act].parse(arguments).run(self.runtime, caller)

    async def ids(self, act="list", **arguments):
        return [each.id for each in (await self.do(act, **arguments)).documents]

    async def refusal(self, act, **arguments):
        with pytest.raises(Refused) as refused:
            await self.do(act, **arguments)
        return f"{refused.value.code}: {refused.value}"


@pytest.fixture
async def library(tmp_path, monkeypatch):
    for name, value in (IDENTITY | NO_USER_CONFIG).items():
        monkeypatch.setenv(name, value)
    library = Library(tmp_path)
    yield library
    await library.runtime.close()


@pytest.fixture
def feishu(library):
    with FeishuDocumentsStandIn() as feishu:
        app = {"appId": feishu.app_id, "appSecretEnv": "TEST_APP_SECRET", "baseUrl": feishu.url}
        library.runtime.home.set_secret("TEST_APP_SECRET", feishu.app_secret)
        library.configure(
            docs={"provider": "feishu-docs", "folderToken": "all", "folderMap": {"front": "web"}, **app},
            table={"provider": "feishu-bitable", "appToken": "base", "tableId": "tbl1", **app},
        )
        yield feishu


async def test_a_chinese_page_is_created_found_retitled_and_audited(library):
    made = await library.do("create", provider="wiki", title="发布 流程：V2", body="先跑 Tests。", teamId="front")
    assert made.id == "front/发布-流程-v2.md"
    assert "teamId: front" in git(library.bare, "show", f"main:docs/{made.id}")
    assert await library.ids("search", query="跑 tests") == [made.id]
    assert await library.ids("search", query="teamId") == []
    await library.do("update", docId=made.id, title="上线")
    assert await library.ids() == ["front/上线.md"]
    read = await library.do("read", docId="front/上线.md")
    assert (read.title, read.body, read.team_id) == ("上线", "先跑 Tests。", "front")
    rows = await library.runtime.read(lambda tx: tx.audit.latest(9, lambda _: True))
    assert [(row.op, row.by) for row in rows] == [("doc_update", "ceo"), ("doc_create", "ceo")]


async def test_a_name_that_is_taken_or_leaves_the_wiki_is_refused(library):
    library.push({"docs/Plan.md": "a", "docs/other.md": "b", "secret.md": "c", "docs/a/b/deep.md": "d"})
    assert "DOCUMENT_EXISTS" in await library.refusal("create", provider="wiki", title="plan!")
    assert "DOCUMENT_EXISTS" in await library.refusal("update", docId="other.md", title="Plan")
    assert "TITLE_INVALID" in await library.refusal("create", provider="wiki", title="../..")
    assert "DOCUMENT_ID_INVALID" in await library.refusal("read", docId="../secret.md")
    assert await library.ids() == ["Plan.md", "other.md"]


async def test_a_tagged_page_is_seen_from_its_node_and_above_and_is_absent_to_others(library):
    library.push({"docs/all.md": "x"})
    missing = await library.refusal("read", docId="front.md", by="be-1")
    library.push({"docs/front.md": "---\nteamId: front\n---\nx", "docs/slip.md": "---\nteamId: [front\n---\nx"})
    for by, seen in {"fe-1": 2, "cto": 2, "be-1": 1, "guest": 0, "nobody": 0}.items():
        assert await library.ids("search", query="x", by=by) == ["all.md", "front.md"][:seen]
    assert len(await library.ids(by=Caller(ORG, "local:operator", None, owner=True))) == 3
    assert await library.refusal("read", docId="front.md", by="be-1") == missing
    assert await library.refusal("update", docId="front.md", body="y", by="be-1") == missing
    assert "OUT_OF_SCOPE" in await library.refusal("create", provider="wiki", title="a", teamId="front", by="be-1")
    assert "OUT_OF_SCOPE" in await library.refusal("create", provider="wiki", title="a", by="guest")


async def test_a_body_cannot_change_who_sees_a_page(library):
    library.push({"docs/all.md": "x", "docs/front.md": "---\nteamId: front\nowner: web\n---\nx"})
    for id, team in (("all.md", None), ("front.md", "front")):
        await library.do("update", docId=id, body="---\nteamId: back\n---\ny")
        read = await library.do("read", docId=id)
        assert (read.team_id, read.body) == (team, "---\nteamId: back\n---\ny")
    assert "owner: web" in git(library.bare, "show", "main:docs/front.md")


async def test_an_agent_writes_nothing_from_a_direct_chat(library):
    private = Caller(ORG, "ceo", "ceo", agent=True, private_to="telegram:1")
    assert "PRIVATE_CONVERSATION" in await library.refusal("create", provider="wiki", title="a", by=private)
    assert "PRIVATE_CONVERSATION" in await library.refusal("update", docId="a.md", body="b", by=private)


async def test_of_two_racing_edits_one_wins_and_the_other_learns_the_current_version(library):
    made = await library.do("create", provider="wiki", title="Plan")
    await library.do("create", provider="wiki", title="Unrelated")
    edits = (library.do("update", docId=made.id, body=body, expectedVersion=made.version) for body in "ab")
    won, lost = sorted(await asyncio.gather(*edits, return_exceptions=True), key=lambda each: isinstance(each, Refused))
    assert lost.code == "STALE_DOCUMENT"
    assert won.version in str(lost)


async def test_a_push_that_someone_else_beats_keeps_both_commits(library, monkeypatch):
    library.push({"docs/a.md": "a"})
    push = Branch.push

    async def beaten(branch, commit):
        monkeypatch.setattr(Branch, "push", push)
        library.push({"docs/b.md": "b"})
        await push(branch, commit)

    monkeypatch.setattr(Branch, "push", beaten)
    await library.do("create", provider="wiki", title="c")
    assert await library.ids() == ["a.md", "b.md", "c.md"]


async def test_a_checkout_keeps_its_files_and_index_and_runs_no_hook(library):
    library.push({"docs/a.md": "a"})
    (library.checkout / "docs/a.md").write_text("unfinished")
    hook = library.checkout / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    git(library.checkout, "branch", "-M", "main")
    index = (library.checkout / ".git/index").read_bytes()
    library.configure(wiki=library.wiki(library.checkout))
    await library.do("update", docId="a.md", body="b")
    assert git(library.bare, "show", "main:docs/a.md") == "b"
    git(library.checkout, "remote", "remove", "origin")
    assert "another branch" in await library.refusal("update", docId="a.md", body="c")
    library.configure(wiki=library.wiki(library.checkout, branch="wiki", docsDir="."))
    await library.do("create", provider="wiki", title="b")
    assert git(library.checkout, "ls-tree", "--name-only", "wiki") == "b.md\n"
    assert (library.checkout / "docs/a.md").read_text() == "unfinished"
    assert (library.checkout / ".git/index").read_bytes() == index


async def test_providers_merge_past_a_failure_and_an_id_in_two_cannot_be_updated(library):
    library.push({"docs/a.md": "first", "docs/b.md": "b", "more/a.md": "second"})
    one, two = library.wiki(library.bare), library.wiki(library.bare, docsDir="more")
    library.configure(one=one, two=two, gone=library.wiki(library.root / "gone"))
    listed = await library.do("list", limit=2)
    assert [each.provider for each in listed.documents] == ["one", "two"]
    assert "Skipped gone" in str(listed)
    assert "1 more" in str(listed)
    read = await library.do("read", docId="a.md")
    assert read.body == "first"
    assert "also in two" in read.warning
    assert "AMBIGUOUS_DOCUMENT" in await library.refusal("update", docId="a.md", body="x")
    await library.do("update", docId="a.md", provider="two", body="x")
    assert "2 documents" in await check_provider(library.runtime, "one")
    with pytest.raises(RetinueError, match="does not exist"):
        await check_provider(library.runtime, "gone")


async def test_a_page_too_long_to_read_whole_cannot_lose_its_end(library):
    library.push({"docs/a.md": "x" * 60_000})
    assert len((await library.do("read", docId="a.md")).body) == 50_000
    assert "DOCUMENT_TOO_LARGE" in await library.refusal("update", docId="a.md", body="x")
    await library.do("update", docId="a.md", title="b")
    assert git(library.bare, "show", "main:docs/b.md").count("x") == 60_000


@pytest.mark.parametrize(
    ("entry", "fix"),
    [({}, "choose one of"), ({"provider": "git-wiki"}, "repoPath"), ({"provider": "feishu-bitable"}, "appId")],
)
async def test_a_faulty_entry_says_what_to_mend(library, entry, fix):
    library.configure(wiki=entry)
    assert fix in await library.refusal("list")


def test_a_providers_secret_can_only_be_named():
    with pytest.raises(RetinueError, match="appSecretEnv"):
        read_settings("documents: {feishu-docs: {appSecret: hunter22}}")


async def test_a_feishu_document_belongs_to_the_team_of_its_folder(library, feishu):
    shared, outside = [feishu.add(f"Shared {n}", "all") for n in range(3)], feishu.add("Elsewhere", "other")
    made = await library.do("create", provider="docs", title="前端", body="one\n\n| a |", teamId="front")
    assert (await library.do("read", docId=made.id, by="fe-1")).body == "one\n\n| a |"
    assert await library.ids(by="be-1") == shared
    assert "DOCUMENT_NOT_FOUND" in await library.refusal("read", docId=made.id, by="be-1")
    assert "DOCUMENT_NOT_FOUND" in await library.refusal("read", docId=outside)
    assert "folderMap.back" in await library.refusal("create", provider="docs", title="a", teamId="back")
    assert await check_provider(library.runtime, "docs") == "4 documents in 2 folders"


async def test_replacing_a_feishu_body_checks_the_revision_and_never_loses_text(library, feishu):
    made = await library.do("create", provider="docs", title="Plan", body="one\n\ntwo")
    feishu.faults["descendant"] = 400, {"code": 99991400}
    new = await library.do("update", docId=made.id, body="three", expectedVersion=made.version)
    assert f"is {new.version}" in await library.refusal("update", docId=made.id, body="x", expectedVersion=made.version)
    assert "retitled" in await library.refusal("update", docId=made.id, title="Other")
    feishu.faults["batch_delete"] = 500, {}
    assert "OUTCOME_UNKNOWN" in await library.refusal("update", docId=made.id, body="four")
    assert (await library.do("read", docId=made.id)).body == "four\n\nthree"


async def test_a_bitable_row_is_a_document_found_by_its_title(library, feishu):
    ids = [(await library.do("create", provider="table", title=title)).id for title in ("周报 1", "周报 2", "计划")]
    await library.do("update", docId=ids[2], body="正文")
    assert await library.ids() == ids
    assert await library.ids("search", query="周报") == ids[:2]
    assert (await library.do("read", docId=ids[2])).body == "正文"
    assert "DOCUMENT_NOT_FOUND" in await library.refusal("read", docId="rec9")
    assert "no version" in await library.refusal("update", docId=ids[0], body="x", expectedVersion="1")
    assert "Leave out teamId" in await library.refusal("create", provider="table", title="a", teamId="front")


async def test_the_check_fails_on_a_missing_column_or_a_wrong_secret(library, feishu):
    assert await check_provider(library.runtime, "table") == "0 documents in the table"
    feishu.columns = {"标题"}
    with pytest.raises(RetinueError, match="1254045"):
        await check_provider(library.runtime, "table")
    feishu.app_secret = "another"
    with pytest.raises(RetinueError, match="TEST_APP_SECRET"):
        await check_provider(library.runtime, "docs")
