"""GitHub on loopback, with real git repositories. A test plays the people; the bot may run in any process.

with GitHubStandIn(folder) as github:
    github.add_repository("acme/app", {"README.md": "Hello"})
    ...  # start Retinue with github.options() and github.secrets()
    github.wait_until_listening()
    github.open_issue("Fix the greeting", mention=True)
    github.merge(github.wait_for_pull().number)

Whatever takes `repo` defaults to the first repository. Leaving the block fails the test if any request broke GitHub's
published description, even one that was answered.
"""

import threading
from collections.abc import Callable, Iterable
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self, TypeVar

from tests.standins import github_descriptions, github_protection, github_reviews
from tests.standins.github_access import APP_ID, APP_SLUG, LOGIN, TOKEN, Access, private_key
from tests.standins.github_http import Served, Server, push
from tests.standins.github_model import Comment, Files, Issue, Repository, Review, closing
from tests.standins.github_site import WEBHOOK_SECRET, Delivery, Refusal, Site
from tests.standins.github_site import user as account
from tests.standins.github_validation import violations

__all__ = ["Comment", "GitHubStandIn", "Issue", "Review"]

T = TypeVar("T")

PERSON = "approver"
HUNK = "@@ -1,2 +1,2 @@\n def greet():\n-    return 'Hi'\n+    return 'Hello'"


class GitHubStandIn:
    token = TOKEN
    login = LOGIN
    app_slug = APP_SLUG
    webhook_secret = WEBHOOK_SECRET

    def __init__(self, folder: Path) -> None:
        self.site = Site()
        self.access = Access(self.site)
        self.server = Server(self.site, self.access)
        self.url = self.site.url = f"http://127.0.0.1:{self.server.server_port}"
        self.webhook_statuses: list[int | None] = []
        self._folder = folder
        self._lock = self.site.changed
        self._closed = False

    def __enter__(self) -> Self:
        github_descriptions.folder()
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify_all()
        self.server.shutdown()
        self.server.server_close()
        if found := [each for request in list(self.server.received) for each in violations(request)]:
            raise AssertionError("GitHub's description of its API does not allow:\n  " + "\n  ".join(found[:20]))

    # Setting up

    def options(self, *, app: bool = False, webhooks: bool = False) -> dict[str, Any]:
        """The channel's entry in retinue.yml, for the repositories added so far."""
        names = [repo.name for repo in self.site.repositories.values()]
        options = {"baseUrl": self.url, "repositories": names, "pollSeconds": "0.2"}
        options |= {"appId": APP_ID} if app else {}
        return options | ({"webhookSecretEnv": "GITHUB_WEBHOOK_SECRET"} if webhooks else {})

    def secrets(self, *, app: bool = False) -> dict[str, str]:
        credential = {"GITHUB_APP_PRIVATE_KEY": private_key()} if app else {"GITHUB_TOKEN": TOKEN}
        return {**credential, "GITHUB_WEBHOOK_SECRET": WEBHOOK_SECRET}

    def add_repository(self, name: str = "acme/app", files: dict[str, str] | None = None, branch: str = "main") -> Path:
        """Returns the bare repository, which is served at `clone_url`. A file that starts with #! is executable."""
        with self._lock:
            repo = Repository(next(self.site.ids), name, self._folder / f"{name}.git", branch)
            repo.path.mkdir(parents=True)
            repo.git("init", "--bare", "--template=", f"--initial-branch={branch}")
            with (repo.path / "config").open("a") as config:
                config.write("[receive]\nautogc = false\nhideRefs = refs/pull\n")
            repo.commit(f"refs/heads/{branch}", None, files or {"README.md": "Hello\n"}, "Start")
            self.site.repositories[name.lower()] = repo
            return repo.path

    def repository(self, repo: str | None = None) -> Repository:
        return self.site.repositories[repo.lower()] if repo else next(iter(self.site.repositories.values()))

    def clone_url(self, repo: str | None = None) -> str:
        return f"{self.url}/{self.repository(repo).name}.git"

    def issue(self, number: int, repo: str | None = None) -> Issue:
        """Or pull request. It stays up to date."""
        return self.repository(repo).issues[number]

    # What people do

    def open_issue(
        self, title: str, body: str = "", user: str = PERSON, mention: bool = False, repo: str | None = None
    ) -> int:
        with self._lock:
            return self.site.open(self.repository(repo), user, title, _said(body, mention)).number

    def open_pull(
        self,
        title: str,
        body: str = "",
        user: str = PERSON,
        mention: bool = False,
        branch: str = "feature",
        files: Files | None = None,
        fork: bool = False,
        base: str | None = None,
        draft: bool = False,
        repo: str | None = None,
    ) -> int:
        with self._lock:
            home = self.repository(repo)
            ref = f"refs/pull/{len(home.issues) + 1}/head" if fork else f"refs/heads/{branch}"
            base = base or home.default_branch
            parent = (not fork and home.tip(branch)) or home.tip(base)
            head = home.commit(ref, parent, files or {"feature.txt": title}, title)
            where = {"branch": branch, "base": base, "fork": fork, "draft": draft, "head": head if fork else ""}
            return self.site.open(home, user, title, _said(body, mention), **where).number

    def push(self, branch: str, files: Files, message: str = "Change", repo: str | None = None) -> str:
        with self._lock:
            home = self.repository(repo)
            before = home.tip(branch)
            commit = home.commit(f"refs/heads/{branch}", before or home.default_branch, files, message)
            self.site.pushed(home, branch, before, PERSON)
            return commit

    def force_push(
        self, branch: str, files: Files, message: str = "Rewrite", onto: str | None = None, repo: str | None = None
    ) -> str:
        """Makes the branch one new commit on `onto`. By default that amends its last commit, keeping the files."""
        with self._lock:
            home = self.repository(repo)
            before = home.tip(branch)
            commit = home.rewrite(f"refs/heads/{branch}", onto, files, message)
            self.site.pushed(home, branch, before, PERSON, forced=True)
            return commit

    def push_to_pull(
        self, number: int, files: Files, message: str = "Change", force: bool = False, repo: str | None = None
    ) -> str:
        """Adds a commit, also in a fork. With `force` it amends the last one."""
        with self._lock:
            home, pull = self.repository(repo), self.issue(number, repo)
            if not pull.fork:
                return (self.force_push if force else self.push)(pull.branch, files, message, repo=repo)
            ref, before = f"refs/pull/{number}/head", pull.head
            pull.head = home.rewrite(ref, None, files, message) if force else home.commit(ref, before, files, message)
            pull.updated_at = self.site.stamp()
            moved = {"before": before, "after": pull.head, "sender": account(pull.user)}
            self.site.announce(home, "pull_request", "synchronize", pull, **moved)
            return pull.head

    def delete_branch(self, branch: str, user: str = PERSON, repo: str | None = None) -> None:
        """Closes the pull requests from it and into it. If it was merged, those into it follow it to its base."""
        with self._lock:
            home = self.repository(repo)
            home.follow_pushes(self.site.stamp())
            before, pulls = home.tip(branch), [pull for pull in home.issues.values() if pull.branch]
            home.git("update-ref", "-d", f"refs/heads/{branch}")
            self.site.pushed(home, branch, before, user)
            own = [pull for pull in pulls if pull.branch == branch and not pull.fork]
            merged_into = next((pull.base for pull in own if pull.state == "merged"), None)
            for pull in pulls:
                if pull.state == "open" and pull.base == branch and merged_into:
                    self.retarget(pull.number, merged_into, repo)
                elif pull.state == "open" and (pull.base == branch or pull in own):
                    self.close(pull.number, user, repo)

    def retarget(self, number: int, base: str, repo: str | None = None) -> None:
        with self._lock:
            self.site.amend(self.repository(repo), self.issue(number, repo), {"base": base})

    def edit_pull(
        self,
        number: int,
        title: str | None = None,
        body: str | None = None,
        draft: bool | None = None,
        repo: str | None = None,
    ) -> None:
        with self._lock:
            home, pull = self.repository(repo), self.issue(number, repo)
            self.site.amend(home, pull, {"title": title, "body": body})
            self.site.redraft(home, pull, pull.draft if draft is None else draft)

    def protect(self, pattern: str, on: bool = True, repo: str | None = None) -> None:
        """Refuses the bot's pushes to the branches that match, such as `main` or `retinue/*`."""
        github_protection.set_rule(self.repository(repo).path, github_protection.PULL_REQUEST, pattern, on)

    def require_signatures(
        self, pattern: str = "*", on: bool = True, key: str | None = None, repo: str | None = None
    ) -> None:
        """Refuses the bot's unsigned commits. Given a public SSH `key`, it also refuses those signed by another."""
        path = self.repository(repo).path
        github_protection.set_rule(path, github_protection.SIGNATURES, pattern, on)
        if key:
            (path / "allowed_signers").write_text(f"* {key.strip()}\n")

    def comment(
        self, number: int, body: str, user: str = PERSON, mention: bool = False, repo: str | None = None
    ) -> Comment:
        with self._lock:
            return self.site.comment(self.repository(repo), self.issue(number, repo), user, _said(body, mention))

    def review_comment(
        self,
        number: int,
        body: str,
        user: str = PERSON,
        mention: bool = False,
        path: str = "app.py",
        line: int = 2,
        hunk: str = HUNK,
        reply_to: Comment | None = None,
        pending: bool = False,
        repo: str | None = None,
    ) -> Comment:
        """A `pending` one stays a draft until the same user's `review`."""
        with self._lock:
            home, pull = self.repository(repo), self.issue(number, repo)
            thread = reply_to and (reply_to.reply_to or reply_to.id)
            place = {"path": path, "line": line, "hunk": hunk, "reply_to": thread}
            review = self.site.draft(pull, user)
            comment = self.site.comment(home, pull, user, _said(body, mention), review=review.id, **place)
            if not pending:
                self.site.submit(home, pull, user)
            return comment

    def reply(
        self, to: Comment, body: str, user: str = PERSON, mention: bool = False, repo: str | None = None
    ) -> Comment:
        """In the review thread that `to` is in."""
        return self.review_comment(to.number, body, user, mention, to.path, to.line, to.hunk, to, repo=repo)

    def review(
        self,
        number: int,
        body: str = "",
        state: str = "CHANGES_REQUESTED",
        user: str = PERSON,
        comments: Iterable[tuple[str, int, str]] = (),
        repo: str | None = None,
    ) -> Review:
        """`state` may also be APPROVED or COMMENTED. Each comment is a path, a line of the real diff and a body."""
        with self._lock:
            home, pull = self.repository(repo), self.issue(number, repo)
            home.follow_pushes(self.site.stamp())
            if inline := [dict(zip(("path", "line", "body"), each, strict=True)) for each in comments]:
                github_reviews.post(self.site, home, pull, user, {"comments": inline})
            return self.site.submit(home, pull, user, body, state)

    def edit(self, written: Comment | Issue, body: str) -> None:
        with self._lock:
            self.site.edit(written, body)

    def merge(self, number: int, user: str = PERSON, repo: str | None = None) -> None:
        """Makes a real merge commit, and closes the issues that the description, title or commits name."""
        with self._lock:
            home, pull = self.repository(repo), self.issue(number, repo)
            home.follow_pushes(self.site.stamp())
            messages = home.git("log", "--format=%B", f"{pull.base}..{pull.head}", "--")
            tree = home.git("merge-tree", "--write-tree", pull.base, pull.head)
            merged = home.git("commit-tree", tree, "-p", pull.base, "-p", pull.head, "-m", f"Merge #{number}")
            home.git("update-ref", f"refs/heads/{pull.base}", merged)
            pull.merge_commit = merged
            self.site.turn(home, pull, user, "merged")
            self.site.pushed(home, pull.base, pull.base_commit, user)
            for named in (*pull.closes, *closing(pull.title), *closing(messages)):
                if named in home.issues and home.issues[named].state == "open":
                    self.close(named, user, repo)

    def close(self, number: int, user: str = PERSON, repo: str | None = None) -> None:
        with self._lock:
            self.site.turn(self.repository(repo), self.issue(number, repo), user, "closed")

    def reopen(self, number: int, user: str = PERSON, repo: str | None = None) -> None:
        with self._lock:
            self.site.turn(self.repository(repo), self.issue(number, repo), user, "open")

    def delete_issue(self, number: int, repo: str | None = None) -> None:
        with self._lock:
            self.issue(number, repo).deleted = True
            home = self.repository(repo)
            home.comments = [comment for comment in home.comments if comment.number != number]

    def delete_comment(self, comment: Comment, repo: str | None = None) -> None:
        with self._lock:
            self.repository(repo).comments.remove(comment)

    # What CI does. `on` is the number of a pull request, or a branch.

    def check(
        self,
        on: int | str,
        name: str = "tests",
        outcome: str | None = "success",
        summary: str = "",
        log: str = "",
        annotations: Iterable[tuple[str, int, str]] = (),
        status: bool = False,
        repo: str | None = None,
    ) -> None:
        """An `outcome` of None is pending. With `status` it is a commit status, and otherwise a check run."""
        with self._lock:
            home, now = self.repository(repo), self.site.stamp()
            home.follow_pushes(now)
            commit = home.issues[on].head if isinstance(on, int) else home.tip(on)
            check: dict[str, Any] = {"id": next(self.site.ids)}
            if status:
                check |= {"context": name, "state": outcome or "pending", "description": summary, "updated_at": now}
                self.site.announce(home, "status", None, None, sha=commit, **check)
            else:
                keys = ("path", "start_line", "message", "annotation_level")
                notes = [dict(zip(keys, (*note, "failure"), strict=True)) for note in annotations]
                check |= {"name": name, "conclusion": outcome, "completed_at": outcome and now, "log": log}
                check |= {"output": {"summary": summary, "annotations_count": len(notes)}, "annotations": notes}
                check |= {"app": {"slug": "github-actions"}}
                run = check | {"pull_requests": [{"number": on}] if isinstance(on, int) else []}
                self.site.announce(home, "check_run", "completed" if outcome else "created", None, check_run=run)
            home.checks.setdefault(str(commit), {})[name] = check

    def fail_checks(self, on: int | str, name: str = "tests", summary: str = "1 test failed", **more: Any) -> None:
        self.check(on, name, "failure", summary, **more)

    # What the bot did

    @property
    def pulls(self) -> list[Issue]:
        """Everyone's, in every repository."""
        with self._lock:
            return [each for repo in self.site.repositories.values() for each in repo.issues.values() if each.branch]

    def comments(self, number: int | None = None, repo: str | None = None) -> list[Comment]:
        """The bot's, inline ones included."""
        with self._lock:
            return [c for c in self.repository(repo).comments if _is_bots(c) and number in (None, c.number)]

    def reviews(self, number: int | None = None, repo: str | None = None) -> list[Review]:
        """The bot's, without the empty one that GitHub makes for each reply in a thread."""
        with self._lock:
            every = [review for issue in self.repository(repo).issues.values() for review in issue.reviews]
            whole = [r for r in every if r.body or not r.comments or not all(c.reply_to for c in r.comments)]
            return [review for review in whole if _is_bots(review) and number in (None, review.number)]

    def thread(self, comment: Comment, repo: str | None = None) -> list[Comment]:
        """Everyone's comments in the review thread that this one is in, oldest first."""
        with self._lock:
            return [each for each in self.repository(repo).comments if each.path and each.thread == comment.thread]

    def calls(self, operation: str) -> list[Served]:
        """Refused ones included. The operations are the functions of github_api.py."""
        with self._lock:
            return [served for served in self.server.served if served.operation == operation]

    def wait_for(
        self,
        fragment: str,
        number: int | None = None,
        timeout: float = 60,
        after: Comment | Review | None = None,
        repo: str | None = None,
    ) -> Comment | Review:
        """The bot's first comment or review, later than `after`, that shows `fragment` or showed it before an edit."""

        def find() -> Comment | Review | None:
            later = [each for each in self._posts(number, repo) if not after or each.id > after.id]
            return next((c for c in later if any(fragment in text for text in (c.text, c.body, *c.versions))), None)

        return self.wait_until(find, f"a comment with {fragment!r}" + (f" on #{number}" if number else ""), timeout)

    def wait_for_pull(self, timeout: float = 60, after: Issue | None = None) -> Issue:
        def find() -> Issue | None:
            return next((pull for pull in self.pulls if _is_bots(pull) and (not after or pull.id > after.id)), None)

        return self.wait_until(find, "a pull request", timeout)

    def wait_for_push(self, number: int, after: str, timeout: float = 60, repo: str | None = None) -> str:
        """The pull request's head, once it is no longer the commit `after`."""
        pull = self.issue(number, repo)
        return self.wait_until(lambda: pull.head if pull.head != after else None, f"a push to #{number}", timeout)

    def wait_until_listening(self, timeout: float = 60) -> None:
        """Until the next poll. What is posted before the very first one is older than the switch-on, and not heard."""
        polls = len(self.calls("list_all_comments"))
        self.wait_until(lambda: len(self.calls("list_all_comments")) > polls, "a poll", timeout)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        __tracebackhide__ = True
        with self._lock:
            if result := self._lock.wait_for(condition, timeout):
                return result
            said = [comment for name in self.site.repositories for comment in self._posts(None, name)]
            transcript = "".join(f"\n  [#{comment.number}] {comment.text[:300]!r}" for comment in said)
            refused = [served for served in self.server.served if served.status >= 400][-5:]
            raise AssertionError(
                f"Waited {timeout} s for {what}. The bot made {len(self.server.served)} calls, "
                f"was last refused {refused} and wrote:{transcript or ' nothing'}"
            )

    def _posts(self, number: int | None, repo: str | None) -> list[Comment | Review]:
        return sorted([*self.comments(number, repo), *self.reviews(number, repo)], key=lambda post: post.id)

    # Webhooks

    @property
    def deliveries(self) -> list[Delivery]:
        """The signed request for every event so far, sent or not."""
        with self._lock:
            return list(self.site.deliveries)

    def send_webhooks(self, url: str) -> None:
        """Pushes each event from now on, once. The answers gather in `webhook_statuses`."""

        def courier(sent: int) -> None:
            while True:
                with self._lock:
                    while not self._closed and sent == len(self.site.deliveries):
                        self._lock.wait()
                    if self._closed:
                        return
                status = push(url, self.site.deliveries[sent])
                sent += 1
                with self._lock:
                    self.webhook_statuses.append(status)
                    self._lock.notify_all()

        threading.Thread(target=courier, args=(len(self.deliveries),), daemon=True).start()

    def redeliver(self, url: str) -> list[int | None]:
        return [push(url, delivery) for delivery in self.deliveries]

    # Faults

    def watch(self, watcher: Callable[[str], None]) -> None:
        """The watcher gets the name of each call as it arrives, in time to refuse it or to kill the caller."""
        self.server.watch = watcher

    def fail_next(self, operation: str, status: int, retry_after: int | None = None, message: str = "") -> None:
        """Refuses the next call of an operation, such as `create_comment` or `create_pull`."""
        headers = {"Retry-After": str(retry_after)} if retry_after else {}
        with self._lock:
            self.server.faults[operation].append(Refusal(status, message or HTTPStatus(status).phrase, "", headers))

    def drop_next_response(self, operation: str) -> None:
        """The next call takes effect, but its connection closes without an answer."""
        with self._lock:
            self.server.faults[operation].append(None)

    def reject_pushes(self, reason: str | None = "protected branch hook declined", repo: str | None = None) -> None:
        """None accepts them again."""
        hook = self.repository(repo).path / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\ncat >&2 <<'END'\n{reason}\nEND\nexit 1\n" if reason else "#!/bin/sh\n")
        hook.chmod(0o755)

    def spend_rate_limit(self, seconds: float) -> None:
        with self._lock:
            self.server.remaining, self.server.reset = 0, int(self.site.time() + seconds)

    def go_down(self, down: bool = True) -> None:
        self.server.down = down

    def advance(self, seconds: float) -> None:
        """Moves GitHub's clock, by which posts are dated and an App's tokens expire."""
        with self._lock:
            self.site.skew += seconds


def _said(body: str, mention: bool) -> str:
    return f"@{LOGIN} {body}".rstrip() if mention else body


def _is_bots(written: Comment | Issue | Review) -> bool:
    return written.user in (LOGIN, f"{APP_SLUG}[bot]")
