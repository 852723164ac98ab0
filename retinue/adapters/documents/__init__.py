"""Finds document providers. They are entry points, so none is imported until it is opened."""

from retinue.adapters import plugins
from retinue.adapters.documents.base import Provider


def load_provider(name: str, provider: str) -> type[Provider]:
    """Imports a provider's class. That may take seconds, so call it in a thread."""
    missing = f"documents.{name} names the provider '{provider}', which is not installed. In retinue.yml,"
    kind: type[Provider] = plugins.load("documents", provider, missing)
    return kind
