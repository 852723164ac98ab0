"""The GitHub stand-in's state, what can be done to it, and how the API and webhooks show it."""

import hmac
import itertools
import json
import threading
import time
import zlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tests.standins.github_model import Comment, Issue, Json, Repository, Review, Written

MAX_BODY = 65_536
WEBHOOK_SECRET = "stand-in-webhook-secret"


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        detail: str = "",
        headers: dict[str, str] | None = None,
        errors: list[Json | str] | None = None,
    ) -> None:
        self.status = status
        errors = [{"code": "custom", "message": detail}] if detail else errors
        self.body = {"message": message, **({"errors": errors} if errors else {})}
        self.headers = headers or {}


class Delivery(NamedTuple):
    headers: dict[str, str]
    body: bytes


def signed(event: str, payload: Json | bytes, secret: str = WEBHOOK_SECRET) -> Delivery:
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return Delivery({"X-GitHub-Event": event, "X-Hub-Signature-256": signature}, body)


def user(login: str) -> Json:
    return {"id": zlib.crc32(login.encode()), "login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Site:
    """Everything here is used with `changed` held."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.url = ""
        self.skew = 0.0
        self.ids = itertools.count(1001)
        self.repositories: dict[str, Repository] = {}
        self.deliveries: list[Delivery] = []

    def time(self) -> float:
        return time.time() + self.skew

    def stamp(self, later: float = 0) -> str:
        return f"{datetime.fromtimestamp(self.time() + later, UTC):%Y-%m-%dT%H:%M:%SZ}"

    # Doing

    def open(self, repo: Repository, login: str, title: str, body: str, **pull: Any) -> Issue:
        _check_title(title)
        number = len(repo.issues) + 1
        issue = repo.issues[number] = Issue(**self._written(login, body), number=number, title=title, **pull)
        issue.url = f"{self.url}/{repo.name}/{'pull' if pull else 'issues'}/{number}"
        repo.follow_pushes(self.stamp())
        self.announce(repo, "pull_request" if pull else "issues", "opened", issue)
        return issue

    def comment(self, repo: Repository, issue: Issue, login: str, body: str, **inline: Any) -> Comment:
        comment = Comment(**self._written(login, body), number=issue.number, **inline)
        repo.comments.append(comment)
        if inline:
            comment.commit = comment.commit or issue.head
            next(review for review in issue.reviews if review.id == comment.review).comments.append(comment)
        else:
            issue.updated_at = comment.created_at
            self.announce(repo, "issue_comment", "created", issue, comment=self.show_comment(repo, comment))
        return comment

    def edit(self, written: Written, body: str) -> None:
        check_size(body)
        written.versions.append(written.text)
        written.body, written.updated_at = body, self.stamp()
        self.changed.notify_all()

    def amend(self, repo: Repository, issue: Issue, fields: Json) -> None:
        """Changes any of `title`, `body` and `base`, or on a refusal none."""
        new = {key: fields[key] for key in ("title", "body", "base") if fields.get(key) is not None}
        old = {key: {"from": getattr(issue, key)} for key in new if new[key] != getattr(issue, key)}
        _check_title(new.get("title", ""))
        check_size(new.get("body", ""))
        if "base" in old:
            _check_base(repo, issue, new["base"])
            old["base"] = {"ref": old["base"], "sha": {"from": issue.base_commit}}
            issue.base, issue.base_commit = new["base"], repo.tip(new["base"])
        issue.title, issue.updated_at = new.get("title", issue.title), self.stamp()
        if "body" in new:
            self.edit(issue, new["body"])
        if old:
            self.announce(repo, "pull_request" if issue.branch else "issues", "edited", issue, changes=old)

    def redraft(self, repo: Repository, pull: Issue, draft: bool) -> None:
        if pull.draft != draft:
            pull.draft, pull.updated_at = draft, self.stamp()
            self.announce(repo, "pull_request", "converted_to_draft" if draft else "ready_for_review", pull)

    def pushed(self, repo: Repository, branch: str, before: str | None, login: str, forced: bool = False) -> None:
        """Announces that a person has moved, made or deleted a branch."""
        after, nothing = repo.tip(branch), "0" * 40
        repo.follow_pushes(self.stamp())
        moved = {"before": before or nothing, "after": after or nothing, "sender": user(login)}
        how = {"created": not before, "deleted": not after, "forced": forced}
        self.announce(repo, "push", None, None, ref=f"refs/heads/{branch}", **moved, **how)
        for pull in repo.issues.values():
            if after and (pull.branch, pull.fork, pull.state) == (branch, False, "open"):
                self.announce(repo, "pull_request", "synchronize", pull, **moved)

    def draft(self, pull: Issue, login: str) -> Review:
        """The user's pending review, which every inline comment belongs to."""
        pending = (review for review in pull.reviews if review.user == login and not review.submitted_at)
        if not (review := next(pending, None)):
            where = {"number": pull.number, "commit": pull.head}
            review = Review(**self._written(login, ""), **where, state="PENDING", submitted_at=None)
            pull.reviews.append(review)
        return review

    def submit(self, repo: Repository, pull: Issue, login: str, body: str = "", state: str = "COMMENTED") -> Review:
        review = self.draft(pull, login)
        review.body, review.state = body, state
        review.submitted_at = pull.updated_at = self.stamp()
        for comment in repo.comments:
            if comment.review == review.id:
                shown = self.show_comment(repo, comment)
                self.announce(repo, "pull_request_review_comment", "created", pull, comment=shown)
        shown = self.show_review(review) | {"state": state.lower()}
        self.announce(repo, "pull_request_review", "submitted", pull, review=shown)
        return review

    def turn(self, repo: Repository, issue: Issue, login: str, state: str) -> None:
        issue.state, issue.updated_at = state, self.stamp()
        events = {"merged": ("merged", "closed"), "closed": ("closed",), "open": ("reopened",)}[state]
        for event in events:
            issue.events.append(
                {"id": next(self.ids), "event": event, "actor": user(login), "created_at": self.stamp()}
            )
        self.announce(repo, "pull_request" if issue.branch else "issues", events[-1], issue)

    def announce(self, repo: Repository, event: str, action: str | None, about: Issue | None, **payload: Any) -> None:
        if about and event.startswith("pull_request"):
            payload["pull_request"] = self.show_pull(repo, about)
        elif about:
            payload["issue"] = self.show_issue(about)
        payload |= {"action": action} if action else {}
        self.deliveries.append(signed(event, {**payload, "repository": self.show_repository(repo)}))
        self.changed.notify_all()

    def _written(self, login: str, body: str) -> Json:
        check_size(body)
        return {
            "id": next(self.ids),
            "user": login,
            "body": body,
            "created_at": self.stamp(),
            "updated_at": self.stamp(),
        }

    # Showing

    def show_repository(self, repo: Repository) -> Json:
        return {
            "id": repo.id,
            "full_name": repo.name,
            "owner": {
                "login": (owner := repo.name.partition("/")[0]),
                "type": "Organization" if owner == "acme" else "User",
            },
            "default_branch": repo.default_branch,
            "private": repo.private,
            "archived": repo.archived,
            "permissions": {"pull": True, "push": repo.may_push},
        }

    def show_issue(self, issue: Issue) -> Json:
        return _show(issue) | {
            "node_id": issue.node_id,
            "number": issue.number,
            "title": issue.title,
            "state": "open" if issue.state == "open" else "closed",
            "closed_at": None if issue.state == "open" else issue.events[-1]["created_at"],
            "html_url": issue.url,
            **({"pull_request": {"html_url": issue.url}} if issue.branch else {}),
        }

    def show_pull(self, repo: Repository, pull: Issue) -> Json:
        home, shown = self.show_repository(repo), self.show_issue(pull)
        del shown["pull_request"]
        merged = pull.state == "merged"
        return shown | {
            "id": pull.id + 10**6,  # As a pull request it has another id than as an issue.
            "head": {"ref": pull.branch, "sha": pull.head, "repo": home | {"id": 0} if pull.fork else home},
            "base": {"ref": pull.base, "sha": pull.base_commit, "repo": home},
            "draft": pull.draft,
            "merge_commit_sha": pull.merge_commit,
            "merged_at": shown["closed_at"] if merged else None,
            "merged_by": pull.events[-1]["actor"] if merged else None,
        }

    def show_comment(self, repo: Repository, comment: Comment) -> Json:
        api = f"{self.url}/api/v3/repos/{repo.name}"
        if comment.path is None:
            return _show(comment) | {"issue_url": f"{api}/issues/{comment.number}"}
        return _show(comment) | {
            "pull_request_url": f"{api}/pulls/{comment.number}",
            "pull_request_review_id": comment.review,
            "path": comment.path,
            "line": comment.line,
            "start_line": comment.start_line,
            "side": comment.side,
            "commit_id": comment.commit,
            "diff_hunk": comment.hunk,
            **({"in_reply_to_id": comment.reply_to} if comment.reply_to else {}),
        }

    def show_review(self, review: Review) -> Json:
        shown = {"id": review.id, "user": user(review.user), "body": review.body, "state": review.state}
        shown |= {"commit_id": review.commit}
        return shown | ({"submitted_at": review.submitted_at} if review.submitted_at else {})


def _show(written: Written) -> Json:
    dates = {"created_at": written.created_at, "updated_at": written.updated_at}
    return {"id": written.id, "user": user(written.user), "body": written.body or None, **dates}


def invalid(field: str) -> Refusal:
    return Refusal(422, "Validation Failed", errors=[{"resource": "PullRequest", "field": field, "code": "invalid"}])


def _check_base(repo: Repository, pull: Issue, base: str) -> None:
    if pull.state != "open":
        raise Refusal(422, "Validation Failed", "Cannot change the base branch of a closed pull request.")
    if not repo.tip(base):
        raise invalid("base")
    if not repo.git("rev-list", "-1", f"{repo.tip(base)}..{pull.head}", "--"):
        raise Refusal(422, "Validation Failed", f"There are no new commits between {base} and {pull.branch}")


def _check_title(title: str) -> None:
    if len(title) > 256:
        raise Refusal(422, "Validation Failed", "title is too long (maximum is 256 characters)")


def check_size(body: str) -> None:
    if len(body) > MAX_BODY:
        raise Refusal(422, "Validation Failed", f"body is too long (maximum is {MAX_BODY} characters)")
