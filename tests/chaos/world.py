"""Everything outside Retinue: four platforms, the model, and the ledger in which the action notes its runs."""

import sys
import time
from contextlib import ExitStack

from tests.chaos import projects
from tests.chaos.agents import Model
from tests.chaos.forges import Gitea, GitHub
from tests.chaos.platforms import Feishu, Telegram
from tests.chaos.records import SLOTS, TREE_TICKETS, TREE_TOKENS, Records, Run
from tests.installation import agent, department
from tests.standins.json_http import JsonStandIn

ACTION = """\
import http.client, os, sys
ledger = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
ledger.request("POST", "/%s/%d" % (sys.argv[2], os.getppid()))
ledger.getresponse()"""


class Ledger(JsonStandIn):
    def __init__(self):
        super().__init__()
        self.runs = []
        self.watch = lambda worker: None

    def answer(self, call):
        _, job, worker = call.path.split("/")
        self.runs.append(Run(job, time.monotonic()))
        self.watch(int(worker))
        return 200, {}


class World(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.github, self.gitea = self.forges = [
            self.enter_context(each(folder / each.name)) for each in (GitHub, Gitea)
        ]
        chats = [self.enter_context(each()) for each in (Telegram, Feishu)]
        self.platforms = {platform.name: platform for platform in (*chats, *self.forges)}
        self.model, self.ledger = self.enter_context(Model()), self.enter_context(Ledger())
        self.history = projects.with_history(folder / "history")
        self.jobs, self.answers, self.absences, self.trials, self._first_seen = [], [], [], [], {}

    @property
    def environment(self):
        secrets = (platform.secrets for platform in self.platforms.values())
        return self.model.environment | {name: value for each in secrets for name, value in each.items()}

    @property
    def team(self):
        """Each platform has a coder of its own, or the few slots of one would hold everything up."""
        run = [sys.executable, "-IS", "-c", ACTION, str(self.ledger.server_port), "{job}"]
        team = department()
        team["positions"] += [agent(id, teamId="team") for id in ("helper", *(f"coder-{n}" for n in self.platforms))]
        return team | {
            "policy": {
                "owners": [f"{name}:{platform.owner}" for name, platform in self.platforms.items()],
                "approvalTimeoutMinutes": 60,
                "budget": {"tickets": TREE_TICKETS, "tokens": TREE_TOKENS},
            },
            "acl": {"memberConcurrencyMax": SLOTS},
            "routes": [
                {"channel": name, "peerId": str(chat), "target": position.replace("coder", f"coder-{name}")}
                for name, platform in self.platforms.items()
                for position, chat in platform.chats.items()
            ],
            "actions": {"deploy": {"run": run, "arguments": {"job": {}}}},
            "repositories": {forge.repository: {"url": forge.clone_url, **projects.COMMANDS} for forge in self.forges},
        }

    def records(self, *, final=False):
        """Only the final ones have what is slow to read."""
        posts = [post for platform in self.platforms.values() for post in platform.posts()]
        now = time.monotonic()
        return Records(
            jobs=self.jobs,
            posts=[post._replace(at=self._first_seen.setdefault((post.platform, post.id), now)) for post in posts],
            answers=self.answers,
            runs=list(self.ledger.runs),
            hearings=list(self.model.hearings),
            absences=self.absences,
            pulls=[pull for forge in self.forges for pull in forge.pulls()],
            pushes=[push for forge in self.forges for push in forge.pushes],
            uploads=[upload for platform in self.platforms.values() for upload in platform.uploads()],
            trials=self.trials,
            branches={name: files for forge in self.forges if final for name, files in forge.branches().items()},
        )
