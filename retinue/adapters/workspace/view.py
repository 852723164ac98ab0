"""A view: one Ticket's or one check's private, writable picture of a snapshot, in a running sandbox.

Where the kernel allows it, that is an overlay, and its folder holds only what was written. Elsewhere it is a copy.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from posixpath import basename
from typing import Any, Self

from retinue.adapters.git.trees import remove_tree
from retinue.adapters.sandbox.client import Sandbox, stop_sandbox
from retinue.adapters.sandbox.overlays import overlays_work
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.workspace import snapshot_builder
from retinue.adapters.workspace.checkout import Checkout
from retinue.adapters.workspace.commands import SetupFailed, is_current, prepare, read_preparation, write_record
from retinue.adapters.workspace.commits import CommitFailed, Committing, Edits
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.snapshots import Snapshot
from retinue.domain.detection import LOCK_FILES
from retinue.domain.preparation import Preparation
from retinue.domain.values import Value, printable
from retinue.domain.warnings import RELEASABLE, WorkWarning

Keep = Callable[[Edits], Awaitable[Project]]
"""Stores a view's edits, and gives the project as it then stands."""

MAX_WRITTEN = 1000


class State(Value):
    """What the host knows of a view's folder, kept where the sandbox cannot reach it."""

    snapshot: str | None = None
    """The snapshot under the overlay. None if its files were copied."""
    snapshot_commit: str | None = None
    at: str | None = None
    """The commit that the files were last the same as."""
    moving_to: str | None = None
    """The commit that the files are being moved to.

    It is recorded so that a crash midway is not taken for the agent's edits.
    """
    touched: bool = False
    """Whether the agent may have changed files since the last commit."""
    written: tuple[str, ...] = ()
    """The files that the agent has written by name."""
    held: tuple[str, ...] = ()
    """What the last commit left out."""
    missing: tuple[str, ...] = ()
    """Submodules and LFS files that could not be fetched."""
    released: tuple[str, ...] = ()
    """The held-back files that the last commit was told to take."""

    def is_ahead_of(self, project: Project) -> bool:
        """Whether a commit might now hold more than the last one."""
        return bool(self.at) and (self.touched or self.released != project.released)

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / "checkout.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return cls()


def commits_in_use(workspaces: Path) -> set[str]:
    """The commits that the views in a folder are at. Without its commit, a view's held-back files would be lost."""
    return {at for record in workspaces.glob("*/checkout.json") if (at := State.of(record.parent).at)}


@dataclass
class View:
    project: Project
    policy: Policy
    sandbox: Sandbox
    preparation: Preparation
    state: State
    snapshot: Snapshot | None
    _held: ExitStack
    _began: str = field(default_factory=lambda: f"{int(time.time())} +0000")

    @classmethod
    async def create(cls, project: Project, policy: Policy, snapshot: Snapshot, held: ExitStack) -> Self:
        """A new view of the project's head, in place of whatever the folder held. It closes `held` with itself."""
        folder = policy.folder
        await stop_sandbox(folder)
        (folder / "checkout.json").unlink(missing_ok=True)
        for part in ("box", "overlay", "history"):
            await asyncio.to_thread(remove_tree, folder / part)
        if not (overlaid := await overlays_work(folder.parent)):
            await snapshot_builder.copy_tree(snapshot.files, policy.box)
        state = State(
            snapshot=snapshot.folder.name if overlaid else None,
            snapshot_commit=snapshot.commit,
            released=project.released,
        )
        preparation = snapshot.preparation
        if preparation.commit and project.install and project.install.stands_for:
            preparation = replace(preparation, commit=project.install.stands_for)
        view = await cls._start(project, policy, preparation, state, snapshot, held)
        try:
            if not overlaid:
                await view.checkout.script("refresh")
            view._remember(preparation)
            await view._move()
        except BaseException:
            await view.close()
            raise
        return view

    @classmethod
    async def reopen(cls, project: Project, policy: Policy, keep: Keep) -> Self | None:
        """The view that an earlier turn left, at the project's head. None if there is none that can be used.

        One whose snapshot is lost or damaged is opened only to store its edits.
        """
        folder, state = policy.folder, State.of(policy.folder)
        # A delivery puts another commit in place of that one, so no bundle brings it back to a mirror that was lost.
        if state.at is None or not await project.mirror.has(state.at):
            return None
        preparation, snapshot = None, state.snapshot and Snapshot.at(project.snapshots / state.snapshot)
        with suppress(OSError, ValueError):
            preparation = read_preparation(json.loads((folder / "preparation.json").read_bytes()))
        with ExitStack() as held:
            lost = bool(state.snapshot) and not (snapshot and snapshot.hold(held) and await snapshot.is_sound())
            usable = preparation is not None and not lost
            if not (usable or state.is_ahead_of(project)):
                return None
            if lost:
                # The same commit's files will do beneath what the agent wrote.
                same = await project.unprepared().for_snapshot(state.snapshot_commit)
                snapshot = await snapshot_builder.build(same, policy, held, None)
            view = await cls._start(project, policy, preparation or Preparation(), state, snapshot or None, held)
        try:
            if state.moving_to:
                # Files are replaced only once every edit is committed.
                view.note(touched=False)
                await view._move(state.moving_to)
            await (view.save(keep) if view.state.is_ahead_of(project) else view.follow(project))
            view.note(touched=False)
        except CommitFailed:
            # The changes stay uncommitted, for the agent to fix.
            pass
        except BaseException:
            await view.close()
            raise
        if not usable:
            await view.close()
        return view if usable else None

    @classmethod
    async def _start(
        cls,
        project: Project,
        policy: Policy,
        preparation: Preparation,
        state: State,
        snapshot: Snapshot | None,
        held: ExitStack,
    ) -> Self:
        (policy.folder / "history/objects").mkdir(parents=True, exist_ok=True)
        below = snapshot.files if snapshot and state.snapshot else None
        sandbox = await Sandbox.start(replace(project.confine(policy), below=below))
        return cls(project, policy, sandbox, preparation, state, snapshot, held.pop_all())

    @property
    def checkout(self) -> Checkout:
        return Checkout(self.sandbox, self.policy.folder / "history")

    def note(self, **changes: Any) -> None:
        if (state := self.state.but(**changes)) != self.state:
            write_record(self.policy.folder / "checkout.json", state.model_dump())
            self.state = state

    def note_written(self, path: str) -> None:
        self.note(written=tuple(dict.fromkeys([*self.state.written, path]))[-MAX_WRITTEN:])

    async def edits(self) -> Edits:
        """What a commit would hold now. While the files stay the same, so does the commit."""
        assert self.state.at
        committing = Committing(self.checkout, self.project, self.state.at, self.preparation)
        edits = await committing.commit(self.state.written, self._began)
        missing = (WorkWarning(kind="not fetched", subject=path) for path in self.state.missing)
        return replace(edits, warnings=(*edits.warnings, *missing))

    async def save(self, keep: Keep) -> None:
        """Commit the edits and have them stored. Until they are, they stay edits, so a crash loses none."""
        edits = await self.edits()
        project = await keep(edits)
        if edits.commit != edits.parent:
            await project.mirror.copy_history(edits.commit, self.checkout.history, since=edits.parent)
        held = tuple(warning.subject for warning in edits.warnings if warning.kind in RELEASABLE)
        self.note(at=edits.commit, released=project.released, held=held)
        if (await project.mirror.files(edits.parent)).submodules and edits.commit != edits.parent:
            # A pointer may have moved without its submodule.
            self.project = project
            return await self._move()
        return await self.follow(project)

    async def follow(self, project: Project) -> None:
        """Bring the files, which hold no edits, to this project's head."""
        self.project, mirror = project, project.mirror
        if self.state.at and self.state.at != project.head:
            if await mirror.changes(self.state.at, project.head):
                return await self._move()
            await mirror.copy_history(project.head, self.checkout.history, since=self.state.at)
            self.note(at=project.head)
        return await self.checkout.adopt(project)

    async def prepare(self) -> None:
        """Run `prepare` here if the files call for it. It gets no secret, since it runs what the agent wrote."""
        last = replace(self.preparation, read=()) if self.project.only_warms else self.preparation
        if await is_current(last, self.project):
            return
        # What it changes in tracked files is not the agent's, even if a crash comes before that is put back.
        self.note(moving_to=self.project.head)
        await self.project.progress("preparing", "again, for this Ticket's changes")
        async with self._keeping_held(self.project.head):
            preparation, result = await prepare(self.checkout, self.project, self.preparation, {}, held=self.state.held)
        self._remember(preparation)
        self.note(moving_to=None)
        if not result.passed:
            raise SetupFailed("prepare", result)

    async def remove_made_locks(self) -> None:
        """Remove the untracked lock files that `prepare` made. A project then gets one only if the agent makes it."""
        tracked = (await self.project.mirror.files(self.project.head)).paths
        made = [path for path in self.preparation.made if basename(path) in LOCK_FILES and path not in tracked]
        for path, stamp in (await self.checkout.stamps(made)).items():
            if stamp == self.preparation.made[path]:
                await self.sandbox.on_file("remove", path)

    async def close(self) -> None:
        with self._held:
            await self.sandbox.close()

    async def _move(self, commit: str | None = None) -> None:
        project, since = self.project.at(commit or self.project.head), self.state.at
        if since:
            self.note(moving_to=project.head)
        async with self._keeping_held(project.head):
            missing = await self.checkout.move(project, since=since)
        await self.checkout.adopt(project)
        self.note(at=project.head, moving_to=None, missing=tuple(map(printable, missing)))

    @asynccontextmanager
    async def _keeping_held(self, head: str) -> AsyncIterator[None]:
        """Preserve held-back edits to tracked files while the files are reset to `head`."""
        mirror, at = self.project.mirror, self.state.at
        if not (at and self.state.held and (held := (await mirror.files(at)).paths.intersection(self.state.held))):
            yield
            return
        await self.checkout.script("set_aside", *held)
        yield
        changed = await mirror.changes(at, head)
        for path in held:
            await self.checkout.script("bring_back", path, ".held-back" if path in changed else "")

    def _remember(self, preparation: Preparation) -> None:
        self.preparation = preparation
        unlisted = (path for path in preparation.made if basename(path) not in LOCK_FILES)
        self.checkout.exclude(preparation.installed, unlisted)
        write_record(self.policy.folder / "preparation.json", preparation)
