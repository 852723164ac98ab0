"""Imported by the process that the API and the workers are forked from, to do once what each would at its start."""

from importlib import import_module

from retinue.domain.values import Value

SLOW_TO_IMPORT = [
    "retinue.cli",
    "retinue.cli.server",
    "retinue.api",
    "retinue.worker",
    "retinue.adapters.channels.feishu.bot",
    "retinue.adapters.channels.gitea",
    "retinue.adapters.channels.github",
    "retinue.adapters.channels.telegram",
    "retinue.adapters.executors.builtin",
    "pydantic_ai.models.openai",
    "openai.resources.chat",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore",
    "retinue.adapters.models.compatible",
    "snowballstemmer",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "temporalio.contrib.pydantic",
    "unittest.mock",
]


def _build(model):
    model.model_rebuild(raise_errors=False)
    for each in model.__subclasses__():
        _build(each)


for name in SLOW_TO_IMPORT:
    import_module(name)
_build(Value)
