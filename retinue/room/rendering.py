"""Templates, and the few things that they can do to a value. Every value is escaped."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any
from urllib.parse import urlencode

import yaml
from fastapi import Request
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from retinue.domain.memory import may_write
from retinue.domain.scope import Sight
from retinue.domain.text import cards
from retinue.domain.text.voice import Voice
from retinue.domain.usage import Usage
from retinue.domain.values import OPERATOR, Language
from retinue.operations.room.chart import MOODS, STUCK
from retinue.operations.tickets import uploads
from retinue.room import prose

CHINESE: dict[str, str] = yaml.load(Path(__file__).with_name("zh.yml").read_text("utf-8"), yaml.CBaseLoader)


def language_of(request: Request, teams: Language) -> Language:
    """The person's own choice, else their browser's if that is Chinese, else the team's."""
    asked = "zh" if request.headers.get("accept-language", "").startswith("zh") else teams
    return "zh" if request.cookies.get("language", asked) == "zh" else "en"


def render(request: Request, name: str, voice: Voice | None = None, **values: Any) -> str:
    voice = voice or Voice("en")
    language = language_of(request, voice.language)
    voice = voice.speaking(language)
    theme = request.cookies.get("theme")
    return _templates.get_template(f"{name}.html").render(
        _=partial(_translate, language),
        name_of=voice.name_of,
        identified=voice.identified,
        say=voice.word,
        kept=voice.kept,
        proved=partial(cards.findings, voice),
        cautions=partial(cards.cautions, voice),
        label=partial(cards.label, language),
        link=partial(_link, request),
        language=language,
        theme=theme if theme in ("light", "dark") else "auto",
        here=_link(request),
        path=request.url.path,
        nonce=token_hex(8),
        **values,
    )


def _translate(language: Language, words: str, **values: object) -> str:
    translated = CHINESE.get(words, words) if language == "zh" else words
    return translated.format(**values) if values else translated


def _link(request: Request, **changes: object) -> str:
    """The URL of this page, with some query parameters changed."""
    query = urlencode({name: value for name, value in {**request.query_params, **changes}.items() if value})
    return f"{request.url.path}?{query}" if query else request.url.path


def _money(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.01 or not usd else "<$0.01"


def _compact(number: float) -> str:
    scale, unit = next((each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if number >= each[0]), (1, ""))
    return f"{number / scale:.{1 if number < 100 * scale else 0}f}".removesuffix(".0") + unit


def _cost(usage: Usage) -> str:
    return _money(usage.usd) if usage.usd else f"{_compact(usage.tokens)} tok" if usage.tokens else ""


def _time(at: datetime, kind: str = "ago") -> Markup:
    """The page's script puts it in the reader's own time."""
    at = at.astimezone(UTC)
    return Markup('<time class="{}" datetime="{}">{}</time>').format(kind, at.isoformat(), f"{at:%Y-%m-%d %H:%M} UTC")


_templates = Environment(
    loader=PackageLoader("retinue.room"), autoescape=True, undefined=StrictUndefined, auto_reload=False
)
_templates.trim_blocks = _templates.lstrip_blocks = True
_templates.globals.update(
    Sight=Sight, OPERATOR=OPERATOR, MOODS=MOODS, STUCK=STUCK, may_write=may_write, uploads=uploads
)
_templates.filters.update(
    markdown=prose.markdown,
    linked=prose.linked,
    money=_money,
    compact=_compact,
    cost=_cost,
    time=_time,
)
