"""A tiny outside agent. It runs in the sandbox, and answers each prompt by running the Python that it was given."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

SESSION = Path.home() / "session"
server = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": str(text)})


def start(title):
    update("tool_call", toolCallId=title, title=title, kind="execute")


def step(title, status="completed", output="fine"):
    start(title)
    update("tool_call_update", toolCallId=title, status=status, rawOutput=output)


def hear():
    return json.loads(sys.stdin.readline() or sys.exit())


def post(path, body, token=None):
    url = server["url"].removesuffix("/mcp") + path
    headers = {"Authorization": f"Bearer {token or os.environ['OPENAI_API_KEY']}"}
    try:
        return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read().decode()
    except urllib.error.HTTPError as error:
        return error.code


def think(**more):
    return post("/v1/chat/completions", {"model": "dearer", "messages": [{"role": "user", "content": "Hi"}], **more})


def team(name, **arguments):
    reply = post("/mcp", {"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
    return json.loads(reply)["result"]["content"][0]["text"]


def may(**call):
    options = [{"optionId": kind, "kind": kind} for kind in ("reject_once", "allow_always", "allow_once")]
    send(id="may", method="session/request_permission", params={"toolCall": call, "options": options})
    return hear()["result"]["outcome"]["optionId"]


def work(text):
    """What real agents do: offer the model a shell and the team tools, run its calls, and pass on whatever it says."""
    listed = json.loads(post("/mcp", {"id": 1, "method": "tools/list"}))["result"]["tools"]
    schemas = {"shell": {"type": "object"}} | {tool["name"]: tool["inputSchema"] for tool in listed}
    tools = [{"type": "function", "function": {"name": name, "parameters": each}} for name, each in schemas.items()]
    messages = [*json.loads(SESSION.read_text() or "[]"), {"role": "user", "content": text}]
    while isinstance(reply := think(messages=messages, tools=tools), str):
        messages.append(message := json.loads(reply)["choices"][0]["message"])
        SESSION.write_text(json.dumps(messages))
        if not message.get("tool_calls"):
            return say(message["content"])
        for call in message["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            result = shell(**arguments) if name == "shell" else team(name, **arguments)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return say(f"API error {reply}")


def shell(command):
    ran = subprocess.run(["sh", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    step(command, "failed" if ran.returncode else "completed", ran.stdout + ran.stderr)
    return ran.stdout + ran.stderr


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True, "mcpCapabilities": {"http": True}}}
    if method == "session/prompt":
        scope = {**globals(), "text": params["prompt"][0]["text"], "stop": "end_turn"}
        exec(sys.argv[1], scope)
        return {"stopReason": scope["stop"]}
    server.update(params["mcpServers"][0])
    if method == "session/load":
        SESSION.read_text()
        say("Replayed. ")
    SESSION.touch()
    return {"sessionId": "s"}


while message := hear():
    if "id" in message:
        try:
            send(id=message["id"], result=answer(message["method"], message["params"]))
        except FileNotFoundError:
            send(id=message["id"], error={"code": -32002, "message": "No such session"})
