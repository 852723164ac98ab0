"""GitHub's stand-in and the real Gitea, behind the interface of `platforms`, with pull requests and branches too."""

import re
import time
from contextlib import ExitStack
from functools import cache

from tests import gitea
from tests.chaos.gitea_proxy import GiteaProxy
from tests.chaos.projects import FILES
from tests.chaos.records import Post, Pull, Push, Upload
from tests.standins.github import GitHubStandIn
from tests.standins.github_model import Written


class Forge(ExitStack):
    owner = "approver"

    def __init__(self):
        super().__init__()
        self.pushes = []
        self.chats = {"coder": "acme/app"}

    def ask(self, position, text, document=None):
        self.say(thread := f"{self.name}:{self.people.open_issue('A matter')}", text)
        return thread

    def say(self, thread, text):
        self.people.comment(int(thread.partition(":")[2]), text, mention=True)

    def answer(self, card, request, allow):
        self.say(card.thread, f"/{'allow' if allow else 'deny'} {request}")

    def close_pull(self, number):
        self.people.close(number)

    def branches(self):
        """The files that each has changed since it left main."""
        git = self._git()
        trunk = set(git("rev-list", "--first-parent", "main").split())
        names = set(git("branch", "--format=%(refname:short)").split()) - {"main"}
        return {name: _changed(git, name, trunk) for name in names}

    def _post(self, number, id, bodies):
        stoppable = "To stop it" in _text(bodies[-1])
        return Post(self.name, f"{self.name}:{number}", id, _text(bodies[0]), len(bodies) > 1, stoppable)

    def _pushed(self, request):
        for branch in re.findall(rb"[0-9a-f]{40} refs/heads/([^\0\s]+)", request[:1000]):
            self.pushes.append(Push(branch.decode(), time.monotonic()))


class GitHub(Forge):
    name, repository = "github", "app"

    def __init__(self, folder):
        super().__init__()
        self.people = self.standin = GitHubStandIn(folder)
        self.standin.add_repository("acme/app", FILES)
        self.options = self.standin.options() | {"pollSeconds": "1"}
        self.secrets = self.standin.secrets()
        self.clone_url = self.standin.clone_url()
        self.before_push = lambda ticket: None
        """Called when a Ticket first looks for its pull request, as it does before every push."""
        self._delivering = set()
        server = self.standin.server
        self._serve_api, self._serve_git, server.api, server.git = server.api, server.git, self._api, self._git_call
        self.enter_context(self.standin)

    @property
    def listening(self):
        return self.standin.calls("list_all_comments")

    def posts(self):
        with self.standin.site.changed:
            found = [(each.number, each.id, [*each.versions, each.body]) for each in self.standin.comments()]
        return [self._post(*each) for each in found]

    def uploads(self):
        return []

    def pulls(self):
        return [Pull(self.name, pull.number, pull.branch) for pull in self.standin.pulls]

    def merge(self, number):
        self.standin.merge(number)
        return True

    def _git(self):
        return self.standin.repository().git

    def _api(self, method, target, headers, body):
        if (found := re.search(r"/pulls\?.*head=[^&]*(t-\w{8})(&|$)", target)) and found[1] not in self._delivering:
            self._delivering.add(found[1])
            self.before_push(found[1])
        return self._serve_api(method, target, headers, body)

    def _git_call(self, method, target, headers, body):
        if target.endswith("/git-receive-pack"):
            self._pushed(body)
        return self._serve_git(method, target, headers, body)


class Gitea(Forge):
    name, repository = "gitea", "site"

    def __init__(self, folder):
        super().__init__()
        server = self.enter_context(gitea.GiteaServer(folder))
        self.people = gitea.Gitea(server, folder / "people.git")
        self.people.add_repository("acme/app", FILES)
        self.standin = self.enter_context(GiteaProxy(server.url, self._pushed))
        self.options = self.people.options() | {"baseUrl": self.standin.url, "pollSeconds": "2"}
        self.secrets = self.people.secrets()
        self.clone_url = f"{self.standin.url}/acme/app.git"

    @property
    def listening(self):
        return "list_all_comments" in self.standin.seen

    def posts(self):
        return [self._post(number, id, bodies) for id, (number, bodies) in list(self.standin.comments.items())]

    def uploads(self):
        return [Upload(self.name, file.name, file.data) for file in self.standin.uploads]

    def pulls(self):
        return [Pull(self.name, pull["number"], pull["head"]["label"]) for pull in self.standin.pulls]

    def merge(self, number):
        """False while Gitea is still finding out whether it can."""
        url, person = f"/api/v1/repos/acme/app/pulls/{number}/merge", (self.owner, gitea.PASSWORD)
        return self.people.server.http.post(url, auth=person, json={"Do": "merge"}).is_success

    def _git(self):
        return self.people.fetch()


@cache
def _text(body):
    return Written(id=0, user="", body=body, created_at="", updated_at="").text


def _changed(git, branch, trunk):
    start = next(commit for commit in git("rev-list", "--first-parent", branch).split() if commit in trunk)
    return {file: git("show", f"{branch}:{file}") for file in git("diff", "--name-only", start, branch).split()}
