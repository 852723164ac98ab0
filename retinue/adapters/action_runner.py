"""Running an approved action: in the home, with no shell, and with only the secrets that it names."""

import asyncio
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from retinue.adapters.config import Home
from retinue.adapters.machine import inherited
from retinue.adapters.secrets import redact
from retinue.domain.checks import COMMAND_NOT_FOUND, CheckResult
from retinue.domain.config.actions import argv
from retinue.domain.subjects import ActionCall
from retinue.domain.values import clip_middle

KEPT_BYTES = 1_000_000


def environment(home: Home, call: ActionCall) -> dict[str, str]:
    """The action's environment variables. Raises `Blocked` for a missing secret, before anything has started."""
    return {
        **inherited(),
        **{name: home.secret(name) for name in call.definition.env},
        **{f"RETINUE_ARG_{name.upper()}": value for name, value in call.arguments.items()},
    }


async def run_action(home: Home, call: ActionCall, variables: dict[str, str], export: Path | None) -> CheckResult:
    command = argv(call.definition, call.arguments)
    if export and call.commit:
        variables = variables | {"RETINUE_EXPORT": str(export), "RETINUE_COMMIT": call.commit}
    # A file, not a pipe: if Retinue is killed, a deployment that is under way must not die of a closed pipe.
    with tempfile.TemporaryFile() as log:
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=home.path,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            output = f"{command[0]} could not start in {home.path}: {error.strerror}."
            return CheckResult(command=call.name, exit_code=COMMAND_NOT_FOUND, output=output)
        try:
            await asyncio.wait_for(process.wait(), call.definition.timeout_minutes * 60)
        except TimeoutError:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            log.write(b"\nStopped at its time limit; it may have done part of its work.")
        exit_code = await process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_BYTES))
        output = redact(log.read().decode(errors="replace"), home.environment(), call.definition.env)
    return CheckResult(command=call.name, exit_code=exit_code, output=clip_middle(output, 8000))
