"""Choosing a model and its settings, and opening it by name."""

import os
from functools import lru_cache
from typing import Literal

from pydantic_ai import exceptions
from pydantic_ai.models import Model, infer_model
from pydantic_ai.settings import ModelSettings

from retinue.adapters.config import Home, Preset
from retinue.adapters.models.schemas import with_portable_schemas
from retinue.domain.errors import Blocked

Tier = Literal["pro", "lite"]

DEFAULTS: dict[str, dict[Tier, str]] = {
    "ANTHROPIC_API_KEY": {"pro": "anthropic:claude-sonnet-5-5", "lite": "anthropic:claude-haiku-5-5"},
    "OPENAI_API_KEY": {"pro": "openai:gpt-6.2-sol", "lite": "openai:gpt-6-luna"},
    "DEEPSEEK_API_KEY": {"pro": "deepseek:deepseek-v4-pro", "lite": "deepseek:deepseek-flash"},
    "GOOGLE_API_KEY": {"pro": "google:gemini-3.1-pro-preview", "lite": "google:gemini-3.8-flash"},
    "GEMINI_API_KEY": {"pro": "google:gemini-3.1-pro-preview", "lite": "google:gemini-3.8-flash"},
}

# pydantic-ai would otherwise ask its makers' server for news, and print it.
os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")


def model_name(home: Home, tier: Tier) -> str:
    environment, models = home.environment(), home.settings().models
    configured = (models.pro or models.lite) if tier == "pro" else (models.lite or models.pro)
    by_key = next((names[tier] for key, names in DEFAULTS.items() if environment.get(key)), None)
    if name := environment.get("RETINUE_MODEL") or configured or by_key:
        return name
    raise Blocked(
        f"No model key is set: put ANTHROPIC_API_KEY, OPENAI_API_KEY, DEEPSEEK_API_KEY or GOOGLE_API_KEY in "
        f"{home.env_file}, or name a model in RETINUE_MODEL."
    )


def settings_of(preset: Preset) -> ModelSettings:
    """The preset's model settings.

    pydantic-ai puts them in each provider's terms, and leaves out what a model does not take.
    """
    settings = ModelSettings()
    if preset.effort:
        settings["thinking"] = preset.effort
    if preset.max_output_tokens:
        settings["max_tokens"] = preset.max_output_tokens
    return settings


def open_model(home: Home, tier: Tier) -> Model:
    return open_named(home, model_name(home, tier))


def open_named(home: Home, name: str) -> Model:
    try:
        return _open(name, frozenset(home.stored_variables().items()))
    except (exceptions.UserError, ImportError, ValueError) as error:
        cause = str(error).splitlines()[0].partition(" or pass it")[0].rstrip(".")
        raise Blocked(f"The model {name} cannot be used ({cause}); fix {home.env_file} or its name.") from None


@lru_cache(maxsize=8)
def _open(name: str, stored: frozenset[tuple[str, str]]) -> Model:
    # Providers read their key from the environment. It is there only for that moment, so no subprocess inherits it.
    os.environ.update(stored)
    try:
        model = infer_model(name)
    finally:
        for variable, _ in stored:
            del os.environ[variable]
    # By name, so that OpenAI's SDK is imported only by those who use it.
    if any(kind.__name__ == "OpenAIChatModel" for kind in type(model).__mro__):
        from retinue.adapters.models.compatible import lenient

        model = lenient(model)
    return with_portable_schemas(model)
