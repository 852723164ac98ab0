"""Choosing a model, and the one wrapper that every call goes through."""

from retinue.adapters.models.costs import usage_of
from retinue.adapters.models.meter import Meter, ModelWait
from retinue.adapters.models.metered import ContextOverflow, Metered, RequestRefused
from retinue.adapters.models.names import DEFAULTS, Tier, model_name, open_model, open_named, settings_of
from retinue.adapters.models.replies import UnfinishedReply, unfinished

__all__ = [
    "DEFAULTS",
    "ContextOverflow",
    "Meter",
    "Metered",
    "ModelWait",
    "RequestRefused",
    "Tier",
    "UnfinishedReply",
    "model_name",
    "open_model",
    "open_named",
    "settings_of",
    "unfinished",
    "usage_of",
]
