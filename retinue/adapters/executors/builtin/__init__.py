"""The built-in executor: pydantic-ai with its harness's file tools, checkpointed after every reply and tool result."""

from retinue.adapters.executors.builtin.turn import run_turn

__all__ = ["run_turn"]
