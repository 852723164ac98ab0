"""The part of GitHub's REST API that the channel uses. Each operation's name is also what a fault is aimed at."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tests.standins import github_reviews
from tests.standins.github_diff import changes
from tests.standins.github_model import Comment, Issue, Json, Repository
from tests.standins.github_site import Refusal, Site, invalid


@dataclass
class Call:
    site: Site
    repo: Repository
    login: str
    query: dict[str, str]
    fields: Json

    def issue(self, number: str) -> Issue:
        if not (issue := self.repo.issues.get(int(number))):
            raise Refusal(404, "Not Found")
        if issue.deleted:
            raise Refusal(410, "This issue was deleted")
        return issue

    def pull(self, number: str) -> Issue:
        if not (pull := self.issue(number)).branch:
            raise Refusal(404, "Not Found")
        return pull

    def unlocked(self, issue: Issue) -> Issue:
        if issue.locked:
            raise Refusal(403, "Unable to create comment because issue is locked.")
        return issue

    def comments(self, kind: str) -> list[Comment]:
        """The drafts of a pending review show only to their author."""
        reviews = [review for issue in self.repo.issues.values() for review in issue.reviews]
        drafts = {review.id for review in reviews if not review.submitted_at and review.user != self.login}
        return [c for c in self.repo.comments if (c.path is None) == (kind == "issues") and c.review not in drafts]

    def comment(self, kind: str, id: str) -> Comment:
        if not (comment := next((each for each in self.comments(kind) if each.id == int(id)), None)):
            raise Refusal(404, "Not Found")
        return comment

    def checks(self, ref: str, *, statuses: bool) -> list[Json]:
        checks = self.repo.checks.get(self.repo.tip(ref) or ref, {}).values()
        return [check for check in checks if ("context" in check) == statuses]

    def check(self, id: str) -> Json:
        return next(
            check for checks in self.repo.checks.values() for check in checks.values() if check["id"] == int(id)
        )

    def since(self, items: list[Json]) -> list[Json]:
        return [item for item in items if item["updated_at"] >= self.query.get("since", "")]


class Within(NamedTuple):
    """A list that is paged inside an object."""

    key: str
    items: list[Json]


class Ok(dict[str, Any]):
    """The answer to a POST that has the status 200, not 201."""


class Route(NamedTuple):
    method: str
    path: re.Pattern[str]
    permission: str | None
    operation: Callable[..., Any]


ROUTES: list[Route] = []


def route(method: str, path: str, permission: str | None = None) -> Callable[[Callable[..., Any]], None]:
    """The permission `kind` stands for the first part of the path, issues or pulls."""
    return lambda operation: ROUTES.append(Route(method, re.compile(path), permission, operation))


@route("GET", "")
def get_repository(call: Call) -> Json:
    return call.site.show_repository(call.repo)


@route("GET", "/git/ref/heads/(.+)", "contents")
def get_branch(call: Call, branch: str) -> Json:
    if not (tip := call.repo.tip(branch)):
        raise Refusal(404, "Not Found")
    return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": tip}}


@route("GET", "/issues", "issues")
def list_issues(call: Call) -> list[Json]:
    issues = call.since([call.site.show_issue(issue) for issue in call.repo.issues.values() if not issue.deleted])
    issues = [issue for issue in issues if call.query.get("state", "open") in ("all", issue["state"])]
    return issues if call.query.get("direction") == "asc" else issues[::-1]


@route("GET", r"/issues/(\d+)", "issues")
def get_issue(call: Call, number: str) -> Json:
    return call.site.show_issue(call.issue(number))


@route("GET", r"/issues/(\d+)/events", "issues")
def list_events(call: Call, number: str) -> list[Json]:
    return call.issue(number).events


@route("GET", "/(issues|pulls)/comments", "kind")
def list_all_comments(call: Call, kind: str) -> list[Any]:
    comments = call.since([call.site.show_comment(call.repo, comment) for comment in call.comments(kind)])
    return call.repo.garbage + comments if kind == "issues" else comments


@route("GET", r"/(issues|pulls)/(\d+)/comments", "kind")
def list_comments(call: Call, kind: str, number: str) -> list[Json]:
    issue = call.issue(number)
    return call.since([call.site.show_comment(call.repo, c) for c in call.comments(kind) if c.number == issue.number])


@route("POST", r"/issues/(\d+)/comments", "issues")
def create_comment(call: Call, number: str) -> Json:
    comment = call.site.comment(call.repo, call.unlocked(call.issue(number)), call.login, call.fields["body"])
    return call.site.show_comment(call.repo, comment)


@route("POST", r"/pulls/(\d+)/comments/(\d+)/replies", "pull_requests")
def create_reply(call: Call, number: str, id: str) -> Json:
    pull, first = call.unlocked(call.pull(number)), call.comment("pulls", id)
    if first.reply_to:
        raise Refusal(422, "Validation Failed", "Replies to replies are not supported")
    place = {"path": first.path, "line": first.line, "hunk": first.hunk, "reply_to": first.id}
    place |= {"start_line": first.start_line, "side": first.side, "commit": first.commit}
    review = call.site.draft(pull, call.login)
    reply = call.site.comment(call.repo, pull, call.login, call.fields["body"], review=review.id, **place)
    call.site.submit(call.repo, pull, call.login)
    return call.site.show_comment(call.repo, reply)


@route("GET", r"/(issues|pulls)/comments/(\d+)", "kind")
def get_comment(call: Call, kind: str, id: str) -> Json:
    return call.site.show_comment(call.repo, call.comment(kind, id))


@route("PATCH", r"/(issues|pulls)/comments/(\d+)", "kind")
def edit_comment(call: Call, kind: str, id: str) -> Json:
    call.site.edit(comment := call.comment(kind, id), call.fields["body"])
    return call.site.show_comment(call.repo, comment)


@route("GET", "/pulls", "pull_requests")
def list_pulls(call: Call) -> list[Json]:
    owner = call.repo.name.partition("/")[0]
    return [
        call.site.show_pull(call.repo, pull)
        for pull in call.repo.issues.values()
        if pull.branch
        and (pull.state == "open" or call.query.get("state") == "all")
        and call.query.get("head") in (None, f"{pull.user if pull.fork else owner}:{pull.branch}")
    ]


@route("POST", "/pulls", "pull_requests")
def create_pull(call: Call) -> Json:
    repo, branch, base = call.repo, call.fields["head"], call.fields["base"]
    for field in ("base", "head"):
        if not repo.tip(call.fields[field]):
            raise invalid(field)
    if any(p.branch == branch and p.state == "open" and not p.fork for p in repo.issues.values()):
        raise Refusal(422, "Validation Failed", f"A pull request already exists for {branch}.")
    if not repo.git("rev-list", "-1", f"{base}..{branch}", "--"):
        raise Refusal(422, "Validation Failed", f"No commits between {base} and {branch}")
    where = {"branch": branch, "base": base, "draft": call.fields.get("draft", False)}
    pull = call.site.open(repo, call.login, call.fields["title"], call.fields["body"], **where)
    return call.site.show_pull(repo, pull)


@route("GET", r"/pulls/(\d+)", "pull_requests")
def get_pull(call: Call, number: str) -> Json:
    return call.site.show_pull(call.repo, call.pull(number))


@route("PATCH", r"/pulls/(\d+)", "pull_requests")
def edit_pull(call: Call, number: str) -> Json:
    call.site.amend(call.repo, pull := call.pull(number), call.fields)
    return call.site.show_pull(call.repo, pull)


@route("GET", r"/pulls/(\d+)/files", "pull_requests")
def list_files(call: Call, number: str) -> list[Json]:
    pull = call.pull(number)
    return [
        {"filename": path, "status": file.status}
        | ({"previous_filename": file.old_path} if file.old_path != path else {})
        | ({"patch": "\n".join(hunk.text for hunk in file.hunks)} if file.hunks else {})
        for path, file in changes(call.repo, pull.base_commit, pull.head).items()
    ]


@route("POST", r"/pulls/(\d+)/reviews", "pull_requests")
def create_review(call: Call, number: str) -> Ok:
    pull = call.unlocked(call.pull(number))
    return Ok(call.site.show_review(github_reviews.post(call.site, call.repo, pull, call.login, call.fields)))


@route("GET", r"/pulls/(\d+)/reviews", "pull_requests")
def list_reviews(call: Call, number: str) -> list[Json]:
    reviews = call.pull(number).reviews
    return [call.site.show_review(review) for review in reviews if review.submitted_at or review.user == call.login]


@route("GET", "/commits/(.+)/check-runs", "checks")
def list_check_runs(call: Call, ref: str) -> Within:
    return Within("check_runs", call.checks(ref, statuses=False))


@route("GET", "/commits/(.+)/status", "statuses")
def list_statuses(call: Call, ref: str) -> Within:
    return Within("statuses", call.checks(ref, statuses=True))


@route("GET", r"/check-runs/(\d+)/annotations", "checks")
def list_annotations(call: Call, id: str) -> list[Json]:
    return call.check(id)["annotations"]


@route("GET", "/actions/runs", "actions")
def list_workflow_runs(call: Call) -> Within:
    """Each check run is the only job of a workflow of its own."""
    runs = call.checks(call.query.get("head_sha", ""), statuses=False)
    return Within("workflow_runs", [run | {"workflow_id": run["name"], "event": "push"} for run in runs])


@route("GET", r"/actions/runs/(\d+)/jobs", "actions")
def list_jobs(call: Call, id: str) -> Within:
    return Within("jobs", [{key: call.check(id)[key] for key in ("id", "name", "conclusion", "completed_at")}])


@route("GET", r"/actions/jobs/(\d+)/logs", "actions")
def get_log(call: Call, id: str) -> bytes:
    if not (log := call.check(id)["log"]):
        raise Refusal(404, "Not Found")
    return "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in log.splitlines()).encode()
