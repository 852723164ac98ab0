"""Finds and opens channels. They are entry points, so no SDK is imported until its channel is opened."""

from collections.abc import Callable, Mapping
from typing import Any

from retinue.adapters import plugins
from retinue.adapters.channels.base import Channel


def open_channel(name: str, provider: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> Channel:
    return find_provider(name, provider)(name, options, secret)


def find_provider(name: str, provider: str) -> type[Channel]:
    missing = f"Channel '{name}' names the provider '{provider}', which is not installed;"
    kind: type[Channel] = plugins.load("channels", provider, missing)
    return kind
