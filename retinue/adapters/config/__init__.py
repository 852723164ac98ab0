"""The files of a home: team.yml, retinue.yml, .env and presets."""

from retinue.adapters.config.editing import with_chat_moved, with_identity
from retinue.adapters.config.files import read_text
from retinue.adapters.config.home import Home
from retinue.adapters.config.organising import with_occupant, with_requests_moved, with_route, without_route
from retinue.adapters.config.presets import TEMPLATES, Preset, template
from retinue.adapters.config.problems import Problem
from retinue.adapters.config.schema import json_schema
from retinue.adapters.config.settings import ChannelSettings, Models, Settings, read_settings
from retinue.adapters.config.team import Checked, read_team

__all__ = [
    "TEMPLATES",
    "ChannelSettings",
    "Checked",
    "Home",
    "Models",
    "Preset",
    "Problem",
    "Settings",
    "json_schema",
    "read_settings",
    "read_team",
    "read_text",
    "template",
    "with_chat_moved",
    "with_identity",
    "with_occupant",
    "with_requests_moved",
    "with_route",
    "without_route",
]
