"""Stories run on a real Retinue: Temporal, SQLite, the sandbox, git and the Telegram SDK.

Each file has its own, since which files a process has run before differs from run to run.
"""

import itertools
import threading
from dataclasses import dataclass

import pytest

from retinue.adapters.scripted_model import ScriptedModel
from tests.browser import chromium, link_for, open_room
from tests.installation import Installation, make_repository, steps
from tests.standins.feishu import FeishuStandIn
from tests.standins.github import GitHubStandIn
from tests.standins.telegram import TelegramStandIn

SECRET = "deploy-secret-7f3a9c"
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
_ids = itertools.count(1000, 10)


@pytest.fixture(scope="session")
def model():
    with ScriptedModel(steps("Done.")) as model:
        yield model


@pytest.fixture(scope="module")
def telegram():
    with TelegramStandIn() as telegram:
        yield telegram


@pytest.fixture(scope="module")
def installation(tmp_path_factory, model, telegram):
    running = Installation(tmp_path_factory.mktemp("shared") / "home", **model.environment)
    running.connect(telegram)
    (running.home / ".env").write_text(f"TELEGRAM_BOT_TOKEN={telegram.token}\nDEPLOY_TOKEN={SECRET}\n")
    yield running.start()
    running.stop()
    log = running.log.read_text()
    assert SECRET not in log
    assert telegram.token not in log


@pytest.fixture
def retinue(installation, model, telegram):
    """The solo team, with nothing open."""
    if installation.process.poll() is not None:
        installation.start()
    installation.connect(telegram)
    installation.configure()
    installation.forget_leftovers()
    model.script = steps("Done.")
    model.prompts.clear()
    yield installation
    installation.stop_everything()


@pytest.fixture
def fresh(tmp_path, model):
    """An empty home, with nothing running."""
    model.script = steps("Done.")
    installation = Installation(tmp_path / "home", **model.environment)
    yield installation
    installation.stop()


@dataclass
class People:
    owner: int
    requester: int
    other: int
    stranger: int
    group: int

    def policy(self, **more):
        allowed = [f"telegram:{self.requester}", f"telegram:{self.other}"]
        return {"owners": [f"telegram:{self.owner}"], "allowed": allowed, **more}


@pytest.fixture
def people(retinue, telegram):
    """New ids for each story, so that none sees another's chats."""
    first = next(_ids)
    people = People(first + 1, first + 2, first + 3, first + 4, -first)
    for user in people.owner, people.requester, people.other:
        telegram.start(user)
    retinue.configure(policy=people.policy())
    return people


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "app", FILES)


@pytest.fixture
def github(retinue, tmp_path):
    """One repository, which is `app` in team.yml. Its name is new, so that no story sees another's cursors."""
    with GitHubStandIn(tmp_path / "github") as github:
        github.add_repository(f"acme/app{next(_ids)}", FILES)
        retinue.add_channel("github", github.options(webhooks=True), github.secrets())
        github.team = {
            "policy": {"owners": ["github:approver"], "allowed": ["github:requester"]},
            "repositories": {"app": {"url": github.clone_url(), "verify": "pytest -q"}},
        }
        retinue.configure(**github.team)
        github.wait_until_listening()
        yield github
        retinue.stop_everything()


@pytest.fixture
def feishu(retinue):
    with FeishuStandIn(app=f"Retinue{next(_ids)}") as feishu:
        feishu.options = {"baseUrl": feishu.url, "appId": feishu.app_id, "pingSeconds": "1", "syncSeconds": "0.5"}
        retinue.add_channel("feishu", feishu.options, {"FEISHU_APP_SECRET": feishu.app_secret})
        feishu.wait_until_connected()
        yield feishu
        retinue.stop_everything()


@pytest.fixture
def enter(retinue):
    """Opens the room in a browser of its own: as the operator, or by a sign-in link."""
    pages = []

    def enter(link=None, **options):
        pages.append(open_room(browser, link or link_for(retinue, "local:operator"), **options))
        return pages[-1]

    with chromium() as browser:
        yield enter
    assert [fault for page in pages for fault in page.faults] == []


class Gate:
    """Holds a model call open until the story lets it go."""

    def __init__(self):
        self.reached = threading.Event()
        self.opened = threading.Event()

    def hold(self, reply):
        self.reached.set()
        self.opened.wait(120)
        return reply

    def wait(self):
        assert self.reached.wait(90), "The model was never called"


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.opened.set()


@pytest.fixture
def deploy(retinue, tmp_path):
    """An action that notes each run in a file."""

    class Deploy:
        log = tmp_path / "runs"
        script = f'echo "$RETINUE_ARG_TARGET" >> {log}; echo "deployed with $DEPLOY_TOKEN"'

        def action(self, then="", **more):
            run = ["sh", "-c", self.script + then]
            return {"deploy": {"run": run, "env": ["DEPLOY_TOKEN"], "arguments": {"target": {}}, **more}}

        @property
        def runs(self):
            return self.log.read_text().split() if self.log.exists() else []

    return Deploy()
