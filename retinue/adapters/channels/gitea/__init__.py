"""The Gitea channel. Forgejo has the same API."""

from retinue.adapters.channels.gitea.channel import Gitea

__all__ = ["Gitea"]
