import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml

from retinue.adapters.config import Home
from retinue.adapters.config.presets import TEAM_TOOLS
from retinue.adapters.executors.builtin.mcp_client import Connection
from retinue.adapters.executors.builtin.skills import skills
from retinue.adapters.executors.judge import judge
from retinue.adapters.models import Meter, Metered
from retinue.adapters.scripted_model import Call, Refusal, ScriptedModel
from retinue.domain.errors import Blocked
from retinue.operations.tools.catalog import offered
from tests.standins import mcp_notes

SECRET = 'se"cret\\é'


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    home.seed()
    home.set_secret("DEPLOY_TOKEN", SECRET)
    return home


def preset(home, **keys):
    (home.presets_folder / "clerk.yml").write_text(yaml.safe_dump({"instructions": "Keep notes.", **keys}))
    return home.preset("clerk")


def connect(home, **server):
    return Connection(home, preset(home, mcp={"notes": server}), "notes")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"without": ["team_memory_sav"]}, "Did you mean 'team_memory_save'"),
        ({"without": ["shell"]}, "set with `tools`"),
        ({"mcp": {"a_b": {"run": ["x"]}}}, "cannot name a server"),
        ({"mcp": {"a": {}}}, "either remote or a command"),
        ({"mcp": {"a": {"run": ["x"], "tokenEnv": "T"}}}, "either remote or a command"),
        ({"mcp": {"a": {"url": "http://127.0.0.1/mcp?key=hunter2"}}}, "not a plain web address"),
        ({"mcp": {"a": {"url": "http://127.0.0.1/mcp", "token": "hunter2"}}}, "tokenEnv"),
        ({"agent": {"name": "dsh"}, "skills": ["tea"]}, "cannot be given skills"),
    ],
)
def test_a_faulty_preset_is_refused(home, keys, said):
    with pytest.raises(Blocked, match=said) as refusal:
        preset(home, **keys)
    assert "hunter2" not in str(refusal.value)


def test_without_knows_every_team_tool(home):
    org = SimpleNamespace(leads=lambda _: True, team=SimpleNamespace(positions="abc"))
    mandate = SimpleNamespace(strength="explicit", actions=["deploy"])
    ticket = SimpleNamespace(
        position="a", mandate=mandate, private_to=None, parent=None, chats=SimpleNamespace(origin=True)
    )
    ticket.reviewing = ticket.trial = None
    ticket.work = SimpleNamespace(warnings=[SimpleNamespace(kind="secret")])
    everything = offered(
        org,
        ticket,
        home.preset("coder"),
        SimpleNamespace(documents=True, search=True),
        SimpleNamespace(all_written=False),
    )
    assert {tool.name for tool in everything} == set(TEAM_TOOLS)


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ({"run": ["./missing"]}, "missing.*(not found|No such file)"),
        ({"run": ["sh", "-c", 'printf "Bad %s" "$DEPLOY_TOKEN" >&2'], "env": ["DEPLOY_TOKEN"]}, r"Bad \[DEPLOY_TOKEN]"),
        ({"run": ["sh", "-c", "echo garbage; sleep 600"], "startSeconds": 0.5}, "no answer in 0.5 s"),
        ({"run": ["true"], "env": ["UNSET_TOKEN"]}, "UNSET_TOKEN is not set"),
    ],
)
async def test_a_command_that_does_not_serve_says_why(home, server, said):
    with pytest.raises(Blocked, match=said):
        async with connect(home, **server):
            pass


async def test_an_escaped_secret_is_hidden_and_a_death_in_mid_call_blocks(home, tmp_path):
    run = [sys.executable, mcp_notes.__file__, str(tmp_path / "notes")]
    async with connect(home, run=run, env=["DEPLOY_TOKEN"]) as connection:
        assert '"token": "[DEPLOY_TOKEN]"' in await connection.call("whoami", {})
        with pytest.raises(Blocked, match="notes of the preset clerk failed"):
            await connection.call("add", {"text": "die"})


async def test_a_misspelt_safe_tool_is_named(home, tmp_path):
    with mcp_notes.serving(tmp_path / "notes", "token") as url:
        home.set_secret("NOTES", "token")
        with pytest.raises(Blocked, match=r"no tool 'cont'\. Did you mean 'count'"):
            await connect(home, url=url, tokenEnv="NOTES", safe=["cont"]).__aenter__()


async def test_a_broken_skill_is_not_passed_over(home):
    (home.skills_folder / "tea").mkdir(parents=True)
    (home.skills_folder / "tea" / "SKILL.md").write_text("Boil water.")
    with pytest.raises(Blocked, match="frontmatter"):
        await skills(home, preset(home, skills=["tea"]))


async def test_a_call_is_charged_to_the_model_that_answered(home, monkeypatch):
    charged = []

    async def note(*arguments):
        charged.extend(arguments[:1])

    answer = Call("say", {"response": 4})
    with ScriptedModel(lambda prompt: answer if prompt.body["model"] == "spare" else Refusal(401, "No")) as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.delenv(name, raising=False)
            home.set_secret(name, value)
        model = Metered(home, "pro", Meter(note, note), ["nobody:knows", "openai-chat:spare"])
        assert await judge(model, "say", int, "Add.", "2 + 2") == 4
    assert charged == ["spare"]


def test_the_mcp_client_is_imported_only_for_a_preset_that_has_servers():
    modules = "retinue.adapters.executors.builtin, retinue.operations.admin.doctor"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'fastmcp' not in sys.modules"], check=True)
