"""retinue.yml: how this installation runs."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from retinue.adapters.config.problems import listing, read_strictly
from retinue.domain.config.section import (
    VARIABLE,
    Amount,
    Count,
    Fault,
    Location,
    Minutes,
    Section,
    Text,
    Variable,
    shaped,
)
from retinue.domain.config.team import ChannelName, Label
from retinue.domain.errors import RetinueError

_SECRET_KEY = re.compile(r"(token|secret|password|(api|access|aes|encrypt|private|secret|signing)[_-]?key)$", re.I)
# Feishu calls the id of a folder or a table a token. They open nothing.
_FEISHU_IDS = ("appToken", "folderToken", "folderMap")
MAX_RETENTION_DAYS = 10_000
_ON, _OFF = ("true", "yes", "on"), ("false", "no", "off")


Address = Annotated[
    str,
    shaped(
        r"https?://[^\s/@?#]+(/[^\s?#]*)?",
        "This is not a plain web address.",
        "Start it with https:// or http://, and leave out any password or query.",
    ),
]


class Voice(Section):
    """The model that transcribes voice notes, behind OpenAI's transcription API."""

    model: Text
    base_url: Address | None = None
    """The API's URL, up to and including /v1. None means OPENAI_BASE_URL, or else OpenAI's own."""
    key_env: Variable | None = None
    """The variable that holds the API key. None means OPENAI_API_KEY, and with a `base_url` no key."""

    @field_validator("model")
    @classmethod
    def _without_provider(cls, model: str) -> str:
        return model.removeprefix("openai:").removeprefix("openai-chat:")


class Models(Section):
    """Model names as pydantic-ai writes them, by tier."""

    pro: Text | None = None
    lite: Text | None = None
    fallback: tuple[Text, ...] = ()
    """Tried in order when a tier's own model fails."""
    reply_minutes: float = Field(10, gt=0)
    """How long one reply may take, before it is dropped and asked for again."""
    voice: Voice | None = None

    @field_validator("voice", mode="before")
    @classmethod
    def _read_name(cls, voice: Any) -> Any:
        return {"model": voice} if isinstance(voice, str) else voice


class ChannelSettings(Section):
    provider: Text
    options: dict[str, Any] = Field(default_factory=dict)
    """The channel's other keys, as written; its provider checks them."""


class DocumentSettings(Section):
    provider: Text
    options: dict[str, Any] = Field(default_factory=dict)
    """The entry's other keys, as written; its provider checks them."""


HostAndPort = Annotated[
    str, shaped(r"[^\s/@]+:\d{1,5}", "This is not a host and a port.", "Write HOST:PORT, such as 127.0.0.1:7233.")
]


Origin = Annotated[
    str,
    shaped(
        r"https?://[^\s/@?#]+/?", "This is not an origin.", "Write it as https://retinue.example.com, with no path."
    ),
]


class Search(Section):
    provider: Literal["searxng", "brave", "tavily"]
    key_env: Variable | None = None
    """The variable that holds the API key. None means BRAVE_API_KEY or TAVILY_API_KEY, and for SearXNG no key."""
    base_url: Address | None = None
    """The search API's URL. None means the vendor's own."""


class Tls(Section):
    """TLS settings for Temporal. Files are PEM, and a relative path starts at the home."""

    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    server_name: Text | None = None


class Temporal(Section):
    address: HostAndPort | None = None
    """The server's HOST:PORT. None means the embedded server."""
    namespace: Text = "default"
    api_key_env: Variable | None = None
    tls: Tls | None = None
    """The TLS settings. None means on with an API key, and otherwise off."""
    ui: Address | None = None
    """Where people open its web UI."""

    @field_validator("tls", mode="before")
    @classmethod
    def _read_switch(cls, tls: Any) -> Any:
        word = str(tls).lower()
        return {} if word in _ON else None if word in _OFF else tls


class Database(Section):
    url_env: Variable | None = None
    """The variable that holds the database URL. None means SQLite in the home."""
    max_gb: Amount | None = None
    """The room that PostgreSQL's disk has for this database. The owners are warned when a tenth is left."""


class Worker(Section):
    max_turns: Annotated[Count, Field(le=100_000)] = 8
    """How many agent turns one worker runs at a time."""
    labels: tuple[Label, ...] = ()
    """The worker's labels. It also takes the positions that run on one of these."""
    drain_seconds: Amount = 30
    """How long a worker that is told to stop lets the steps under way go on."""
    keep_minutes: Minutes = 1440
    """How long an ended Ticket's workspace is kept for a follow-up."""
    snapshots_gb: Amount = 20
    """How much disk its prepared repositories may take. Beyond that, the least recently used are deleted."""
    low_disk_gb: Amount | None = None
    """The owners are warned when the home's disk has less free. None means 5, or a tenth of a smaller disk."""


class Telemetry(Section):
    logs: Literal["text", "json"] = "text"
    metrics: HostAndPort | None = None
    """The HOST:PORT at which a worker serves Prometheus metrics."""
    traces: Address | None = None
    """An OpenTelemetry collector that takes OTLP over HTTP."""


class Room(Section):
    url: Origin | None = None
    """Where people reach the API, if not on this machine."""


class Settings(Section):
    models: Models = Field(default_factory=Models)
    channels: dict[ChannelName, ChannelSettings] = Field(default_factory=dict)
    documents: dict[Text, DocumentSettings] = Field(default_factory=dict)
    search: Search | None = None
    temporal: Temporal = Field(default_factory=Temporal)
    database: Database = Field(default_factory=Database)
    worker: Worker = Field(default_factory=Worker)
    room: Room = Field(default_factory=Room)
    telemetry: Telemetry = Field(default_factory=Telemetry)
    retention_days: Annotated[Amount, Field(le=MAX_RETENTION_DAYS)] | None = None
    """How many days after its end a Ticket is pruned. None means never."""

    @field_validator("channels", "documents", mode="before")
    @classmethod
    def _gather_options(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        return {name: _entry(name, written or {}) for name, written in entries.items()}

    def variables(self) -> set[str]:
        """Every variable that the file names."""
        return set(_variables(self.model_dump(by_alias=True)))


def read_settings(text: str, name: str = "retinue.yml") -> Settings:
    settings = read_strictly(Settings, text, _faults)
    if isinstance(settings, list):
        raise RetinueError(listing(name, settings))
    return settings


def _entry(name: str, written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    options = {key: value for key, value in written.items() if value is not None}
    return {"provider": options.pop("provider", name), "options": options}


def _variables(written: Any) -> Iterator[str]:
    for key, value in written.items() if isinstance(written, dict) else ():
        yield from [value] if key.endswith("Env") and isinstance(value, str) else _variables(value)


def _faults(data: dict[str, Any]) -> Iterator[Fault]:
    yield from _channel_faults(data)
    if isinstance(temporal := data.get("temporal"), dict):
        yield from _temporal_faults(temporal)
    documents, search = data.get("documents"), data.get("search")
    for name, options in documents.items() if isinstance(documents, dict) else ():
        if isinstance(options, dict):
            yield from _secrets({key: options[key] for key in options if key not in _FEISHU_IDS}, ("documents", name))
    if isinstance(search, dict) and search.get("provider") == "searxng" and not search.get("baseUrl"):
        yield Fault(("search", "provider"), "SearXNG has no address of its own.", "Add baseUrl with your instance's.")


def _temporal_faults(temporal: dict[str, Any]) -> Iterator[Fault]:
    tls = temporal.get("tls")
    off = str(tls).lower() in _OFF
    if not temporal.get("address") and (temporal.get("apiKeyEnv") or (tls is not None and not off)):
        yield Fault(("temporal",), "The embedded server takes no TLS or API key.", "Add your server's address.")
    if off and temporal.get("apiKeyEnv"):
        yield Fault(("temporal", "tls"), "An API key is only sent over TLS.", "Remove this line, or apiKeyEnv.")
    if isinstance(tls, dict) and bool(tls.get("certFile")) != bool(tls.get("keyFile")):
        yield Fault(("temporal", "tls"), "A certificate and its key go together.", "Give both certFile and keyFile.")


def _channel_faults(data: dict[str, Any]) -> Iterator[Fault]:
    channels = data.get("channels")
    for name, options in channels.items() if isinstance(channels, dict) else ():
        if owner := {"local": "the operator", "room": "the team room"}.get(name.casefold()):
            yield Fault(
                ("channels", name), f"The name {name.casefold()} belongs to {owner}.", "Give the channel another name."
            )
        yield from _secrets(options, ("channels", name))


def _secrets(options: Any, at: Location) -> Iterator[Fault]:
    """A fault for each secret that is written out instead of named by its variable."""
    for key, value in options.items() if isinstance(options, dict) else ():
        if value is not None and _SECRET_KEY.search(key):
            fix = f"Put it in the home's .env, and name its variable here with {key}Env."
            yield Fault((*at, key), "A secret must not be written in this file.", fix)
        elif value is not None and key.endswith("Env") and not re.fullmatch(VARIABLE, str(value)):
            fix = "Put the secret in the home's .env as NAME=value, and write only NAME here."
            yield Fault((*at, key), "This is not the name of an environment variable.", fix)
        else:
            yield from _secrets(value, (*at, key))
