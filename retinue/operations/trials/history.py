"""Finding the past changes that might make tasks: those that changed both code and tests."""

import re
from collections import Counter
from contextlib import suppress

from retinue.adapters.channels.base import ChannelError, Forge
from retinue.adapters.git import GitError, Mirror
from retinue.domain import suite_files
from retinue.domain.detection import is_manifest
from retinue.domain.errors import Blocked
from retinue.domain.ticket import Ticket
from retinue.domain.trial import Skip, Task, Trial
from retinue.domain.values import clip
from retinue.operations.repositories.sources import RepositorySource, locate_source
from retinue.operations.runtime import Runtime
from retinue.operations.trials import installs

COMMITS_READ = 2000
TRIES_PER_TASK = 5
MAX_FILES = 40
REQUEST_CHARACTERS = 20_000

_NOT_CODE = re.compile(r"\.(md|rst|txt|lock)$|^(docs?|\.github)/|(^|/)(CHANGE|AUTHORS|NEWS|\.)[^/]*$")
_TRAILER = re.compile(
    r"^(?:[\w-]+-by|Ticket|Position|Change-Id): .*$|^\(cherry picked .*$", re.IGNORECASE | re.MULTILINE
)
_MERGE = re.compile(r"Merge (?:pull request|branch|remote-tracking branch) .*")
_ISSUE = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d{1,9})\b", re.IGNORECASE)

Found = tuple[list[Task], Counter[Skip]]


async def read(runtime: Runtime, trial: Trial) -> Trial:
    """The Trial with the changes to try, and the count of those passed over."""
    if trial.set:
        earlier = await runtime.read(lambda tx: tx.trials.get(trial.set or ""))
        # They are proved again: a month on, some may no longer install.
        again = (Task(base=t.base, fix=t.fix, request=t.request, installed=t.installed) for t in earlier.tasks)
        return trial.but(unproved=tuple(again), order=earlier.order, branch=earlier.branch)
    source = await locate_source(runtime, trial.repository)
    branches = await source.mirror.fetch(source.repository.base)
    limit = TRIES_PER_TASK * trial.wanted + 10
    if trial.position:
        tasks, skipped = await _merged_tickets(runtime, trial, source.mirror, branches.base_tip, limit)
    else:
        tasks, skipped = await _commits(source, branches.base_tip, limit)
    order = tuple(task.fix for task in tasks)
    unproved = await installs.shared(source.mirror, tasks, trial.prepare or source.repository.prepare or "")
    return trial.but(branch=branches.base or "main", unproved=unproved, order=order, skipped=dict(skipped))


async def _commits(source: RepositorySource, tip: str, limit: int) -> Found:
    """Along the first parents, a merged pull request is one change."""
    tasks, skipped = list[Task](), Counter[Skip]()
    for commit in await source.mirror.history(tip, COMMITS_READ):
        if len(tasks) == limit:
            break
        if not commit.parents:
            skipped["shallow"] += (source.mirror.source / "shallow").exists()
        elif reason := _unfit(commit.files):
            skipped[reason] += 1
        elif request := await _request(source, commit.message, commit.parents):
            tasks.append(Task(base=commit.parents[0], fix=commit.id, request=request, passed_over=+skipped))
            skipped.clear()
        else:
            skipped["no message"] += 1
    if not tasks:
        return [], +skipped
    # Those after the last change are reached with it.
    return [*tasks[:-1], tasks[-1].but(passed_over=dict(skipped + Counter(tasks[-1].passed_over)))], Counter()


def _unfit(files: list[str]) -> Skip | None:
    tests = set(suite_files.tests_among(files))
    if not tests:
        return "no tests"
    if all(file in tests or is_not_code(file) for file in files):
        return "only tests"
    return "too large" if len(files) > MAX_FILES else None


def is_not_code(file: str) -> bool:
    """Prose, or the settings of a tool. A change to those alone costs an install, and is no task for a coder."""
    return bool(_NOT_CODE.search(file) or is_manifest(file) or suite_files.RUNNER_FILE.search(file))


async def _request(source: RepositorySource, message: str, parents: list[str]) -> str:
    """The issue that a commit closes, or else its message. A merge that says nothing is described by its commits."""
    text = _MERGE.sub("", message).strip()
    if len(parents) > 1:
        merged = "\n".join(
            await source.mirror.log("%B", "--no-merges", "--reverse", "-20", parents[1], f"^{parents[0]}")
        )
        text = merged if text in merged else f"{text}\n\n{merged}"
    if source.forge and (closed := _ISSUE.search(text)):
        text = await _issue(source.forge, source.peer, int(closed[1])) or text
    return clip(re.sub(r"\n{3,}", "\n\n", _TRAILER.sub("", text)).strip(), REQUEST_CHARACTERS)


async def _issue(forge: Forge, peer: str, number: int) -> str:
    with suppress(ChannelError):
        return await forge.issue_text(peer, number)
    return ""


async def _merged_tickets(runtime: Runtime, trial: Trial, mirror: Mirror, tip: str, limit: int) -> Found:
    tasks, skipped = list[Task](), Counter[Skip]()
    for ticket in await runtime.read(lambda tx: tx.tickets.completed_at(trial.position or "", COMMITS_READ)):
        work = ticket.work
        # A direct chat's words are not for other agents, or for the Trial's page.
        if ticket.private_to or ticket.repository != trial.repository or not (work and work.published):
            continue
        if not await _is_at_hand(runtime, mirror, ticket, work.base, work.published):
            skipped["gone"] += 1
        elif not ((ticket.pull and ticket.pull.state == "merged") or await mirror.descends(tip, work.published)):
            continue
        elif reason := _unfit(await mirror.changed(work.base, work.published)):
            skipped[reason] += 1
        else:
            request = "\n\n".join(filter(None, [ticket.brief.task, ticket.brief.background]))
            tasks.append(Task(base=work.base, fix=work.published, request=clip(request, REQUEST_CHARACTERS)))
    return tasks[:limit], skipped


async def _is_at_hand(runtime: Runtime, mirror: Mirror, ticket: Ticket, base: str, head: str) -> bool:
    with suppress(Blocked, GitError):
        await mirror.ensure_commit(base, head, await runtime.read(lambda tx: tx.bundles.get(ticket.id)))
        return True
    return False
