"""No tool call is run twice: a finished one is answered from the store, and one that was cut off says so."""

from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic_ai import RunContext, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, ValidatedToolArgs, WrapToolExecuteHandler
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import ToolCallPart, ToolReturnContent

from retinue.adapters.executors.base import Journal
from retinue.domain.errors import Blocked

UNSAFE_TO_REPEAT = ("shell", "edit_file")
# Loading a skill changes the run, which a stored result would not.
ALWAYS_RUN = ("load_capability",)
INTERRUPTED = (
    "This call was interrupted by a restart and was not run again. It may have taken effect in part or in full, "
    "and background jobs are gone. Look at the current state before you repeat it."
)

_result: TypeAdapter[ToolReturnContent] = TypeAdapter(
    ToolReturnContent, config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


@dataclass
class Once(AbstractCapability[None]):
    journal: Journal
    earlier: dict[str, str | None]
    """The results that an earlier turn stored, by call id. None for a call that began and did not finish."""
    self_recording: frozenset[str]

    async def wrap_tool_execute(
        self,
        ctx: RunContext[None],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        id = call.tool_call_id
        if id in self.earlier:
            stored = self.earlier.pop(id)
            return INTERRUPTED if stored is None else _result.validate_json(stored)
        if call.tool_name in self.self_recording or call.tool_name in ALWAYS_RUN:
            return await handler(args)
        if call.tool_name in UNSAFE_TO_REPEAT:
            await self.journal.record(id, None)
        try:
            result = await handler(args)
        except (ModelRetry, ToolFailed, Blocked):
            # The call was refused before it did anything.
            await self.journal.forget(id)
            raise
        await self.journal.record(id, storable(result))
        return result


def storable(result: Any) -> str:
    return _result.dump_json(_content(result)).decode()


def _content(result: Any) -> Any:
    if not isinstance(result, ToolReturn):
        return result
    extra = [result.content] if isinstance(result.content, str) else list(result.content or ())
    return [result.return_value, *extra] if extra else result.return_value
