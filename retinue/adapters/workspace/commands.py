"""Running a repository's own commands in a checkout: `prepare`, `start` and the checks."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import asdict, replace
from pathlib import Path
from posixpath import basename
from uuid import uuid4

from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.runner import JOB_OUTPUT
from retinue.adapters.secrets import blank
from retinue.adapters.workspace.checkout import Checkout, names
from retinue.adapters.workspace.commits import Status
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.reads import Reads, watching
from retinue.domain.checks import TIMED_OUT, CheckResult, inline_secrets, shown
from retinue.domain.detection import LOCK_FILES
from retinue.domain.errors import Blocked, DiskFull
from retinue.domain.live import Live
from retinue.domain.preparation import Preparation, folders_of
from retinue.domain.values import clip_middle
from retinue.domain.warnings import installed_folders

OUTPUT_CHARACTERS = 8000
START_SECONDS = 30

_show: ContextVar[Callable[[Live], None]] = ContextVar("show", default=lambda _: None)


class SetupFailed(Blocked):
    """`prepare` or `start` did not succeed."""

    def __init__(self, step: str, result: CheckResult) -> None:
        super().__init__(
            f"The repository's {step} command `{result.command}` exited with {result.exit_code}: "
            f"fix it in team.yml, and try it with `retinue doctor`.\n{result.output}"
        )
        self.step = step
        self.result = result


@contextmanager
def showing_output(show: Callable[[Live], None]) -> Iterator[None]:
    """Within the block, give `show` the output of each of these commands while it runs, however deep it is started."""
    before = _show.set(show)
    try:
        yield
    finally:
        _show.reset(before)


def output_shown_by() -> Callable[[Live], None]:
    return _show.get()


async def run(
    sandbox: Sandbox,
    command: str,
    seconds: float,
    secrets: Mapping[str, str],
    limit: str = "time limit",
    env: Mapping[str, str] | None = None,
) -> CheckResult:
    """Run a shell command, and return its result for a person to read: clipped, and without secrets."""
    hidden, show, key = {**inline_secrets(command), **secrets}, output_shown_by(), uuid4().hex

    def watch(text: str) -> None:
        if hidden:
            # A line that is cut off, or not finished, may hold part of a secret.
            text = text[text.find("\n") + 1 if len(text.encode()) >= JOB_OUTPUT else 0 : text.rfind("\n") + 1]
        show(Live(key=key, kind="output", text=blank(text, hidden), command=shown(command)))

    argv, variables = ["/bin/bash", "-c", command], {**(env or {}), **secrets}
    try:
        done = await sandbox.run(argv, env=variables, timeout=seconds, interleave=True, watch=watch)
    finally:
        show(Live(key=key, kind="output", text=""))
    output = blank(done.stdout + done.stderr, hidden)
    if done.timed_out:
        output += f"\nStopped at the {limit} of {seconds:g} s."
    exit_code = TIMED_OUT if done.timed_out else done.exit_code
    return CheckResult(command=shown(command), exit_code=exit_code, output=clip_middle(output, OUTPUT_CHARACTERS))


async def prepare(
    checkout: Checkout,
    project: Project,
    last: Preparation,
    secrets: Mapping[str, str],
    *,
    held: Collection[str] = (),
    on_host: Path | None = None,
) -> tuple[Preparation, CheckResult]:
    """Run `prepare` on a checkout of the project's head, and then put back the tracked files that it has changed.

    Before it, the only new files are those `held` back. What it reads can be watched only where the checkout is a
    plain folder `on_host`.
    """
    command, seconds = project.repository.prepare or "", project.repository.limits.prepare_minutes * 60
    tracked = (await project.mirror.files(project.head)).paths
    async with watching(on_host, tracked) if on_host else nullcontext(Reads()) as reads:
        result = await run(checkout.sandbox, command, seconds, secrets, "limit (limits.prepareMinutes)")
    # Those of earlier runs still count, since a warm one may skip what it has built.
    known = result.passed and command == last.command
    read = sorted({*last.read, *reads.paths}) if known and last.read is not None and reads.paths is not None else None
    if not result.passed and "No space left on device" in result.output:
        raise DiskFull(f"while running `{result.command}`")
    status = Status.parse(await checkout.script("status", project.head))
    agents = tuple(path for path in held if path.endswith("/"))
    new = [path for path in status.new if path not in held and not path.startswith(agents)]
    installed = (*last.installed, *installed_folders(new))
    new = [path for path in new if not path.startswith(installed)]
    ignored = await checkout.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    installed += tuple(path for path in new if path.endswith("/"))
    locks = [path for path in new if basename(path) in LOCK_FILES]
    if status.modified or status.deleted:
        await checkout.script("move", project.head)
    preparation = replace(
        last,
        command=command,
        commit=project.head,
        read=read,
        made=await checkout.stamps([path for path in new if not path.endswith("/")]),
        installed=installed,
        ignored=[path for path in names(ignored) if not path.endswith("__pycache__/")],
        rewritten=sorted({*last.rewritten, *status.modified, *locks}.difference(held)),
    )
    return preparation, result


async def is_current(preparation: Preparation, project: Project) -> bool:
    """Whether running `prepare` at the project's head would do what it did before."""
    if preparation.command != project.repository.prepare or not preparation.commit:
        return not project.repository.prepare
    if preparation.commit == project.head or not preparation.command:
        return True
    # The mirror lets go of a commit that a delivery has replaced.
    if not await project.mirror.has(preparation.commit):
        return False
    changes = await project.mirror.changes(preparation.commit, project.head)
    files = await project.mirror.files(preparation.commit)
    folders = folders_of(files.paths) if {"A", "D"} & set(changes.values()) else ()
    return not (preparation.outdated_by(changes, folders) or changes.keys() & files.submodules.keys())


async def start_services(sandbox: Sandbox, project: Project) -> None:
    for command in project.repository.start:
        job = await sandbox.job(command, START_SECONDS, service=True)
        if job.exit_code:
            output = clip_middle(blank(job.output, inline_secrets(command)), OUTPUT_CHARACTERS)
            raise SetupFailed("start", CheckResult(command=shown(command), exit_code=job.exit_code, output=output))


def write_record(file: Path, record: object) -> None:
    """Write a record as JSON, atomically."""
    unfinished = file.with_suffix(f".{os.getpid()}")
    unfinished.write_text(json.dumps(record, default=asdict))
    unfinished.replace(file)


def read_preparation(fields: dict[str, object]) -> Preparation:
    found = Preparation(**fields)  # type: ignore[arg-type]
    return replace(found, made={path: (size, time) for path, (size, time) in found.made.items()})
