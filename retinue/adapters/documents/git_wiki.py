"""Markdown files in a git repository. An id is a path under `docsDir`, and a version is a commit."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from retinue.adapters.config import Home
from retinue.adapters.documents.base import Document, absent, check_options, stale
from retinue.adapters.documents.branch import Branch
from retinue.adapters.documents.pages import Page, excerpt, slug
from retinue.adapters.git import PushRejected
from retinue.domain.errors import Refused

_PART = r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*"
_ID = re.compile(rf"({_PART}/)?{_PART}\.md")
_FORMS = {
    "repoPath": (r"[^\s-].*", "the repository's path or address"),
    "docsDir": (rf"\.|{_PART}(/{_PART})*/?", "a folder inside the repository, such as docs"),
    "branch": (r"(?!.*\.\.)\w[\w./-]*", "the name of a branch, such as main"),
}
_PUSHES = 4

_Edit = Callable[[str | None], Awaitable[tuple[str, Page]]]
"""Takes the branch's tip, and returns the id and the page to write."""


class GitWiki:
    def __init__(self, name: str, options: Mapping[str, Any], home: Home) -> None:
        check_options(name, options, _FORMS, "repoPath")
        self._options, self._home = options, home
        folder = options.get("docsDir", "docs").rstrip("/")
        self._folder = "" if folder == "." else f"{folder}/"
        self._opened: Branch | None = None

    async def list(self) -> Sequence[Document]:
        return await self.search("")

    async def search(self, query: str) -> Sequence[Document]:
        tip, wanted = await (await self._branch()).tip(), query.casefold()
        return [
            _document(id, page, tip).but(excerpt=excerpt(page.body, query) if query else None)
            for id, page in (await self._pages(tip)).items()
            if wanted in page.title(id).casefold() or wanted in page.body.casefold()
        ]

    async def get(self, id: str) -> Document | None:
        if id.startswith("/") or ".." in re.split(r"[/\\]", id):
            raise Refused("DOCUMENT_ID_INVALID", "An id cannot leave the wiki's folder. Use one that a list gave you.")
        if not _ID.fullmatch(id):
            return None
        tip = await (await self._branch()).tip()
        page = (await self._pages(tip, id)).get(id)
        return _document(id, page, tip).but(body=page.body) if page else None

    async def create(self, title: str, body: str, team_id: str | None, by: str) -> Document:
        # A folder for each team, so that a clash of titles betrays no other team's page.
        id = f"{slug(team_id)}/{slug(title)}.md" if team_id else f"{slug(title)}.md"

        async def edit(tip: str | None) -> tuple[str, Page]:
            await self._require_free(tip, id)
            return id, Page({"title": title} | ({"teamId": team_id} if team_id else {}), body)

        return await self._write(edit, None, by)

    async def update(
        self, seen: Document, title: str | None, body: str | None, expected_version: str | None, by: str
    ) -> Document:
        async def edit(tip: str | None) -> tuple[str, Page]:
            page = (await self._pages(tip, seen.id)).get(seen.id)
            if tip is None or page is None or page.team_id != seen.team_id:
                raise absent(seen.id)
            if expected_version and not await self._unchanged(seen.id, expected_version, tip):
                raise stale(_document(seen.id, page, tip))
            id, front = seen.id, page.front
            if title is not None and title != page.title(id):
                id, front = str(PurePosixPath(id).with_name(f"{slug(title)}.md")), front | {"title": title}
            if id != seen.id:
                await self._require_free(tip, id, but=seen.id)
            return id, Page(front, page.body if body is None else body)

        return await self._write(edit, seen.id, by)

    async def check(self) -> str:
        branch = await self._branch()
        if (tip := await branch.tip()) is None:
            return f"{branch} does not exist yet; the first document creates it"
        return f"{len(await self._pages(tip))} documents on {branch}"

    def close(self) -> None:
        pass

    async def _branch(self) -> Branch:
        source, name, home = self._options["repoPath"], self._options.get("branch", "main"), self._home.path
        self._opened = self._opened or await Branch.open(home / "documents", source, home, name)
        return self._opened

    async def _pages(self, tip: str | None, only: str | None = None) -> dict[str, Page]:
        branch = await self._branch()
        entries = await branch.entries(tip, self._folder + (only or ""))
        ids = {path.removeprefix(self._folder): blob for path, blob in entries.items()}
        texts = await branch.texts({id: blob for id, blob in ids.items() if blob and _ID.fullmatch(id)})
        return await asyncio.to_thread(lambda: {id: Page.read(text) for id, text in texts.items()})

    async def _unchanged(self, id: str, version: str, tip: str) -> bool:
        """Whether this page is the same at `version` and `tip`. A commit to another page makes nobody's edit stale."""
        branch = await self._branch()
        return bool(re.fullmatch(r"[0-9a-f]{7,64}", version)) and await branch.same(self._folder + id, version, tip)

    async def _require_free(self, tip: str | None, id: str, but: str = "") -> None:
        # Without regard to case, or the repository could not be checked out on every system.
        path = f"{self._folder}{id}/".casefold()
        for other in (await (await self._branch()).entries(tip, "")).keys() - {self._folder + but}:
            taken = f"{other}/".casefold()
            if taken.startswith(path) or path.startswith(taken):
                raise Refused("DOCUMENT_EXISTS", f"The name {id} is taken. Update that page, or choose another title.")

    async def _write(self, edit: _Edit, was: str | None, by: str) -> Document:
        branch = await self._branch()
        async with branch.write_lock():
            tip = await branch.tip()
            for _ in range(_PUSHES):
                id, page = await edit(tip)
                message = f"{'Update' if was else 'Add'} {id}\n\nWritten-by: {by}\n"
                commit = await branch.commit(tip, self._folder + id, str(page), was and self._folder + was, message)
                try:
                    await branch.push(commit)
                except PushRejected:
                    tried, tip = tip, await branch.tip()
                    if tip == tried:
                        raise
                    if tip != commit:
                        continue
                return _document(id, page, commit)
        raise PushRejected(f"Others keep pushing to {branch}, so nothing was written. Try again.")


def _document(id: str, page: Page, commit: str | None) -> Document:
    return Document(id=id, title=page.title(id), team_id=page.team_id, version=commit and commit[:12])
