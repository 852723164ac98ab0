"""The executor for outside agents, over the Agent Client Protocol. See `docs/using/executors.md`."""

from retinue.adapters.executors.acp.turn import run_turn

__all__ = ["run_turn"]
