"""Start a sandbox around the runner, and talk to it."""

import asyncio
import base64
import contextlib
import itertools
import json
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE
from typing import Any, Self

import python_socks

from retinue.adapters.git.trees import remove_tree
from retinue.adapters.machine import CERTIFICATES
from retinue.adapters.programs import SandboxPrograms, ensure_sandbox
from retinue.adapters.sandbox import apparmor
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.sandbox.runner import FILE_LIMIT
from retinue.adapters.sandbox.stream import Stream
from retinue.adapters.sandbox.tether import PYTHON, StillRunning, Tether, acquire
from retinue.adapters.threads import to_its_end
from retinue.domain.errors import Blocked
from retinue.domain.values import clip

logger = logging.getLogger(__name__)

START_SECONDS = 60
KILL_SECONDS = 10
MAX_REPLY = 2 * FILE_LIMIT

FIXES = {
    "mount proc": "in a container, unmask /proc (Docker: --security-opt systempaths=unconfined)",
    "namespace": "allow unprivileged user namespaces (sysctl user.max_user_namespaces and AppArmor on a host; "
    "--security-opt seccomp=unconfined in Docker)",
    "No space left": "free some space on the disk that holds Retinue's home",
}
"""How to fix a failed start, by the words in bubblewrap's error."""

GATEWAY = "import sys; sys.path += sys.argv[2:]; from retinue.adapters.sandbox.gateway import main; main()"
GATEWAY_PATH = (Path(__file__).parents[3], Path(python_socks.__file__).parents[1])


@dataclass(frozen=True)
class Finished:
    exit_code: int
    output: bytes
    stderr: str
    clipped: bool = False
    """Whether the output was too long, so that its middle is missing."""
    timed_out: bool = False

    @property
    def stdout(self) -> str:
        return self.output.decode(errors="replace")

    @classmethod
    def of(cls, reply: dict[str, Any] | None) -> Self:
        result = _result(reply)
        return cls(**result | {"output": base64.b64decode(result["output"])})


@dataclass(frozen=True)
class Job:
    pid: int
    log: str
    output: str
    """The end of the log."""
    left_out: int
    exit_code: int | None
    """The exit code, or None while the job is still running."""


@dataclass(frozen=True)
class Process:
    """A program that is still running, with its standard input and output."""

    stream: Stream
    _reply: asyncio.Future[dict[str, Any] | None]

    async def finished(self) -> Finished:
        """Wait for the program to end. Raises `OSError` if it never started."""
        return Finished.of(await asyncio.shield(self._reply))


class Sandbox:
    """A running sandbox. Every method raises `WorkspaceUnavailableError` once it has ended."""

    def __init__(self, tether: Tether, programs: SandboxPrograms) -> None:
        assert tether.process.stdin
        assert tether.process.stdout
        self.programs = programs
        self._tether = tether
        self._requests = tether.process.stdin
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._streams: dict[int, Stream] = {}
        self._watchers: dict[int, Callable[[str], None]] = {}
        self._ports: dict[int, Callable[[Stream], object]] = {}
        self._listener = asyncio.create_task(self._listen(tether.process.stdout))

    @classmethod
    async def start(cls, policy: Policy) -> Self:
        """Start a sandbox, ending any earlier one in the same folder. Raises `Blocked` if none can start."""
        programs = await ensure_sandbox(logger.info)
        settings, errors = policy.folder / "sandbox.json", policy.folder / "sandbox.log"
        await stop_sandbox(policy.folder)
        await to_its_end(_lay_out, policy, programs, settings)
        with errors.open("wb") as stderr, _once_the_last_has_ended(policy.folder):
            tether = await Tether.start(
                [*PYTHON, "-c", GATEWAY, settings, *GATEWAY_PATH],
                lock=policy.folder / "sandbox.lock",
                evict=True,
                env={name: os.environ[name] for name in ("PATH", *CERTIFICATES) if name in os.environ},
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                limit=MAX_REPLY,
            )
        sandbox = cls(tether, programs)
        try:
            await asyncio.wait_for(sandbox.on_file("exists", "."), START_SECONDS)
        except BaseException as error:
            await sandbox.close()
            if isinstance(error, (_unavailable(), TimeoutError)):
                raise Blocked(await _start_error(errors.read_text(errors="replace"))) from None
            raise
        return sandbox

    @property
    def alive(self) -> bool:
        return not self._listener.done()

    async def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        interleave: bool = False,
        input: bytes = b"",
        watch: Callable[[str], None] | None = None,
    ) -> Finished:
        """Run a command in the working directory. A timeout or cancellation kills its process group.

        Meanwhile `watch` is given the end of its standard output as that grows.
        """
        data = base64.b64encode(input).decode()
        request, reply = self._request(
            "run", argv=list(argv), env=dict(env or {}), interleave=interleave, input=data, watched=bool(watch)
        )
        if watch:
            self._watchers[request] = watch
        try:
            await asyncio.wait([reply], timeout=timeout)
        finally:
            self._watchers.pop(request, None)
            if timed_out := not reply.done():
                self._send(request, "kill")
        if timed_out:
            await asyncio.wait([reply], timeout=KILL_SECONDS)
            if not reply.done():
                await self.close()
        return replace(Finished.of(await reply), timed_out=timed_out)

    async def job(
        self, command: str, seconds: float, *, service: bool = False, watch: Callable[[str], None] | None = None
    ) -> Job:
        """Run a shell command, and wait up to `seconds` for it to end, or for a service to listen.

        Meanwhile `watch` is given the end of its output as that grows. Cancelling kills it.
        """
        request, reply = self._request("job", command=command, seconds=seconds, service=service)
        if watch:
            self._watchers[request] = watch
        try:
            return Job(**_result(await reply))
        except asyncio.CancelledError:
            self._send(request, "kill")
            raise
        finally:
            self._watchers.pop(request, None)

    @contextlib.asynccontextmanager
    async def spawn(self, argv: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Process]:
        """Run a program for the length of the block, at whose end it is killed with what it started."""
        request, reply = self._request("spawn", argv=list(argv), env=dict(env))
        stream = self._stream(request)
        reply.add_done_callback(lambda _: stream.feed(b""))
        try:
            yield Process(stream, reply)
        finally:
            stream.close()
            await asyncio.wait([reply], timeout=KILL_SECONDS)
            if not reply.done():
                await self.close()

    @contextlib.asynccontextmanager
    async def listen(self, accept: Callable[[Stream], object]) -> AsyncIterator[int]:
        """A port on the sandbox's own loopback whose connections come here, so the host opens none."""
        port = _result(await self._request("listen")[1])
        self._ports[port] = accept
        try:
            yield port
        finally:
            del self._ports[port]

    async def on_file(self, operation: str, path: str, **arguments: Any) -> Any:
        """Do one of the runner's file operations. Paths mean what they mean inside, links included."""
        _, reply = self._request(operation, path=path, **arguments)
        return _result(await reply)

    async def read_bytes(self, path: str) -> bytes:
        return base64.b64decode(await self.on_file("read_bytes", path))

    async def write_bytes(self, path: str, data: bytes) -> None:
        await self.on_file("write_bytes", path, data=base64.b64encode(data).decode())

    async def close(self) -> None:
        """End the sandbox, and return once every process in it is gone."""
        self._end()
        await asyncio.shield(self._listener)

    def _end(self) -> None:
        self._requests.close()
        self._tether.cut()

    def _request(self, operation: str, **arguments: Any) -> tuple[int, asyncio.Future[dict[str, Any] | None]]:
        request, reply = next(self._ids), asyncio.get_running_loop().create_future()
        if self.alive:
            self._send(request, operation, **arguments)
            self._waiting[request] = reply
        else:
            reply.set_result(None)
        return request, reply

    def _send(self, request: int, operation: str, **arguments: Any) -> None:
        if not self._requests.is_closing():
            self._requests.write(json.dumps({"id": request, "operation": operation, **arguments}).encode() + b"\n")

    def _stream(self, request: int) -> Stream:
        def send(data: bytes) -> None:
            self._send(request, "write", data=base64.b64encode(data).decode())
            if not data:
                self._streams.pop(request, None)

        self._streams[request] = Stream(send)
        return self._streams[request]

    def _dispatch(self, message: dict[str, Any]) -> None:
        if "accepted" in message:
            self._ports.get(message["accepted"], Stream.close)(self._stream(message["id"]))
        elif "so_far" in message:
            if watch := self._watchers.get(message["id"]):
                watch(str(message["so_far"]))
        elif "data" in message:
            if stream := self._streams.get(message["id"]):
                stream.feed(base64.b64decode(message["data"]))
        elif not (reply := self._waiting.pop(message["id"])).cancelled():
            reply.set_result(message)

    async def _listen(self, replies: asyncio.StreamReader) -> None:
        try:
            # Commands can tamper with the runner, so a reply that makes no sense ends the sandbox.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                async for line in replies:
                    self._dispatch(json.loads(line))
        finally:
            self._end()
        while await replies.read(2**16):  # asyncio reports an exit only after the output has been read.
            pass
        await self._tether.stop()
        for reply in self._waiting.values():
            if not reply.cancelled():
                reply.set_result(None)


async def stop_sandbox(folder: Path) -> None:
    """End any sandbox that runs in this folder, so that the host may change the folder's files."""
    await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
    with _once_the_last_has_ended(folder), (folder / "sandbox.lock").open("ab", buffering=0) as claim:
        await acquire(claim, evict=True)


@contextlib.contextmanager
def _once_the_last_has_ended(folder: Path) -> Iterator[None]:
    try:
        yield
    except StillRunning:
        raise _unavailable()(f"The last sandbox in {folder} has not ended yet.") from None


def _lay_out(policy: Policy, programs: SandboxPrograms, settings: Path) -> None:
    # Each sandbox has a new /tmp, so that no service finds what the last one left half-written.
    remove_tree(policy.tmp)
    for folder in (policy.box, policy.tmp, policy.folder / "overlay", *policy.readable.values()):
        folder.mkdir(parents=True, exist_ok=True)
    settings.touch(0o600)
    settings.write_text(json.dumps(policy.settings(programs)))


def _unavailable() -> type[Exception]:
    """The error that tells pydantic-ai of an ended sandbox. Importing that takes longer than most commands do."""
    from pydantic_ai.workspaces import WorkspaceUnavailableError

    return WorkspaceUnavailableError


def _result(reply: dict[str, Any] | None) -> Any:
    if reply is None:
        raise _unavailable()("The sandbox has ended. Its files are kept: open the workspace again.")
    if "errno" in reply:
        raise OSError(reply["errno"], reply["error"], reply["path"])
    if "error" in reply:
        raise ValueError(reply["error"])
    return reply["result"]


async def _start_error(said: str) -> str:
    if apparmor.SYMPTOM.search(said):
        return await apparmor.fix()
    fix = next((fix for words, fix in FIXES.items() if words in said), "see what it needs in docs/operating/sandbox.md")
    return f"The sandbox cannot start ({clip(' '.join(said.split()), 400) or 'it did not answer'}): {fix}."
