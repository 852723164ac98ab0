"""The APIs of Anthropic, OpenAI (Responses and Chat Completions) and Google on loopback, for their real clients."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from uuid import uuid4

from retinue.adapters.scripted_model import Call

INPUT_TOKENS, OUTPUT_TOKENS = 10_000, 100
REFUSAL = "I cannot help with that."


@dataclass(frozen=True)
class Said:
    """A reply, which is written in the form of whichever API was called."""

    text: str = ""
    calls: Sequence[Call] = ()
    ending: str | None = None
    """The provider's own word for it."""
    cached: int = 0
    change: Callable[[Any], Any] = lambda body: body
    """What a server does to the proper body, or to the list of events, before sending it."""


@dataclass(frozen=True)
class Raw:
    body: bytes | dict[str, Any]
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    trickles: bool = False
    """After the body, it sends blank lines for as long as the client listens."""


class ModelProviders(ThreadingHTTPServer):
    def __init__(self, script: Callable[[dict[str, Any]], Said | Raw]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests: list[dict[str, Any]] = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        keys = (f"{name}_API_KEY" for name in ("ANTHROPIC", "OPENAI", "DEEPSEEK", "GOOGLE"))
        self.environment = {
            **dict.fromkeys(keys, f"key-{uuid4().hex}"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), self.url),
            **dict.fromkeys(("OPENAI_BASE_URL", "OLLAMA_BASE_URL"), f"{self.url}/v1"),
        }
        """DeepSeek's client has no such variable."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def answer(self, path: str, asked: dict[str, Any]) -> Raw:
        self.requests.append(asked)
        if isinstance(reply := self.script(asked), Raw):
            return reply
        forms = {
            "/messages": (_anthropic, _events),
            "/responses": (_responses, _responses_events),
            "/completions": (_chat, _chat_events),
            "enerateContent": (_google, lambda body: [body]),
        }
        form, streamed = next(form for end, form in forms.items() if end in path)
        body = form(reply, asked)
        if not (asked.get("stream") or "alt=sse" in path):
            return Raw(reply.change(body))
        events = (
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in reply.change(streamed(body))
        )
        return Raw("".join(events).encode(), headers={"Content-Type": "text/event-stream"})


class _Handler(BaseHTTPRequestHandler):
    server: ModelProviders

    def do_POST(self) -> None:
        raw = self.server.answer(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        with suppress(ConnectionError):
            self.send_response(raw.status)
            for name, value in ({"Content-Type": "application/json"} | raw.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode())
            while raw.trickles and not self.server.closing.wait(0.05):
                self.wfile.write(b"\n")

    def log_message(self, *arguments: Any) -> None:
        pass


def _id() -> str:
    return f"call_{uuid4().hex[:12]}"


def _anthropic(said: Said, asked: dict[str, Any]) -> dict[str, Any]:
    content = [{"type": "text", "text": said.text}] if said.text else []
    content += [{"type": "tool_use", "id": _id(), "name": call.tool, "input": call.arguments} for call in said.calls]
    return {
        "id": uuid4().hex,
        "type": "message",
        "role": "assistant",
        "model": asked["model"],
        "content": content,
        "stop_reason": said.ending or ("tool_use" if said.calls else "end_turn"),
        "usage": {
            "input_tokens": INPUT_TOKENS - said.cached,
            "cache_read_input_tokens": said.cached,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def _events(message: dict[str, Any]) -> list[dict[str, Any]]:
    """Anthropic's client streams whenever the output limit is high."""
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    return [*events, end, {"type": "message_stop"}]


def _responses(said: Said, asked: dict[str, Any]) -> dict[str, Any]:
    content = {"type": "output_text", "text": said.text, "annotations": []}
    if said.ending == "refusal":
        content = {"type": "refusal", "refusal": REFUSAL}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [content]}
    calls = (
        {"type": "function_call", "call_id": _id(), "name": call.tool, "arguments": json.dumps(call.arguments)}
        for call in said.calls
    )
    status = {None: "completed", "refusal": "completed", "failed": "failed"}.get(said.ending, "incomplete")
    return {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": asked["model"],
        "status": status,
        "incomplete_details": {"reason": said.ending} if status == "incomplete" != said.ending else None,
        "output": [*([message] if said.text or said.ending == "refusal" else []), *calls],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": said.cached},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _responses_events(response: dict[str, Any]) -> list[dict[str, Any]]:
    events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item.get("id"), "content_index": 0}
        texts = (part["text"] for part in item.get("content", ()) if "text" in part)
        events += [
            {"type": "response.output_item.added", "item": item | {"content": []}, **at},
            *({"type": "response.output_text.delta", "delta": text, **at} for text in texts),
            *(part | at | {"type": "response.refusal.done"} for part in item.get("content", ()) if "refusal" in part),
            {"type": "response.output_item.done", "item": item, **at},
        ]
    return [*events, {"type": f"response.{response['status']}", "response": response}]


def _chat_events(body: dict[str, Any]) -> list[dict[str, Any]]:
    [choice] = body["choices"]
    calls = [{"index": index, **call} for index, call in enumerate(choice["message"]["tool_calls"] or ())]
    first, *rest = re.findall(r"(?s).{1,5}", choice["message"]["content"] or "") or [None]
    words = [choice["message"] | {"tool_calls": None, "content": first}, *({"content": each} for each in rest)]
    deltas = [*words, *({"tool_calls": [call]} for call in calls)]
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": choice["finish_reason"]}]
    return [body | {"object": "chat.completion.chunk", "choices": [{"index": 0, **each}]} for each in choices]


def _chat(said: Said, asked: dict[str, Any]) -> dict[str, Any]:
    calls = [
        {"id": _id(), "type": "function", "function": {"name": call.tool, "arguments": json.dumps(call.arguments)}}
        for call in said.calls
    ]
    message = {"role": "assistant", "content": said.text or None, "tool_calls": calls or None}
    ending = said.ending or ("tool_calls" if calls else "stop")
    if ending == "refusal":
        message, ending = message | {"refusal": REFUSAL}, "stop"
    return {
        "id": uuid4().hex,
        "object": "chat.completion",
        "created": 1,
        "model": asked["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": said.cached},
            "prompt_cache_hit_tokens": said.cached,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _google(said: Said, asked: dict[str, Any]) -> dict[str, Any]:
    parts = [{"text": said.text}] if said.text else []
    parts += [{"functionCall": {"name": call.tool, "args": call.arguments}} for call in said.calls]
    return {
        "responseId": uuid4().hex,
        "modelVersion": "gemini-3.1-pro-preview",
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": said.ending or "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": said.cached,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
