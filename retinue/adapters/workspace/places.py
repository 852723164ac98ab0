"""Where a workspace's operations go: a scratch folder, or views of a repository. Each opens on first use."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_ai.workspaces import WorkspaceUnavailableError

from retinue.adapters.git import GitError
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.workspace import snapshot_builder
from retinue.adapters.workspace.commands import SetupFailed, start_services
from retinue.adapters.workspace.commits import Edits
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.snapshots import Snapshot
from retinue.adapters.workspace.view import Keep, State, View
from retinue.domain.text import prompts

Result = TypeVar("Result")


class Place:
    started = False

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._steps: dict[str, asyncio.Task[Any]] = {}
        self._open: list[Sandbox | View] = []
        self._closed = False

    async def for_reading(self) -> Sandbox:
        raise NotImplementedError

    async def for_working(self) -> Sandbox:
        raise NotImplementedError

    async def close(self) -> None:
        self._closed = True
        for step in self._steps.values():
            step.cancel()
        await asyncio.gather(*self._steps.values(), return_exceptions=True)
        for opened in self._open:
            await opened.close()

    async def _once(self, step: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        """Run a step once for all callers: a cancelled tool call does not abandon it, and a failure is not repeated."""
        if self._closed:
            raise WorkspaceUnavailableError("The workspace is closed.")
        if not (task := self._steps.get(step.__name__)):
            task = self._steps[step.__name__] = asyncio.create_task(step())
        if not task.done():
            await asyncio.wait([task])
        if task.cancelled():
            raise WorkspaceUnavailableError("The workspace was closed while it was starting.")
        result: Result = task.result()
        return result


class Scratch(Place):
    async def for_reading(self) -> Sandbox:
        return await self._once(self._start)

    async def for_working(self) -> Sandbox:
        self.started = True
        return await self._once(self._start)

    async def _start(self) -> Sandbox:
        self._open.append(sandbox := await Sandbox.start(self._policy))
        return sandbox


class InRepository(Place):
    """A workspace in a repository.

    Reading runs no `prepare`: while there is no prepared snapshot, reads are served by a view of their own.
    """

    def __init__(self, policy: Policy, project: Project, keep: Keep | None) -> None:
        """`keep` stores the edits. Without it, the view is thrown away."""
        super().__init__(policy if keep else replace(policy, folder=policy.folder / "copy"))
        self._project = project
        self._store = keep
        self._view: View | None = None
        """The view that the agent can change, once it is open."""
        self._reading: View | None = None
        self._changing = asyncio.Lock()
        self._uses = 0
        self._uses_committed = 0

    async def for_reading(self) -> Sandbox:
        return (await self._once(self._open_warm) or self._view or await self._once(self._open_for_reading)).sandbox

    async def for_working(self) -> Sandbox:
        self._uses += 1
        view = await self._once(self._set_up)
        self.started = self._store is not None
        view.note(touched=self.started)
        return view.sandbox

    def note_written(self, path: str) -> None:
        assert self._view
        self._view.note_written(path)

    async def commit(self) -> None:
        """Commit and store whatever the agent has changed, in this turn or in one that was cut off."""
        if (
            self._store
            and State.of(self._policy.folder).is_ahead_of(self._project)
            and (view := self._view or await self._once(self._open_warm))
        ):
            uses = self._uses
            async with self._changing:
                await view.save(self._keep)
            self._uses_committed = uses

    async def edits(self) -> Edits:
        """What a commit would hold now, without making one."""
        assert self._view
        async with self._changing:
            return await self._view.edits()

    async def follow(self, project: Project) -> None:
        """Take on another head or another `prepare`. Edits must have been committed."""
        self._project = project
        async with self._changing:
            for view in filter(None, (self._view, self._reading)):
                await view.follow(project)
            if self._view and self.started:
                await self._prepare(self._view)

    async def close(self) -> None:
        try:
            if self._view and self._view.sandbox.alive and 0 < self._uses == self._uses_committed:
                self._view.note(touched=False)
        finally:
            await super().close()
            await asyncio.to_thread(remove_tree, self._policy.folder / ("reading" if self._store else ""))

    async def _keep(self, edits: Edits) -> Project:
        assert self._store
        self._project = await self._store(edits)
        return self._project

    async def _open_warm(self) -> View | None:
        """The Ticket's own view, or None if opening it would need `prepare`."""
        had_one = self._store and State.of(self._policy.folder).at
        if had_one and (view := await View.reopen(self._project, self._policy, self._keep)):
            return self._adopt(view)
        if had_one:
            await self._project.tell(prompts.MOVED)
            (self._policy.folder / "checkout.json").unlink()
        with ExitStack() as held:
            snapshot = await snapshot_builder.find(self._project, held)
            try:
                return await self._create(snapshot, held) if snapshot else None
            except GitError:
                if snapshot and await snapshot.is_sound():
                    raise
        return None

    async def _open_for_reading(self) -> View:
        policy = replace(self._policy, folder=self._policy.folder / "reading")
        with ExitStack() as held:
            snapshot = await snapshot_builder.for_reading(self._project, policy, held)
            self._reading = await View.create(self._project, policy, snapshot, held)
        self._open.append(self._reading)
        return self._reading

    async def _set_up(self) -> View:
        view, broken = await self._once(self._open_warm), False
        if view is None:
            with ExitStack() as held:
                try:
                    snapshot = await snapshot_builder.obtain(self._project, self._policy, held)
                except SetupFailed as failure:
                    await self._project.tell(prompts.setup_failed(failure.step, failure.result))
                    snapshot = await snapshot_builder.obtain(self._project.unprepared(), self._policy, held)
                    broken = self._project.head == self._project.trusted
                view = await self._create(snapshot, held)
        # Preparing would undo edits that could not be committed.
        if not (broken or view.state.touched):
            await self._prepare(view)
        try:
            await start_services(view.sandbox, self._project)
        except SetupFailed as failure:
            await self._project.tell(prompts.setup_failed(failure.step, failure.result))
        return view

    async def _prepare(self, view: View) -> None:
        try:
            await view.prepare()
        except SetupFailed as failure:
            await self._project.tell(prompts.setup_failed(failure.step, failure.result))
        await view.remove_made_locks()

    async def _create(self, snapshot: Snapshot, held: ExitStack) -> View:
        return self._adopt(await View.create(self._project, self._policy, snapshot, held))

    def _adopt(self, view: View) -> View:
        self._view = view
        self._open.append(view)
        return view
