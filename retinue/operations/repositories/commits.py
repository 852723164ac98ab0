"""A Ticket's commits on this machine, loaded from the store when they were made elsewhere.

Work in progress has a private history. A delivery puts its files in one new commit, which then becomes the head.
"""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from retinue.adapters.git import Branches, GitError, Merge, Mirror
from retinue.adapters.git.command import EMAIL
from retinue.adapters.git.delivery import PLAIN, Stamp, squash
from retinue.adapters.workspace import CommitFailed, Edits
from retinue.domain import base_branch, diff
from retinue.domain.errors import Blocked, Refused
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.values import printable
from retinue.domain.warnings import LASTING
from retinue.domain.work import Work
from retinue.operations.repositories.sources import RepositorySource, locate_source
from retinue.operations.runtime import Runtime

PREVIEW_CHARACTERS = 6000
DIFF_CHARACTERS = 20_000_000
WHOSE = "%ce %(trailers:key=Ticket,separator=%x20)"
OURS = re.compile(rf" {EMAIL} | Ticket: t-")
"""Finds Retinue's own commits in the `WHOSE` format. Their author may be anyone, but they name their Ticket."""
SQUASH_SEARCH_COMMITS = 30
"""How many of the base's commits are tried for a squash of the delivered work."""


@dataclass
class Commits:
    source: RepositorySource
    work: Work
    branch: str
    branches: Branches | None = None
    """The source's branches, once they have been fetched in this step."""

    @property
    def mirror(self) -> Mirror:
        return self.source.mirror

    @property
    def base_tip(self) -> str:
        return self.branches.base_tip if self.branches else self.work.base

    async def bundle(self) -> bytes | None:
        """A git bundle of the commits, for the store. It also updates the work's preview, which is stored with them."""
        work = self.work
        preview = await self.mirror.preview(work.start, work.head, PREVIEW_CHARACTERS) if work.changed else ""
        self.work = work.but(preview=preview)
        return await self.mirror.bundle(self.work.base, self.work.head) if self.work.head != self.work.base else None

    async def files(self) -> list[str]:
        """The files that this Ticket has changed."""
        return await self.mirror.changed(self.work.start, self.work.head)

    async def own_among(self, files: Iterable[str]) -> list[str]:
        """Which of these files differ from what has been pushed to the branch."""
        changed = set(map(printable, await self.mirror.changed(self.work.public, self.work.head)))
        return [file for file in files if file in changed]

    async def diff(self, *paths: str, since: str | None = None) -> str:
        """The changes against the base, or those since an earlier commit, without what the base has brought."""
        work, mirror = self.work, self.mirror
        old = work.base
        if since and (its_base := await mirror.common(since, work.base)):
            old = (await mirror.replay(its_base, since, work.base, "The earlier commit on this base")).commit
        return await mirror.preview(old, work.head, DIFF_CHARACTERS, *paths, listed=200)

    async def page(self, number: int, *paths: str, since: str | None = None, numbered: bool = False) -> str:
        changes = await self.diff(*paths, since=since)
        return await asyncio.to_thread(diff.page, changes, number, numbered=numbered) if changes else "No changes."

    async def fetch(self, new_base: str | None = None) -> None:
        work = self.work.but(base_branch=new_base) if new_base else self.work
        self.branches = await self.mirror.fetch(work.base_branch, if_gone=work.base)
        # With no name to go by, HEAD is the base only for as long as it descends from where the work began.
        if work.base_branch is None and not await self.mirror.descends(self.base_tip, work.base):
            self.branches = replace(self.branches, base=None, base_tip=work.base)
        self.work = work.but(base_branch=self.branches.base)

    async def try_fetch(self, new_base: str | None = None) -> None:
        """Fetch the source once, and ignore a failure.

        Work can go on without it, and the push will say what is wrong.
        """
        if self.branches is None:
            with suppress(Blocked):
                await self.fetch(new_base)

    async def take(self, edits: Edits) -> None:
        """Add a view's edits, which may rest on an earlier head."""
        # They may have merged a base that is newer than any known here.
        await self.try_fetch()
        work = self.work
        if edits.commit != edits.parent:
            try:
                await self.mirror.receive(edits.parent, edits.commit, edits.bundle)
            except GitError as error:
                raise CommitFailed.over(error) from None
            merged = await self.mirror.replay(edits.parent, edits.commit, work.head, "Keep unfinished work")
            await self.move_to(merged, edits.conflicts)
        lasting = [warning for warning in work.warnings if warning.kind in LASTING]
        changed = set(map(printable, await self.files())) if lasting else ()
        warnings = [*(warning for warning in lasting if warning.subject in changed), *edits.warnings]
        self.work = self.work.but(warnings=tuple(dict.fromkeys(warnings)))

    async def merge(self, commit: str, message: str) -> tuple[str, ...]:
        """Merge a commit into the head, and return the files that now hold conflict markers."""
        merged = await self.mirror.merge(self.work.head, commit, message)
        await self.move_to(merged)
        return merged.conflicts

    async def move_to(self, merged: Merge, conflicts: Iterable[str] = ()) -> None:
        """Take a new head, and notice if it has brought a newer base, whose changes are not this Ticket's."""
        work, mirror = self.work, self.mirror
        marked = tuple(dict.fromkeys([*work.conflicts, *merged.conflicts, *conflicts]))
        self.work = work = work.but(head=merged.commit, conflicts=marked)
        base = await mirror.common(work.head, self.base_tip) if self.base_tip != work.base else None
        if not base or await mirror.descends(work.base, base):
            return
        start = base if work.start == work.base else (await mirror.merge(work.start, base, "Merge the base")).commit
        await self._rest_on(base, start)
        self.work = self.work.but(onto=work.onto if start == base else work.public)

    async def leave_old_base(self) -> tuple[str, ...]:
        """Move the work to a base that was rewritten. A merge would bring back what that removed, a secret perhaps."""
        work, tip = self.work, self.base_tip
        head, start = [await self.mirror.replay(work.base, each, tip, "Move") for each in (work.head, work.start)]
        self.work = work.but(head=head.commit, conflicts=(*work.conflicts, *head.conflicts), onto=tip)
        await self._rest_on(tip, start.commit)
        return head.conflicts

    async def _rest_on(self, base: str, start: str) -> None:
        if not await self.mirror.descends(head := self.work.head, start):
            head = await self.mirror.commit(head, [head, start], "Merge the base")
        self.work = self.work.but(base=base, start=start, head=head)

    async def squash(self, message: str, stamp: Stamp = PLAIN) -> str:
        work = self.work
        return await squash(self.mirror, work.head, work.public, work.base, work.base_branch, message, stamp)

    async def already_pushed(self) -> str | None:
        """The delivery of the head's files, if it reached the branch but a crash or an obstacle kept that unstored."""
        tip, work = self.branches and self.branches.tips.get(self.branch), self.work
        if not tip or tip in (work.public, work.published) or not await self.mirror.descends(tip, work.public):
            return None
        [latest] = await self.mirror.log(f"%T {WHOSE}", "-1", tip)
        return tip if OURS.search(latest) and latest.startswith(await self.mirror.tree(work.head)) else None

    async def delivered(self, commit: str) -> None:
        work = self.work
        start = work.start
        if not await self.mirror.descends(commit, start):
            [start, *_] = await self.mirror.log("%H", "-1", "--merges", "--first-parent", commit) or [work.public]
        work = work.but(unreported=work.unreported or commit != work.published, pushing=None)
        self.work = work.but(head=commit, published=commit, onto=None, start=start, conflicts=(), landed=False)


async def load_commits(runtime: Runtime, ticket: Ticket) -> Commits | None:
    """Load a Ticket's commits into the mirror.

    A Ticket that has none yet starts at the tip of its base, or of the pull request where it was asked for.
    """
    if ticket.repository is None:
        return None
    source = await locate_source(runtime, ticket.repository)
    if (trial := ticket.trial) and ticket.work:
        source = source.for_trial(trial.prepare, trial.verify, trial.packages_of).as_of(
            ticket.work.base, ticket.work.base_branch or "main", trial.installed
        )
    mirror, on = source.mirror, ticket.started_on
    if (work := ticket.work) and not await mirror.has(work.head):
        bundle = await runtime.read(lambda tx: tx.bundles.get(ticket.id))
        if ticket.pruned_at and not bundle:
            work = await _left_after_pruning(mirror, ticket, work)
        else:
            await mirror.ensure_commit(work.base, work.head, bundle)
    if work:
        return Commits(source, work, ticket.branch)
    setup = ticket.setup
    branches = await mirror.fetch(setup.base or (on and on.base) or setup.route_base or source.repository.base)
    asked = ticket.mandate.strength == "explicit" and not (setup.base or on)
    if asked and (named := base_branch.named_in(ticket.brief.task, branches.known)):
        branches = replace(branches, base=named, base_tip=branches.known[named])
    head = await mirror.tip(on.ref) if on else branches.base_tip
    base = await mirror.common(head, branches.base_tip) or head
    work = Work(base=base, base_branch=branches.base, start=head, head=head)
    return Commits(source, work, ticket.branch, branches)


async def _left_after_pruning(mirror: Mirror, ticket: Ticket, work: Work) -> Work | None:
    """As much of a pruned Ticket's work as the repository has. With None, it starts from its base again."""
    branches = await mirror.fetch(work.base_branch, if_gone=work.base)
    if await mirror.has(work.head):
        return work
    if (published := work.published) and await mirror.has(published):
        base = await mirror.common(published, work.base if await mirror.has(work.base) else branches.base_tip)
        start = work.start if await mirror.has(work.start) and await mirror.descends(published, work.start) else base
        return Work(base=base, base_branch=work.base_branch, start=start, head=published, published=published)
    if ticket.ended:
        raise Refused("NO_COMMIT", f"{ticket.id} was pruned, and its repository does not have its commits.")
    return None


async def catch_up(ticket: Ticket, commits: Commits) -> str | None:
    """Take in what people have done to the branch. Returns what the agent must be told about that."""
    if ticket.reviewing:
        return None
    # A person may have named another base, on the pull request or on a card.
    await commits.try_fetch(ticket.pull.base if ticket.pull else None if ticket.parent else ticket.setup.base)
    on = ticket.started_on
    if commits.branches is None or ticket.work is None or (on and ticket.parent):
        return None
    theirs = commits.branches.tips.get(commits.branch)
    if theirs is None and on and not commits.work.published:
        with suppress(Blocked):
            theirs = await commits.mirror.tip(on.ref)
    if ticket.stage == "check" and await commits.already_pushed():
        # The head stays as it is, since a review or a person's waiver is of that commit.
        theirs = None
    news = await _take_pushes(commits, theirs, continues=bool(on)) if theirs else None
    if not news and (news := await move_if_rewritten(ticket, commits)):
        return news if ticket.stage == "work" else None
    return (
        await _continue_after_merge(commits, branch_is_gone=theirs is None)
        if ticket.stage == "work" and not news
        else news
    )


async def move_if_rewritten(ticket: Ticket, commits: Commits) -> str | None:
    """Move the work to the new base if the old one was rewritten, and return what to tell the agent.

    A branch that people already have keeps its history, as does a pull request of theirs.
    """
    work, branches = commits.work, commits.branches
    if await commits.mirror.descends(commits.base_tip, work.base):
        moved = work.base_change == "new base" and not work.published
        gone = branches and branches.base_is_gone
        commits.work = work.but(base_change="base gone" if gone else "new base" if moved else None)
        return None
    if ticket.started_on or (branches and commits.branch in branches.tips):
        commits.work = work.but(base_change="base rewritten")
        return None
    commits.work = work.but(base_change="new base")
    return prompts.base_merged(work.base_branch or "base", await commits.leave_old_base())


async def _take_pushes(commits: Commits, theirs: str, *, continues: bool) -> str | None:
    work, mirror = commits.work, commits.mirror
    if await mirror.descends(work.public, theirs) and theirs in (work.public, work.published):
        return None
    unpublished = await mirror.log("%T", work.head, f"^{work.public}", f"^{work.base}")
    [latest] = await mirror.log(f"%T {WHOSE}", "-1", theirs)
    if latest[:40] in unpublished and OURS.search(latest):
        # Our own delivery, made just before a crash.
        head = await mirror.commit(work.head, [work.head, theirs], "Merge the delivered commit")
        commits.work = work.but(head=head, published=theirs, onto=None, unreported=True)
        return None
    published = theirs if work.published or not continues else None
    if await mirror.descends(theirs, work.public) or not (work.published or continues):
        # Their commits are not this Ticket's changes.
        commits.work = work.but(start=theirs if continues else work.start, published=published, onto=theirs)
        await commits.merge(theirs, "Merge what was pushed to the branch")
        return None
    # A forced push, perhaps to remove a secret. Merging would bring back what it removed.
    base = await mirror.common(theirs, commits.base_tip) or theirs
    fresh = {"base": base, "start": theirs if continues else base, "head": theirs, "conflicts": (), "warnings": ()}
    commits.work = work.but(**fresh, published=published, onto=theirs, rewrites=work.rewrites + 1)
    return prompts.REWRITTEN if work.head != work.public else None


async def _continue_after_merge(commits: Commits, *, branch_is_gone: bool) -> str | None:
    """Go on from the base if it has the delivered work, perhaps squashed. The next change would otherwise conflict."""
    work, mirror, tip = commits.work, commits.mirror, commits.base_tip
    if not work.published or tip == work.base or work.onto not in (None, work.published):
        return None
    if not await mirror.descends(tip, work.published):
        files = (await mirror.changed(work.base, work.published))[:200]
        later = await mirror.log("%H", "--first-parent", "--reverse", f"{work.base}..{tip}", "--", *files)
        for commit in later[:SQUASH_SEARCH_COMMITS] if files else ():
            if await mirror.includes(commit, work.published):
                break
        else:
            return None
    merged = await mirror.replay(work.published, work.head, tip, "Go on from the base")
    # With the branch still there, its next commit must descend from it.
    head = merged.commit if branch_is_gone else await mirror.commit(merged.commit, [merged.commit, work.head], "Go on")
    onto = tip if branch_is_gone else work.published
    commits.work = work.but(base=tip, start=tip, head=head, onto=onto, conflicts=merged.conflicts, landed=True)
    return prompts.LANDED


async def trusted_commit(ticket: Ticket | None, commits: Commits) -> str:
    """The commit from which set-up and rules are read.

    It is one of the base's, so that neither an agent nor a pull request's author can write them.
    """
    commit = commits.base_tip if ticket and ticket.started_on else commits.work.base
    if (commits.work.base_branch or "").startswith("retinue/"):
        history = await commits.mirror.log(f"%H {WHOSE}", "-1000", "--first-parent", commit)
        return next((line[:40] for line in history if not OURS.search(line)), commit)
    return commit


def folder(runtime: Runtime, name: str) -> Path:
    return runtime.home.path / "workspaces" / name
