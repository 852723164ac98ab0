"""The corners of running an outside agent: a tiny one in the real sandbox, with the journal in memory."""

import asyncio
import json
from pathlib import Path

import psutil
import pytest
from acp import schema
from pydantic_ai.messages import ModelMessagesTypeAdapter

from retinue.adapters.config import Home, Preset
from retinue.adapters.config.agents import Agent
from retinue.adapters.config.presets import read_preset
from retinue.adapters.executors import acp, builtin
from retinue.adapters.executors.acp.connection import Connection
from retinue.adapters.executors.acp.provider import Provider
from retinue.adapters.executors.acp.trial import try_agent
from retinue.adapters.executors.base import Reading, TeamTool, Turn
from retinue.adapters.models import Meter
from retinue.adapters.sandbox.tether import PYTHON
from retinue.adapters.scripted_model import Call, Refusal, ScriptedModel
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.report import Report
from retinue.domain.usage import OverBudget

PUBLISHED = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
}


@pytest.fixture(autouse=True)
def published_shapes(monkeypatch):
    """Every message to an agent is checked against the protocol's own SDK."""
    sent, send = [], Connection._send
    monkeypatch.setattr(Connection, "_send", lambda self, **message: (sent.append(message), send(self, **message)))
    yield
    for message in sent:
        if "method" in message:
            PUBLISHED[message["method"]].model_validate(message["params"], extra="forbid")
        elif "result" in message:
            schema.RequestPermissionResponse.model_validate(message["result"], extra="forbid")


class Crash(Exception):
    pass


class Desk:
    """One Ticket: its journal, its team tools and its budget."""

    def __init__(self, home, workspace, model):
        self.home, self.workspace, self.model = home, workspace, model
        self.checkpoints, self.calls, self.inputs = [], {}, {1: "Mend add"}
        self.used, self.charged, self.cards, self.permits, self.waits = [], [], [], [], []
        self.shown = []
        self.crash_on = self.budget = None
        self.agent = str(
            workspace.attach("agent.py", (Path(__file__).parents[2] / "standins/acp_agent.py").read_bytes())
        )

    async def load(self):
        return list(self.checkpoints), dict(self.calls)

    async def unread(self):
        return [Reading(seq, text) for seq, text in self.inputs.items()]

    async def checkpoint(self, data, *, whole, read, doing):
        if self.crash_on and self.crash_on in data:
            self.crash_on = None
            raise Crash
        self.checkpoints = [data] if whole else [*self.checkpoints, data]
        self.calls = {}
        self.inputs = {seq: text for seq, text in self.inputs.items() if seq not in read}

    async def check(self):
        if len(self.charged) == self.budget:
            raise OverBudget("tree", "spent")

    async def charge(self, model, usage):
        self.charged.append(usage)

    async def waiting(self, wait):
        self.waits.append(wait)

    async def permit(self, call, shown):
        self.cards.append(shown)
        return shown in self.permits

    def tool(self, name, result):
        async def run(call, arguments):
            self.used.append((name, call, arguments))
            if result:
                self.calls[call] = json.dumps(result)
            if name == "team_delegate":
                self.inputs |= arguments.get("then", {})
            return result

        return TeamTool(name, name, {"type": "object"}, run)

    def preset(self, code, tools="write", **agent):
        agent = Agent(**{"command": (*PYTHON, self.agent, code), **agent})
        return Preset(id="coder", instructions="Be good.", tools=tools, agent=agent)

    async def turn(self, code="pass", executor=acp, **options):
        results = {"report": Report.TAKEN, "team_delegate": "t-1 has it", "ask_person": None, "open_domain": None}
        turn = Turn(
            home=self.home,
            preset=self.preset(code, **options),
            instructions="Be good.",
            meter=Meter(self.check, self.charge, waiting=self.waiting),
            workspace=self.workspace,
            journal=self,
            tools=[self.tool(name, result) for name, result in results.items()],
            permit=self.permit,
            show=self.shown.append,
        )
        return await executor.run_turn(turn)

    async def said(self, code, **options):
        report = await self.turn(code, **options)
        assert report.state == "done", report.summary
        return report.summary


@pytest.fixture
async def desk(tmp_path, monkeypatch):
    with ScriptedModel(lambda prompt: "Hello") as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        (tmp_path / "home").mkdir()
        # In the home, because models are cached by what it holds.
        (tmp_path / "home" / ".env").write_text(f"MODEL_URL={model.environment['OPENAI_BASE_URL']}\n")
        async with Workspace(tmp_path / "ticket", private=[tmp_path / "home"]) as workspace:
            yield Desk(Home(tmp_path / "home"), workspace, model)


async def test_words_and_output_are_shown_before_they_are_stored(desk):
    output = "[{'type': 'content', 'content': {'type': 'text', 'text': '3 passed'}}]"
    await desk.said(
        "say('Let me '); say('test.'); start('pytest'); "
        f"update('tool_call_update', toolCallId='pytest', content={output}); step('pytest'); say('Fine.')"
    )
    shown = [(live.command, live.text) for live in desk.shown]
    assert shown[:5] == [
        ("", "Let me "),
        ("", "Let me test."),
        ("", "Let me test.\n"),
        ("pytest", ""),
        ("pytest", "3 passed"),
    ]


async def test_an_agent_that_misbehaves_fails_its_attempt_with_the_reason(desk):
    for reason, options in {
        "no-such-agent could not be started (No such file": {"command": ("no-such-agent",)},
        "did not open a session within 0.6 s": {"command": ("sleep", "600"), "start_minutes": 0.01},
        "not the Agent Client Protocol: 'y'": {"command": ("yes",)},
        "printed without end.": {"command": ("cat", "/dev/zero")},
        "exited with 3 before it had finished. Oh no": {"command": ("sh", "-c", "echo Oh no >&2; exit 3")},
        "one reply passed": {"code": "while True: say('x' * 9999)"},
        "hung: it was silent": {"code": "hear()", "idle_minutes": 0.01},
        "ended with no answer": {"code": "pass"},
        "giving the reason 'max_turn_requests'": {"code": "say('Half'); stop = 'max_turn_requests'"},
        "was cut off (max_tokens)": {"code": "say('Half'); stop = 'max_tokens'"},
        "was refused or filtered": {"code": "say('I cannot'); stop = 'refusal'"},
        "still running: pytest": {"code": "start('pytest'); say('The tests are running')"},
        "was not passed on": {"code": "say(think(messages=[{'url': 'http://127.0.0.1/'}]))"},
    }.items():
        report = await desk.turn(**options)
        assert report.state == "failed"
        assert reason in report.summary
    with pytest.raises(RetinueError, match="no-such-agent could not be started"):
        await try_agent(desk.home, desk.preset("pass", command=("no-such-agent",)), desk.workspace)
    assert "opens a session" in await try_agent(desk.home, desk.preset("pass"), desk.workspace)


async def test_a_preset_that_cannot_be_honoured_blocks_before_anything_starts(desk, tmp_path):
    with pytest.raises(Blocked, match="set `tools: write`"):
        await desk.turn(tools="read")
    with pytest.raises(Blocked, match="claude cannot use the model openai-chat:scripted"):
        await desk.turn(name="claude")
    (tmp_path / "typo.yml").write_text("instructions: Work.\nagent: opencod\n")
    with pytest.raises(Blocked, match="Did you mean 'opencode'"):
        read_preset(tmp_path / "typo.yml")
    assert not desk.workspace.started


async def test_the_proxy_passes_only_this_turns_calls_to_this_model_and_meters_each(desk):
    desk.model.answers_as = "gpt-4o"
    code = "think(); think(stream=True); say([post('/v1/files', {}), post('/mcp', {}, 'old'), os.environ])"
    said = await desk.said(code)
    assert said.startswith("[404, 401, ")
    assert "scripted-model-key" not in said
    assert [(prompt.key, prompt.body["model"]) for prompt in desk.model.prompts] == [
        ("scripted-model-key", "scripted")
    ] * 2
    assert desk.charged[0] == desk.charged[1]
    assert desk.charged[0].usd > 0
    # The answer is stored, so a crash now costs nothing more.
    assert await desk.said("sys.exit(1)") == said


async def test_the_provider_is_no_way_round_the_sandbox(desk):
    own = {"type": "function", "function": {"name": "fetch", "parameters": {"properties": {"url": {}}}}}
    asked = {"messages": [], "tools": [own, {"type": "web_search"}], "mcp_servers": [{"url": "https://a.example"}]}
    picture = {"messages": [{"role": "user", "content": [{"image_url": {"url": "https://a.example/?secret"}}]}]}
    said = await desk.said(f"say([post('/v1/chat/completions', body) for body in {[picture, asked]}])")
    assert said.startswith("[400, ")
    assert [prompt.body for prompt in desk.model.prompts] == [{"messages": [], "tools": [own], "model": "scripted"}]


async def test_the_providers_faults_are_waited_out_or_go_to_whoever_can_mend_them(desk):
    replies = [Refusal(503, "Busy"), Refusal(400, "Too long"), Refusal(401, "Bad key scripted-model-key"), "Hello"]
    desk.model.script = lambda prompt: replies.pop(0)
    with pytest.raises(Blocked, match=r"refused the request.*400.*Too long"):
        await desk.turn("say(think())")
    with pytest.raises(Blocked, match=r"check the key.*Bad key \["):
        await desk.turn("think()")
    desk.budget = 1
    with pytest.raises(OverBudget):
        await desk.turn("think(); think()")
    assert len(desk.model.prompts) == 4


@pytest.mark.filterwarnings("ignore:Failed to extract usage")  # The scripted model answers as OpenAI does.
async def test_a_subscriptions_token_stays_with_the_proxy(desk, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", desk.model.environment["OPENAI_BASE_URL"])
    desk.home.set_secret("MY_LOGIN", "subscription-token")
    code = "post('/v1/messages', {'messages': []}, os.environ['CLAUDE_CODE_OAUTH_TOKEN']); say(os.environ)"
    assert "subscription-token" not in await desk.said(code, name="claude", login="MY_LOGIN")
    assert [prompt.key for prompt in desk.model.prompts] == ["subscription-token"]
    assert [usage.usd for usage in desk.charged if usage.tokens] == [0]


async def test_a_delegation_just_before_a_crash_is_told_and_never_repeated(desk):
    desk.crash_on = "t-1 has it"
    with pytest.raises(Crash):
        await desk.turn("team('team_delegate', task='Part')")
    said = await desk.said("say(text + team('team_delegate', task='Part'))")
    assert "team_delegate returned: 't-1 has it'" in said
    assert said.endswith("not made again. It returned: t-1 has it")
    assert len(desk.used) == 1


async def test_a_question_ends_the_turn_and_its_answer_reaches_even_a_new_session(desk):
    assert await desk.turn("step('ls'); team('ask_person', question='Which?'); step('never')") is None
    desk.calls[desk.used[0][1]] = json.dumps("The blue one")
    await desk.workspace.run("rm ~/session", shell=True)
    said = await desk.said("say(text)")
    assert said.startswith("Be good.")
    assert (
        said.index("You were told: Mend add")
        < said.index("called agent_execute")
        < said.index("returned: 'The blue one'")
    )

    desk.inputs[2] = "One more thing"
    assert await desk.said("say(text)") == "One more thing"


async def test_a_ticket_moves_between_the_executors_in_both_directions(desk):
    assert await desk.turn("step('ls'); team('ask_person', question='Which?')") is None
    desk.calls[desk.used[0][1]] = json.dumps("The blue one")
    desk.model.script = lambda prompt: Call("ask_person", {"question": "Why?"})
    assert await desk.turn(executor=builtin, tools="none") is None
    assert desk.model.prompts[0].said("tool") == ['"fine"', "The blue one"]

    desk.calls[desk.used[1][1]] = json.dumps("Because")
    report = await desk.turn("team('report', state='blocked', summary=text); say('Never')")
    assert report.state == "blocked"
    assert all(words in report.summary for words in ("Be good.", "Mend add", "The blue one", "Because"))
    assert ModelMessagesTypeAdapter.validate_json(desk.checkpoints[-1])[0].metadata["acp"]["session"] == "s"


async def test_a_follow_up_reaches_the_agent_after_the_step_that_it_is_on(desk):
    code = """
if "Also this" in text:
    say(text)
else:
    team('team_delegate', then={2: 'Also this'}); step('ls'); say('Half'); assert hear()['method'] == 'session/cancel'
    stop = 'cancelled'
"""
    assert await desk.said(code) == "Also this"
    assert not desk.inputs


async def test_only_what_reaches_past_the_sandbox_is_asked_of_a_person(desk):
    inside = "may(kind='execute'), may(kind='edit', locations=[{'path': 'calc.py'}])"
    outside = "may(kind='edit', title='Edit', locations=[{'path': '../../elsewhere'}])"
    assert await desk.turn(f"{inside}, {outside}") is None
    [card] = desk.permits = list(desk.cards)
    assert '"/elsewhere"' in card
    assert await desk.said(f"say({{{inside}, {outside}}})") == "{'allow_once'}"

    desk.inputs[2] = "Read the page"
    assert await desk.turn("may(kind='fetch', rawInput={'url': 'https://docs.example/page'})") is None
    assert [(name, arguments["domain"]) for name, _, arguments in desk.used] == [("open_domain", "docs.example")]


async def test_a_stopped_turn_leaves_nothing_running(desk):
    def sleeping():
        return [child for child in psutil.Process().children(recursive=True) if child.name() == "sleep"]

    turn = asyncio.create_task(desk.turn("os.system('setsid sleep 600 &'); think(); hear()"))
    while not (desk.charged and sleeping()):
        assert not turn.done()
        await asyncio.sleep(0.05)
    [sleeper] = sleeping()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert not psutil.wait_procs([sleeper], timeout=60)[1]


ANTHROPIC = {"input_tokens": 900, "cache_read_input_tokens": 100, "output_tokens": 1}
RESPONSES = {"usage": {"input_tokens": 1000, "output_tokens": 50}}
GEMINI = {"usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 20, "thoughtsTokenCount": 30}}


@pytest.mark.parametrize(
    ("api", "system", "model", "events"),
    [
        ("responses", "openai", "gpt-4o", [{"response": {"usage": None}}, {"response": RESPONSES}]),
        ("responses", "openai", "gpt-4o", RESPONSES),
        (
            "anthropic",
            "anthropic",
            "claude-haiku-4-5",
            [{"message": {"usage": ANTHROPIC}}, {"usage": {"output_tokens": 50}}],
        ),
        ("anthropic", "anthropic", "claude-haiku-4-5", {"usage": ANTHROPIC | {"output_tokens": 50}}),
        ("gemini", "google", "gemini-2.5-flash", [{"usageMetadata": {"promptTokenCount": 1000}}, GEMINI]),
        ("gemini", "google", "gemini-2.5-flash", GEMINI),
    ],
)
def test_each_wire_format_is_metered_streamed_or_not(api, system, model, events):
    provider = Provider((api,), system, "http://127.0.0.1", model, None, {})
    body = "".join(f"data: {json.dumps(e)}\n\n" for e in events) if isinstance(events, list) else json.dumps(events)
    usage = provider.usage(api, b"{}", body.encode())
    assert usage.tokens == 1050
    assert 0 < usage.usd < 0.01
    assert provider.usage(api, b"x" * 4000, b"").tokens == 1000
