"""A real Gitea on loopback, and the people who use it. The bot may run in any process.

gitea = Gitea(gitea_server, folder)
gitea.add_repository("acme/app", {"README.md": "Hello"})
...  # start Retinue with gitea.options() and gitea.secrets()
gitea.wait_until_listening()
gitea.open_issue("Fix the greeting", mention=True)
gitea.merge(gitea.wait_for_pull().number)

The server is shared, so a repository's name must be new. Whatever takes `repo` defaults to the first repository.
What is returned is a snapshot: ask again to see a change.
"""

import itertools
import os
import secrets
import subprocess
import sys
import time
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from retinue.adapters import programs
from tests.servers import HOST, Server, _run
from tests.standins.github_model import GIT_ENVIRONMENT, Written

GITEA = programs.Program("gitea", "gitea", "1.25.5", oldest=(sys.maxsize, 0))

BOT, ADMIN, PERSON = "retinue-bot", "operator", "approver"
RIGHTS = {BOT: "write", PERSON: "admin", "requester": "write", "stranger": "read"}
SCOPES = ("write:repository", "write:issue", "read:user")
PASSWORD = "only-for-tests"

_SETTINGS = """\
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$2$50
[service]
DISABLE_REGISTRATION = true
NO_REPLY_ADDRESS = noreply.example.com
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Warn
logger.access.MODE = access
ACCESS_LOG_TEMPLATE = {{{{.Identity}}}} {{{{.Ctx.Req.Method}}}} {{{{.Ctx.Req.URL.Path}}}}
[log.access]
MODE = file
LEVEL = Info
FILE_NAME = {folder}/access.log
; Not UTC, so that dates come with an offset.
[time]
DEFAULT_UI_LOCATION = Asia/Shanghai
"""


class GiteaServer(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"http://{HOST}:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.numbers = itertools.count(1)

    def __enter__(self):
        self.start()
        self._cli("admin", "user", "create", "--admin", "--must-change-password=false",
                  f"--username={ADMIN}", f"--password={PASSWORD}", f"--email={ADMIN}@example.com")  # fmt: skip
        for name in RIGHTS:
            self.add_user(name)
        self.token = self.add_token(BOT)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill()

    def call(self, user, method, path, /, **fields):
        """Calls the API as a user, and fails the test if it is refused."""
        __tracebackhide__ = True
        given = {"params": fields} if method == "GET" else {"json": fields}
        response = self.http.request(method, f"/api/v1{path}", auth=(user, PASSWORD), **given)
        self.http.cookies.clear()
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def add_user(self, name):
        account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.call(ADMIN, "POST", "/admin/users", **account, must_change_password=False)

    def add_token(self, user, scopes=SCOPES):
        return self.call(user, "POST", f"/users/{user}/tokens", name=secrets.token_hex(8), scopes=scopes)["sha1"]

    def _ask(self):
        self.http.get("/api/v1/version").raise_for_status()

    def _cli(self, *arguments):
        subprocess.run([*self._program, *arguments], check=True, capture_output=True, cwd=self.folder)

    def _command(self):
        if not (settings := self.folder / "app.ini").exists():
            settings.write_text(_SETTINGS.format(folder=self.folder, host=HOST, port=self.port))
        gitea = _run(programs._ensure(GITEA, print))
        environment = [
            f"HOME={self.folder}",
            f"PATH={os.environ['PATH']}",
            "GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true",
        ]
        self._program = ["/usr/bin/env", "-i", *environment, gitea, "--config", settings]
        return [*self._program, "web"]


@dataclass(kw_only=True)
class Post(Written):
    number: int
    path: str | None = None
    """Set for an inline comment."""
    line: int | None = None
    """Negative on the old side."""
    review: int | None = None


@dataclass(kw_only=True)
class Review(Post):
    state: str
    """COMMENT, APPROVED, REQUEST_CHANGES or PENDING."""
    commit: str
    comments: list[Post]


@dataclass(kw_only=True)
class Issue(Post):
    """With a `branch`, it is a pull request."""

    title: str
    state: str
    """Open, closed or merged."""
    url: str
    branch: str | None = None
    base: str = ""
    head: str = ""
    draft: bool = False
    merge_commit: str | None = None


def _post(kind, raw, number, **more):
    dates = {"created_at": raw.get("created_at") or raw["submitted_at"], "updated_at": raw["updated_at"]}
    return kind(id=raw["id"], user=raw["user"]["login"], body=raw["body"], number=number, **dates, **more)


def _issue(raw):
    more = {"title": raw["title"], "url": raw["html_url"], "state": "merged" if raw.get("merged") else raw["state"]}
    if "head" in raw:
        more |= {"branch": raw["head"]["label"], "base": raw["base"]["label"], "head": raw["head"]["sha"]}
        more |= {"draft": raw["draft"], "merge_commit": raw["merge_commit_sha"]}
    return _post(Issue, raw, raw["number"], **more)


def _said(body, mention):
    return f"@{BOT} {body}".rstrip() if mention else body


class Gitea:
    login = BOT
    webhook_secret = "gitea-webhook-secret"

    def __init__(self, server, folder):
        self.server = server
        self.url = server.url
        self.token = server.token
        self.repositories = []
        self._folder = Path(folder)

    # Setting up

    def options(self, *, webhooks=False):
        """The channel's entry in retinue.yml, for the repositories added so far."""
        options = {"baseUrl": self.url, "repositories": list(self.repositories), "pollSeconds": "0.3"}
        return options | ({"webhookSecretEnv": "GITEA_WEBHOOK_SECRET"} if webhooks else {})

    def secrets(self):
        return {"GITEA_TOKEN": self.token, "GITEA_WEBHOOK_SECRET": self.webhook_secret}

    def add_repository(self, name=None, files=None, branch="main"):
        """Makes a private repository, and returns its name.

        `files` is the content by path, the folder of a repository whose HEAD is pushed, or False to leave it empty.
        """
        name = name or f"acme/repository{next(self.server.numbers)}"
        owner, _, short = name.partition("/")
        if owner not in [each["name"] for each in self.server.call(ADMIN, "GET", "/orgs")]:
            self.server.call(ADMIN, "POST", "/orgs", username=owner)
        self.server.call(ADMIN, "POST", f"/orgs/{owner}/repos", name=short, private=True, default_branch=branch)
        self.repositories.append(name)
        for user, right in RIGHTS.items():
            self.api("PUT", f"/collaborators/{user}", ADMIN, name, permission=right)
        if isinstance(files, str | Path):
            self.git("-C", str(files), "push", self.clone_url(name), f"HEAD:refs/heads/{branch}")
        elif files is not False:
            self._send(self._commit(None, files or {"README.md": "Hello\n"}, "Start"), f"refs/heads/{branch}", name)
        if files is not False:
            self.wait_until(lambda: not self.api("GET", "", repo=name)["empty"], "the first push to be taken")
        return name

    def clone_url(self, repo=None):
        return f"{self.url}/{repo or self.repositories[0]}.git"

    def api(self, method, path, user=PERSON, repo=None, **fields):
        __tracebackhide__ = True
        return self.server.call(user, method, f"/repos/{repo or self.repositories[0]}{path}", **fields)

    def download(self, attachment):
        return self.server.http.get(f"/attachments/{attachment['uuid']}", auth=(PERSON, PASSWORD)).content

    def git(self, *arguments, user=PERSON, input=None):
        """Runs git in a bare repository of the driver's own, signed in as a user."""
        if not self._folder.joinpath("HEAD").exists():
            subprocess.run(["git", "init", "-q", "--bare", "--template=", self._folder], check=True)
        header = f"http.extraHeader=Authorization: Basic {b64encode(f'{user}:{PASSWORD}'.encode()).decode()}"
        command = ["git", "-c", header, *arguments]
        done = subprocess.run(
            command, cwd=self._folder, env=GIT_ENVIRONMENT, input=input, capture_output=True, text=True
        )
        assert done.returncode == 0, f"git {' '.join(arguments)}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def fetch(self, repo=None, user=PERSON):
        """Copies the branches as they are now, for `git("show", "main:README.md")` and the like. Returns `git`."""
        self.git(
            "fetch",
            "-q",
            "--prune",
            self.clone_url(repo),
            "+refs/heads/*:refs/heads/*",
            "+refs/pull/*:refs/pull/*",
            user=user,
        )
        return self.git

    def send_webhooks(self, url, repo=None):
        config = {"url": url, "content_type": "json", "secret": self.webhook_secret}
        events = ["push", "issues", "issue_comment", "pull_request", "status"]
        self.api("POST", "/hooks", repo=repo, type="gitea", active=True, events=events, config=config)

    # What people do

    def open_issue(self, title, body="", user=PERSON, mention=False, repo=None):
        return self.api("POST", "/issues", user, repo, title=title, body=_said(body, mention))["number"]

    def open_pull(
        self, title, body="", user=PERSON, mention=False, branch="feature", files=None, fork=False, base=None, repo=None
    ):
        """Pushes `files` to the branch first, unless they are False. A `fork` is the user's, and has the same name."""
        home = repo or self.repositories[0]
        base = base or self.api("GET", "", repo=home)["default_branch"]
        source = self.api("POST", "/forks", user, home)["full_name"] if fork else home
        if files is not False:
            self.push(branch, files or {"feature.txt": title}, title, start=base, user=user, repo=source)
        fields = {"title": title, "body": _said(body, mention), "base": base, "head": f"{user}:" * fork + branch}
        return self.api("POST", "/pulls", user, home, **fields)["number"]

    def push(self, branch, files, message="Change", force=False, start=None, user=PERSON, repo=None):
        """Adds a commit, or with `force` amends the last one, and waits until Gitea has noticed. Returns the commit.

        A new branch begins at `start`, or else at the default branch. A file whose content is None is deleted.
        """
        self.fetch(repo, user)
        known = self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
        parent = known or self.git("rev-parse", start or self.api("GET", "", user, repo)["default_branch"])
        commit = self._commit(parent, files, message, amend=force)
        self._send(commit, f"refs/heads/{branch}", repo, user)
        for pull in self.api("GET", "/pulls", user, repo, state="open", limit=50):
            if pull["head"]["label"] == branch and pull["head"]["repo_id"] == pull["base"]["repo_id"]:
                self._wait_for_ref(f"refs/pull/{pull['number']}/head", commit, repo)
        return commit

    def delete_branch(self, branch, repo=None):
        self.api("DELETE", f"/branches/{quote(branch)}", repo=repo)

    def protect_branch(self, pattern, repo=None, **rule):
        """By default nobody may push to the branches that match, such as `main` or `retinue/*`."""
        self.api("POST", "/branch_protections", repo=repo, rule_name=pattern, **rule)

    def comment(self, number, body, user=PERSON, mention=False, repo=None):
        return _post(
            Post, self.api("POST", f"/issues/{number}/comments", user, repo, body=_said(body, mention)), number
        )

    def review_comment(
        self, number, body, user=PERSON, mention=False, path="app.py", line=2, reply_to=None, pending=False, repo=None
    ):
        """Comments on a line as the web page does. A `pending` one stays a draft until the same user's `review`."""
        path, line = (reply_to.path, reply_to.line) if reply_to else (path, line)
        form = {"origin": "timeline", "side": "previous" if line < 0 else "proposed", "line": abs(line), "path": path}
        form |= {"content": _said(body, mention), "latest_commit_id": self.issue(number, repo).head}
        form |= {} if pending else {"single_review": "true", "reply": reply_to.review if reply_to else 0}
        self._submit(user, f"/{repo or self.repositories[0]}/pulls/{number}/files/reviews/comments", form)
        written = [comment for review in self._reviews(number, repo, user) for comment in review.comments]
        return max((comment for comment in written if comment.user == user), key=lambda comment: comment.id)

    def reply(self, to, body, user=PERSON, mention=False, repo=None):
        return self.review_comment(to.number, body, user, mention, reply_to=to, repo=repo)

    def review(self, number, body="", state="REQUEST_CHANGES", user=PERSON, comments=(), repo=None):
        """`state` may also be APPROVED or COMMENT. Each comment is a path, a line and a body."""
        inline = [dict(zip(("path", "new_position", "body"), each, strict=True)) for each in comments]
        id = self.api("POST", f"/pulls/{number}/reviews", user, repo, body=body, event=state, comments=inline)["id"]
        return next(review for review in self._reviews(number, repo, user) if review.id == id)

    def edit_pull(self, number, repo=None, **changes):
        """Changes its `title`, `body` or `base`."""
        self.api("PATCH", f"/pulls/{number}", repo=repo, **changes)

    def merge(self, number, user=PERSON, style="merge", repo=None):
        """Waits until Gitea has found that it can be merged."""
        url = f"/api/v1/repos/{repo or self.repositories[0]}/pulls/{number}/merge"
        self.wait_until(
            lambda: self.server.http.post(url, auth=(user, PASSWORD), json={"Do": style}).is_success,
            f"#{number} to merge",
        )

    def close(self, number, user=PERSON, repo=None):
        self.api("PATCH", f"/issues/{number}", user, repo, state="closed")

    def reopen(self, number, user=PERSON, repo=None):
        self.api("PATCH", f"/issues/{number}", user, repo, state="open")

    # What CI does. `on` is the number of a pull request, or a branch.

    def check(self, on, name="tests", outcome="success", summary="", repo=None):
        """Sets a commit status. An `outcome` of None is pending."""
        commit = self.issue(on, repo).head if isinstance(on, int) else self.fetch(repo)("rev-parse", on)
        self.api(
            "POST", f"/statuses/{commit}", repo=repo, context=name, state=outcome or "pending", description=summary
        )

    def fail_checks(self, on, name="tests", summary="1 test failed", repo=None):
        self.check(on, name, "failure", summary, repo)

    def pass_checks(self, on, name="tests", repo=None):
        self.check(on, name, repo=repo)

    # What is there

    def issue(self, number, repo=None):
        """Or pull request."""
        raw = self.api("GET", f"/issues/{number}", repo=repo)
        return _issue(self.api("GET", f"/pulls/{number}", repo=repo) if raw["pull_request"] else raw)

    @property
    def pulls(self):
        """Everyone's, in every repository, oldest first."""
        listed = [
            raw for repo in self.repositories for raw in self.api("GET", "/pulls", repo=repo, state="all", limit=50)
        ]
        return sorted(map(_issue, listed), key=lambda pull: pull.id)

    def comments(self, number=None, repo=None):
        """The bot's, inline ones included, oldest first."""
        found = []
        for each in self._numbers(number, repo):
            found += [_post(Post, raw, each) for raw in self.api("GET", f"/issues/{each}/comments", repo=repo)]
        for each in self._numbers(number, repo, type="pulls"):
            found += [comment for review in self._reviews(each, repo) for comment in review.comments]
        return sorted((comment for comment in found if comment.user == BOT), key=lambda comment: comment.id)

    def reviews(self, number=None, repo=None):
        """The bot's, without the empty one that carries each of its replies in a thread."""
        every = [review for each in self._numbers(number, repo, type="pulls") for review in self._reviews(each, repo)]
        return [review for review in every if review.user == BOT and review.body]

    def thread(self, comment, repo=None):
        """Everyone's comments on the same line as this one, oldest first."""
        every = [each for review in self._reviews(comment.number, repo) for each in review.comments]
        return sorted(
            (each for each in every if (each.path, each.line) == (comment.path, comment.line)), key=lambda c: c.id
        )

    def mentioned(self, repo=None):
        """Whom Gitea itself holds to be mentioned anywhere in the repository, apart from the bot."""
        people = RIGHTS.keys() - {BOT}
        return sorted(user for user in people if self.api("GET", "/issues", repo=repo, state="all", mentioned_by=user))

    def wait_for(self, fragment, number=None, timeout=60, after=None, repo=None):
        """The bot's first comment, later than the comment `after`, that shows `fragment`. Or else such a review."""
        __tracebackhide__ = True

        def find():
            later = [comment for comment in self.comments(number, repo) if not after or comment.id > after.id]
            later += [
                review for review in self.reviews(number, repo) if not after or review.created_at > after.created_at
            ]
            return next((post for post in later if fragment in post.text or fragment in post.body), None)

        return self.wait_until(find, f"a comment with {fragment!r}" + (f" on #{number}" if number else ""), timeout)

    def wait_for_pull(self, timeout=60, after=None):
        def find():
            return next((pull for pull in self.pulls if pull.user == BOT and (not after or pull.id > after.id)), None)

        return self.wait_until(find, "a pull request", timeout)

    def wait_for_push(self, number, after, timeout=60, repo=None):
        """The pull request's head, once it is no longer the commit `after`."""
        self.wait_until(lambda: self.issue(number, repo).head != after, f"a push to #{number}", timeout)
        self._wait_for_ref(f"refs/pull/{number}/head", head := self.issue(number, repo).head, repo)
        return head

    def wait_until_listening(self, timeout=60):
        """Until the next poll. What is posted before the very first one is older than the switch-on, and not heard."""
        log, poll = self.server.folder / "access.log", f"/repos/{self.repositories[0]}/issues/comments\n"
        polls = log.read_text().count(poll)
        self.wait_until(lambda: log.read_text().count(poll) > polls, "a poll", timeout)

    def wait_until(self, condition, what, timeout=60):
        __tracebackhide__ = True
        deadline, pause = time.monotonic() + timeout, 0.02
        while not (result := condition()):
            if time.monotonic() > deadline:
                said = [
                    post for repo in self.repositories for post in self.comments(repo=repo) + self.reviews(repo=repo)
                ]
                transcript = "".join(f"\n  [#{post.number}] {post.text[:300]!r}" for post in said)
                raise AssertionError(f"Waited {timeout} s for {what}. The bot wrote:{transcript or ' nothing'}")
            time.sleep(pause := min(pause * 1.5, 0.4))
        return result

    def _numbers(self, number, repo, **query):
        listed = self.api("GET", "/issues", repo=repo, state="all", limit=50, **query) if query or not number else None
        return [number] if listed is None else [raw["number"] for raw in listed if number in (None, raw["number"])]

    def _reviews(self, number, repo, user=PERSON):
        found = []
        for raw in self.api("GET", f"/pulls/{number}/reviews", user, repo, limit=50):
            comments = [
                _post(Post, c, number, path=c["path"], line=c["position"] or -c["original_position"], review=raw["id"])
                for c in self.api("GET", f"/pulls/{number}/reviews/{raw['id']}/comments", user, repo)
            ]
            comments.sort(key=lambda comment: comment.id)
            found.append(_post(Review, raw, number, state=raw["state"], commit=raw["commit_id"], comments=comments))
        return found

    def _commit(self, parent, files, message, amend=False):
        self.git("read-tree", parent or "--empty")
        for name, content in files.items():
            entry = f"0 {'0' * 40}"
            if content is not None:
                blob = self.git("hash-object", "-w", "--stdin", input=content)
                entry = f"{'100755' if content.startswith('#!') else '100644'} {blob}"
            self.git("update-index", "--index-info", input=f"{entry}\t{name}\n")
        parents = self.git("rev-parse", f"{parent}^@").split() if amend else [parent] if parent else []
        return self.git("commit-tree", self.git("write-tree"), "-m", message, *(f"-p{each}" for each in parents))

    def _send(self, commit, ref, repo, user=PERSON):
        self.git("push", "-q", self.clone_url(repo), f"+{commit}:{ref}", user=user)

    def _wait_for_ref(self, ref, commit, repo):
        self.wait_until(lambda: commit in self.git("ls-remote", self.clone_url(repo), ref), f"{ref} to move")

    def _submit(self, user, path, form):
        """Sends one of the web page's forms, for what the API cannot do."""
        with httpx.Client(base_url=self.url, timeout=60, trust_env=False, follow_redirects=True) as browser:
            browser.post("/user/login", data={"user_name": user, "password": PASSWORD})
            browser.post(path, data=form | {"_csrf": browser.cookies["_csrf"]}).raise_for_status()
