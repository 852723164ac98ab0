"""What CI says of a commit, whether through check runs or commit statuses."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from retinue.adapters.channels.base import ChannelError
from retinue.adapters.channels.github.client import Client, Json
from retinue.adapters.channels.github.errors import MALFORMED, Forbidden, Gone
from retinue.adapters.channels.github.inbound import moment
from retinue.adapters.channels.github.markdown import fenced
from retinue.adapters.channels.github.visible import legible, visible
from retinue.domain.values import clip

_FAILED = ("failure", "error", "timed_out", "startup_failure")
_MAX_WAIT = timedelta(minutes=30)  # A check that waits for a person may never finish.
_DETAILED = 5
_LOG_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]", re.MULTILINE)


class Check(NamedTuple):
    name: str
    outcome: str | None
    """The check's result. None until it has finished."""
    at: datetime | None
    summary: str = ""
    annotated_run: int | None = None
    job: int | None = None
    """The GitHub Actions job, which has a log."""


class Checks(NamedTuple):
    commit: str
    all: list[Check]

    @property
    def failed(self) -> list[Check]:
        return sorted((check for check in self.all if check.outcome in _FAILED), key=lambda check: check.name)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(ascii([check.name for check in self.failed]).encode()).hexdigest()[:12]

    def failed_at(self, otherwise: datetime) -> datetime:
        return max((check.at for check in self.failed if check.at), default=otherwise)

    def settled(self, now: datetime) -> bool:
        """Whether every check has finished, or the last failure is old enough to stop waiting.

        Waiting lets one round fix every failure.
        """
        return bool(self.all) and (all(check.outcome for check in self.all) or now - self.failed_at(now) > _MAX_WAIT)


async def read(client: Client, peer: str, commit: str) -> Checks:
    """Reads a commit's checks. It leaves out what the credentials may not read, which `missing` reports."""
    found: list[Check] = []
    with suppress(Forbidden, Gone):
        found += await _runs(client, peer, commit)
    with suppress(Forbidden, Gone):
        found += map(_status, await client.list(peer, f"/commits/{commit}/status", "statuses"))
    return Checks(commit, found)


async def describe(client: Client, peer: str, checks: Checks) -> str:
    failed = checks.failed
    paragraphs = [clip(f"Checks failed on {checks.commit[:10]}: {', '.join(check.name for check in failed)}.", 2000)]
    for check in failed[:_DETAILED]:
        paragraphs += [f"{clip(check.name, 200)}: {check.outcome}", clip(visible(check.summary), 1500)]
        for detail in (_annotations, _log):
            with suppress(ChannelError, *MALFORMED):  # The names alone are worth telling.
                paragraphs.append(await detail(client, peer, check))
    return legible("\n\n".join(filter(None, paragraphs)))


async def _runs(client: Client, peer: str, commit: str) -> list[Check]:
    with suppress(Forbidden):
        return [_run(run) for run in await client.list(peer, f"/commits/{commit}/check-runs", "check_runs")]
    # A fine-grained token cannot be given check runs, but it can be given the jobs of GitHub Actions.
    runs = await client.list(peer, "/actions/runs", "workflow_runs", head_sha=commit)
    latest = {(run["workflow_id"], run["event"]): run for run in sorted(runs, key=lambda run: run["id"])}
    found = []
    for run in latest.values():
        jobs = await client.list(peer, f"/actions/runs/{run['id']}/jobs", "jobs")
        found += [_run(job)._replace(job=job["id"]) for job in jobs] or [_run(run)]
    return found


def _run(run: Json) -> Check:
    output = run.get("output") or {}
    return Check(
        name=run["name"],
        outcome=run.get("conclusion"),
        at=moment(run["completed_at"]) if run.get("completed_at") else None,
        summary="\n\n".join(filter(None, [output.get("title"), output.get("summary")])),
        annotated_run=run["id"] if output.get("annotations_count") else None,
        job=run["id"] if (run.get("app") or {}).get("slug") == "github-actions" else None,
    )


def _status(status: Json) -> Check:
    outcome = None if status["state"] == "pending" else status["state"]
    return Check(status["context"], outcome, moment(status["updated_at"]), status.get("description") or "")


async def _annotations(client: Client, peer: str, check: Check) -> str:
    if not check.annotated_run:
        return ""
    notes = await client.list(peer, f"/check-runs/{check.annotated_run}/annotations")
    failures = [note for note in notes if note["annotation_level"] == "failure"][:10]
    return "\n".join(clip(f"{note['path']}:{note['start_line']}: {note['message']}", 400) for note in failures)


async def _log(client: Client, peer: str, check: Check) -> str:
    if not check.job:
        return ""
    log = _LOG_NOISE.sub("", await client.tail(peer, f"/actions/jobs/{check.job}/logs", 256 * 1024))
    # After the last error comes only the runner's cleaning up.
    before, error, after = log.rpartition("##[error]")
    log = before + after.partition("\n")[0] if error else log
    return fenced(log[-3000:].strip())
