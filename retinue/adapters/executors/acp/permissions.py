"""Answers the agent's own requests for permission. The sandbox is what confines it; this only decides who is asked."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from retinue.adapters.executors.acp.transcript import Ended, Transcript
from retinue.adapters.executors.base import Turn
from retinue.adapters.sandbox.policy import BOX, WORK

MAX_CARD = 3000


async def decide(turn: Turn, transcript: Transcript, request: dict[str, Any]) -> dict[str, Any]:
    asked = request["toolCall"] if isinstance(request.get("toolCall"), dict) else {}
    # Some agents describe the call only in its updates.
    call = transcript.running.get(str(asked.get("toolCallId")), {}) | {k: v for k, v in asked.items() if v}
    # Never `allow_always` by choice, after which the agent would stop asking.
    kinds = ("allow_once", "allow_always") if await _allowed(turn, transcript, call) else ("reject_once",)
    for kind in kinds:
        for option in _objects(request.get("options")):
            if option.get("kind") == kind:
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


async def _allowed(turn: Turn, transcript: Transcript, call: dict[str, Any]) -> bool:
    policy, given = turn.workspace.policy, call.get("rawInput")
    if call.get("kind") == "fetch" and (host := _host(given)):
        if host in ("localhost", "127.0.0.1") or policy.reaches(host):
            return True
        # Only an open domain lets the fetch work. Asking ends the turn, so a result here is a refusal.
        for tool in turn.tools:
            if tool.name == "open_domain":
                await transcript.use(tool, {"domain": host, "reason": str(given["url"])[:1000]})  # type: ignore[index]
        return False
    outside = _outside(call.get("locations"))
    if call.get("kind") != "fetch" and not (outside and call.get("kind") in ("edit", "delete", "move")):
        return True
    shown = json.dumps({"title": call.get("title"), "paths": outside, "input": given}, sort_keys=True)
    if len(shown) > MAX_CARD:
        return False
    if not await turn.permit(None, shown):
        raise Ended(None)
    return True


def _outside(locations: Any) -> list[str]:
    paths = [Path(os.path.normpath(WORK / str(at.get("path")))) for at in _objects(locations)]
    return [str(path) for path in paths if not (path.is_relative_to(BOX) or path.is_relative_to("/tmp"))]


def _host(given: Any) -> str | None:
    try:
        return urlsplit(str(given["url"])).hostname
    except (KeyError, TypeError, ValueError):
        return None


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
