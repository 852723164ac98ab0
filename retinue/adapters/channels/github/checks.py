"""Reads a commit's check runs and statuses, and the annotations and logs of those that failed."""

import re
from contextlib import suppress
from functools import partial

from retinue.adapters.channels.forge.checks import Check, from_status
from retinue.adapters.channels.forge.client import Json, moment
from retinue.adapters.channels.forge.errors import Forbidden, Gone
from retinue.adapters.channels.forge.markdown import fenced
from retinue.adapters.channels.github.client import GitHubClient
from retinue.domain.values import clip

_LOG_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]", re.MULTILINE)


async def read(client: GitHubClient, peer: str, commit: str) -> list[Check]:
    found: list[Check] = []
    with suppress(Forbidden, Gone):
        found += await _runs(client, peer, commit)
    with suppress(Forbidden, Gone):
        statuses = await client.list(peer, f"/commits/{commit}/status", "statuses")
        found += [from_status(status, status["state"]) for status in statuses]
    return found


async def _runs(client: GitHubClient, peer: str, commit: str) -> list[Check]:
    with suppress(Forbidden):
        runs = await client.list(peer, f"/commits/{commit}/check-runs", "check_runs")
        return [_run(client, peer, run) for run in runs]
    # A fine-grained token cannot be given check runs, but it can be given the jobs of GitHub Actions.
    runs = await client.list(peer, "/actions/runs", "workflow_runs", head_sha=commit)
    latest = {(run["workflow_id"], run["event"]): run for run in sorted(runs, key=lambda run: run["id"])}
    found = []
    for run in latest.values():
        jobs = await client.list(peer, f"/actions/runs/{run['id']}/jobs", "jobs")
        found += [_run(client, peer, job, is_job=True) for job in jobs] or [_run(client, peer, run)]
    return found


def _run(client: GitHubClient, peer: str, run: Json, is_job: bool = False) -> Check:
    output, details = run.get("output") or {}, []
    if output.get("annotations_count"):
        details.append(partial(_annotations, client, peer, run["id"]))
    if is_job or (run.get("app") or {}).get("slug") == "github-actions":
        details.append(partial(_log, client, peer, run["id"]))
    return Check(
        name=run["name"],
        outcome=run.get("conclusion"),
        at=moment(run["completed_at"]) if run.get("completed_at") else None,
        summary="\n\n".join(filter(None, [output.get("title"), output.get("summary")])),
        details=tuple(details),
    )


async def _annotations(client: GitHubClient, peer: str, run: int) -> str:
    notes = await client.list(peer, f"/check-runs/{run}/annotations")
    failures = [note for note in notes if note["annotation_level"] == "failure"][:10]
    return "\n".join(clip(f"{note['path']}:{note['start_line']}: {note['message']}", 400) for note in failures)


async def _log(client: GitHubClient, peer: str, job: int) -> str:
    log = _LOG_NOISE.sub("", await client.tail(peer, f"/actions/jobs/{job}/logs", 256 * 1024))
    # After the last error comes only the runner's cleaning up.
    before, error, after = log.rpartition("##[error]")
    log = before + after.partition("\n")[0] if error else log
    return fenced(log[-3000:].strip())
