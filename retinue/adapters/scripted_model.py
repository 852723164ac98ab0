"""A model that follows a script, behind OpenAI's chat API on loopback, so the real client runs against it.

The demo, the tests and the benchmarks use it. A script is a function from what the model was sent to its reply.
"""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from uuid import uuid4


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    code: str | None = None
    retry_after: int | None = None


@dataclass(frozen=True)
class Unfinished:
    """A reply that ends for an abnormal reason, such as `length` or `content_filter`."""

    reply: str | Call | Sequence[Call]
    reason: str = "length"


@dataclass(frozen=True)
class Slow:
    """A reply that, as a stream, stops before its end until `wait` returns."""

    reply: str | Call | Sequence[str | Call]
    wait: Callable[[], object]


Reply = str | Call | Sequence[str | Call] | Refusal | Unfinished | Slow


@dataclass(frozen=True)
class Prompt:
    body: dict[str, Any]
    key: str = ""
    waits: list[Callable[[], object]] = field(default_factory=list)
    """What its answer waits for, after the first piece."""

    def said(self, *roles: str) -> list[str]:
        return [_text(message.get("content")) for message in self.body["messages"] if message["role"] in roles]

    @property
    def instructions(self) -> str:
        return "\n".join(self.said("system", "developer"))

    @property
    def step(self) -> int:
        """How many replies the model has already given in this conversation."""
        return len(self.said("assistant"))

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def deciding(self) -> bool:
        return self.tools == ["decide"]

    @property
    def assessing(self) -> bool:
        return self.tools == ["assess"]

    def holds(self, position: str) -> bool:
        return f"You hold the position {position}" in self.instructions

    @property
    def tokens(self) -> int:
        return (
            len(json.dumps([self.said("system", "developer", "user", "assistant", "tool"), self.body.get("tools")]))
            // 4
        )


class ScriptedModel:
    def __init__(self, script: Callable[[Prompt], Reply]) -> None:
        self.script = script
        self.prompts: list[Prompt] = []
        self.answers_as: str | None = None
        """The model name in its replies, by which they are priced."""
        self.listed: list[str] | None = None
        """The models that it lists. With None it has no list, like many small servers."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.environment = {
            "RETINUE_MODEL": "openai-chat:scripted",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self._server.server_port}/v1",
            "OPENAI_API_KEY": "scripted-model-key",
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, prompt: Prompt) -> tuple[int, dict[str, Any]]:
        self.prompts.append(prompt)
        reply = self.script(prompt)
        if isinstance(reply, Refusal):
            return reply.status, {
                "error": {"message": reply.message, "code": reply.code, "retry_after": reply.retry_after}
            }
        if isinstance(reply, Slow):
            prompt.waits.append(reply.wait)
            reply = reply.reply
        ending = reply.reason if isinstance(reply, Unfinished) else None
        reply = reply.reply if isinstance(reply, Unfinished) else reply
        parts = [reply] if isinstance(reply, str | Call) else reply
        words = [part for part in parts if isinstance(part, str)]
        message: dict[str, Any] = {"role": "assistant", "content": "".join(words) if words else None}
        if not isinstance(reply, str):
            message["tool_calls"] = [_tool_call(part) for part in parts if isinstance(part, Call)]
        ending = ending or ("tool_calls" if "tool_calls" in message else "stop")
        written = len(json.dumps(message)) // 4
        return 200, {
            "id": uuid4().hex,
            "object": "chat.completion",
            "created": 0,
            "model": self.answers_as or prompt.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {
                "prompt_tokens": prompt.tokens,
                "completion_tokens": written,
                "total_tokens": prompt.tokens + written,
            },
        }


def _handler(model: ScriptedModel) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            # A client that was stopped or killed is no longer there to hear.
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            body = json.dumps({"object": "list", "data": [{"id": name} for name in model.listed or ()]}).encode()
            self.send_response(404 if model.listed is None else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self) -> None:
            length = int(self.headers["Content-Length"])
            if len(request := self.rfile.read(length)) < length:
                raise ConnectionResetError
            asked = json.loads(request)
            prompt = Prompt(asked, self.headers.get("Authorization", "").removeprefix("Bearer "))
            status, answer = model.answer(prompt)
            streamed = status == 200 and asked.get("stream")
            body = (_events(answer, asked) if streamed else json.dumps(answer)).encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.send_header("Content-Length", str(len(body)))
            if pause := answer.get("error", {}).get("retry_after"):
                self.send_header("Retry-After", str(pause))
            self.end_headers()
            sent = 0
            for wait in prompt.waits:
                sent = self.wfile.write(body[: body.find(b"\n\n") + 2] if streamed else b"")
                wait()
            self.wfile.write(body[sent:])

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


def _events(answer: dict[str, Any], asked: dict[str, Any]) -> str:
    """The same reply as a stream. As at OpenAI, it has usage only on request."""
    [choice] = answer["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(delta["tool_calls"])]
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
    ]
    if asked.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": answer["usage"]})
    lines = [json.dumps(answer | {"object": "chat.completion.chunk", "usage": None} | chunk) for chunk in chunks]
    return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])


def _tool_call(call: Call) -> dict[str, Any]:
    function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
    return {"id": f"call_{uuid4().hex[:12]}", "type": "function", "function": function}


def _text(content: str | list[dict[str, Any]] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
