"""What a reviewer is shown before its first step, and where its comments can go."""

import asyncio
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from retinue.adapters.git import GitError
from retinue.adapters.sandbox.policy import WORK
from retinue.domain import diff, review
from retinue.domain.errors import Blocked
from retinue.domain.forge import LineComment
from retinue.domain.report import Report
from retinue.domain.review import Reviewing
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.operations.repositories.commits import Commits
from retinue.operations.repositories.proofs import Examined, examine
from retinue.operations.repositories.sources import with_retries
from retinue.operations.runtime import Runtime

MAX_ON_LINES = 50
FENCED = re.compile(r"\s*```(?P<language>[\w+#-]*)\n(?P<code>.*)```\s*", re.DOTALL)
MAY_HOLD_FENCES = (".md", ".mdx", ".markdown")


async def gather(runtime: Runtime, ticket: Ticket, reviewing: Reviewing, commits: Commits) -> tuple[Reviewing, str]:
    """Run the checks and read the discussion. Returns the review as it then stands, and the note for the reviewer."""
    work, forge, pull = commits.work, commits.source.forge, ticket.started_on
    since = reviewing.since if reviewing.since and await _is_at_hand(commits, reviewing.since) else None
    reviewing, discussion, fault = reviewing.but(commit=work.head, since=since), "", None
    # A parent's work comes with its proof, and nobody has discussed it yet.
    if ticket.parent is None and forge and pull:
        discussion = await with_retries(lambda: forge.discussion(pull))
        found = await _examined(runtime, ticket, replace(commits, work=work.but(start=work.base)))
        reviewing, fault = reviewing.but(proof=found.evidence.proof), found.fault
    changes = await commits.page(1, since=since, numbered=True)
    return reviewing, prompts.to_review(reviewing, work.base_branch, discussion, fault, changes)


async def _examined(runtime: Runtime, ticket: Ticket, commits: Commits) -> Examined:
    try:
        return await examine(runtime, ticket, commits)
    except Blocked as obstacle:
        # The code can still be read.
        return Examined(ticket.evidence, str(obstacle))


async def _is_at_hand(commits: Commits, commit: str) -> bool:
    """Whether the last review's commit can be had. A forced push may have left it behind."""
    with suppress(Blocked, GitError):
        return await commits.mirror.has(commit) or bool(await commits.mirror.tip(commit))
    return False


async def placed(report: Report, commits: Commits) -> Report:
    """The report with only the comments that the diff has lines for. The rest are written into its text."""
    changes = await commits.diff()
    files = set(await commits.mirror.changed(commits.work.base, commits.work.head))
    given = [_tidied(finding, files) for finding in report.comments]
    written = {} if given else review.findings_in(report.summary)
    inside, outside = await asyncio.to_thread(diff.place, dict.fromkeys([*given, *written]), changes)
    inside, outside = inside[:MAX_ON_LINES], inside[MAX_ON_LINES:] + outside
    body = report.summary
    for comment in inside:
        body = body.replace(written.get(comment, ""), "")
    body = review.with_comments(body, (comment for comment in outside if comment not in written))
    return report.model_copy(update={"summary": body, "comments": tuple(inside)})


def _tidied(finding: LineComment, files: Container[str]) -> LineComment:
    """The comment with a path as the diff has it, its range in order, and no fence around its suggestion."""
    first, last = sorted([finding.start_line or finding.line, finding.line])
    path, code = finding.path.removeprefix(f"{WORK}/").removeprefix("./"), finding.suggestion or ""
    if path not in files and (bare := re.sub("^[ab]?/", "", path)) in files:
        path = bare
    if (fenced := FENCED.fullmatch(code)) and (
        fenced["language"] == "suggestion" or not path.endswith(MAY_HOLD_FENCES)
    ):
        code = fenced["code"]
    return LineComment(
        path=path,
        line=last,
        start_line=first if first != last else None,
        text=finding.text,
        # Models fill every field, so an empty one cannot be taken to mean that the lines should go.
        suggestion=code.rstrip("\n") or None,
    )
