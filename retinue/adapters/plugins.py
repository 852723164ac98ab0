"""Loads plug-ins. Channels, executors and document providers are entry points, so none is imported until it is used."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from retinue.domain.errors import Blocked


@cache
def load(group: str, name: str, missing: str) -> Any:
    """Import a plug-in by name. `missing` begins the error, which then lists what is installed."""
    installed = entry_points(group=f"retinue.{group}")
    if name not in installed.names:
        raise Blocked(f"{missing} choose one of: {', '.join(sorted(installed.names))}.")
    try:
        return installed[name].load()
    except ModuleNotFoundError as error:
        raise Blocked(
            f"{name} needs the module {error.name}. In a clone, install Retinue with its extra: "
            f"`uv tool install '.[{name}]'`, or `uv sync --extra {name}`."
        ) from None


@cache
def titles(group: str) -> dict[str, str]:
    """Each plug-in's name as people write it, which is that of its class. Nothing is imported."""
    return {each.name: each.attr for each in entry_points(group=f"retinue.{group}")}
