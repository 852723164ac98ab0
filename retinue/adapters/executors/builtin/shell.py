"""The shell tool. It returns the moment that its command ends, and keeps its logs out of the checkout."""

from typing import Literal

from pydantic_ai import ModelRetry, RunContext, Tool

from retinue.adapters.executors.builtin.text_files import TextFiles
from retinue.adapters.workspace.commands import output_shown_by
from retinue.domain.live import Live

SHELL = "shell"
LONGEST_WAIT = 600


async def _shell(
    context: RunContext[None],
    command: str,
    mode: Literal["foreground", "background"] = "foreground",
    timeout: float = LONGEST_WAIT,
) -> str:
    """Run bash, and get the end of its output. After `timeout` seconds, or at once in `background` mode, the
    command is left running until your turn ends."""
    assert isinstance(context.workspace, TextFiles)
    sandbox = await context.workspace.own.sandbox()
    seconds = 0 if mode == "background" else min(max(timeout, 0), LONGEST_WAIT)
    show = output_shown_by()

    def watch(text: str) -> None:
        show(Live(key=context.tool_call_id or "", kind="output", text=text))

    try:
        job = await sandbox.job(command, seconds, watch=watch)
    except (OSError, ValueError) as error:
        raise ModelRetry(f"The command could not be started: {error}") from None
    earlier = f"[{job.left_out:,} earlier bytes are in {job.log}]" if job.left_out else ""
    running = f"[Still running. It writes to {job.log}; `kill -- -{job.pid}` stops it.]"
    end = running if job.exit_code is None else f"[exit code {job.exit_code}]"
    return "\n".join(filter(None, [earlier, job.output.rstrip("\n"), end]))


SHELL_TOOL = Tool(_shell, name=SHELL, strict=False)
"""Turns share it, as they do the file tools."""
