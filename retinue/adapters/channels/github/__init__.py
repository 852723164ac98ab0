"""The GitHub channel, on httpx and raw JSON: models made from GitHub's schema reject many real payloads."""

from retinue.adapters.channels.github.channel import GitHub

__all__ = ["GitHub"]
