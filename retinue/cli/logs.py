"""Warnings: one line each on the terminal, and in full in the home. A service can log JSON instead."""

import json
import logging
import os
import sys
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from typing import Any

from retinue.adapters.config import Home
from retinue.adapters.secrets import redact
from retinue.cli.terminal import output_log, warn
from retinue.domain.errors import RetinueError
from retinue.domain.values import clip

EXTRAS = ("ticket", "state", "position")


class _Redacting(logging.Formatter):
    def __init__(self, home: Home) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._home = home
        self._secrets: tuple[dict[str, str], set[str]] = dict(os.environ), set()

    def format(self, record: logging.LogRecord) -> str:
        return self.clean(super().format(record))[0]

    def clean(self, *texts: str) -> list[str]:
        try:
            environment = self._home.environment()
            self._secrets = environment, self._secrets[1]
            # Channels also name ids, and a short one would be found inside other words.
            named = {name for name in self._home.settings().variables() if len(environment.get(name, "")) >= 8}
            self._secrets = environment, named
        except RetinueError:
            pass  # A file is being edited; what was last read of it stands.
        return [redact(text, *self._secrets) for text in texts]


class _Json(_Redacting):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            **_ids(record),
            **{name: getattr(record, name, None) for name in EXTRAS if hasattr(record, name)},
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        present = {name: str(value) for name, value in fields.items() if value}
        # Before encoding, which would spell a secret another way.
        return json.dumps(dict(zip(present, self.clean(*present.values()), strict=True)))


class _OneLine(logging.Handler):
    def __init__(self, redacting: _Redacting) -> None:
        super().__init__()
        self._clean = redacting.clean

    def emit(self, record: logging.LogRecord) -> None:
        line, error = self._clean(_message(record), repr(record.exc_info[1]) if record.exc_info else "")
        warn(f"{line}: {clip(error, 200)}; see retinue.log in the home." if error else line)


def keep_log(home: Home, *, structured: bool = False) -> None:
    redacting = _Redacting(home)
    file = home.path / "retinue.log"
    in_full = RotatingFileHandler(file, maxBytes=10_000_000, backupCount=1, encoding="utf-8", delay=True)
    in_full.setFormatter(redacting)
    in_full.setLevel(logging.WARNING)
    shown = _log_json(home) if structured else _OneLine(redacting)
    logging.basicConfig(level=logging.WARNING, handlers=[shown, in_full], force=True)


def _log_json(home: Home) -> logging.Handler:
    """A handler that logs JSON. It also takes what would otherwise be printed, so that every line is an object."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(home))
    logging.getLogger("retinue").setLevel(logging.INFO)
    output_log.handlers, output_log.propagate = [handler], False
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: output_log.critical("Retinue has crashed.", exc_info=error)
    return handler


def _message(record: logging.LogRecord) -> str:
    # Temporal ends its messages with a dictionary of ids.
    return record.getMessage().partition(" ({")[0] if record.name.startswith("temporalio") else record.getMessage()


def _ids(record: logging.LogRecord) -> dict[str, Any]:
    ids = getattr(record, "temporal_activity", None) or getattr(record, "temporal_workflow", None) or {}
    # Not imported here, since most commands never load the SDK.
    activity = sys.modules.get("temporalio.activity")
    if not ids and hasattr(activity, "in_activity") and activity and activity.in_activity():
        ids = vars(activity.info())
    workflow = ids.get("workflow_id") or ""
    return {
        "workflow": workflow,
        "activity": ids.get("activity_type"),
        "ticket": workflow.startswith("t-") and workflow,
    }
