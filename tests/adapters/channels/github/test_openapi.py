"""The check of requests against GitHub's published description can fail, and fails the test that sent them."""

import json

import httpx
import pytest

from retinue.domain.errors import Blocked
from tests.standins import github_descriptions
from tests.standins.github import GitHubStandIn
from tests.standins.github_validation import Request, violations

REPO = "/api/v3/repos/acme/app"
LINE = {"path": "app.py", "line": 2, "side": "RIGHT", "body": "Why?"}
READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }"


def check(method, target, body=None):
    return violations(Request(method, target, b"" if body is None else json.dumps(body).encode()))


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/issues/comments?since=2026-01-01T00%3A00%3A00Z&per_page=100&sort=updated", None),
        ("GET", "/git/ref/heads/release/2", None),
        ("GET", "/commits/release/2/check-runs?filter=latest", None),
        ("GET", "/actions/runs?exclude_pull_requests=true", None),
        ("PATCH", "/issues/1", {"body": None}),
        ("POST", "/issues", {"title": "Bug", "labels": ["bug", {"name": "easy"}]}),
        ("POST", "/pulls/1/reviews", {"event": "COMMENT", "body": "One question.", "comments": [LINE]}),
    ],
)
def test_a_request_that_github_describes_passes(method, path, body):
    assert check(method, REPO + path, body) == []


@pytest.mark.parametrize(
    ("method", "path", "body", "reason"),
    [
        ("GET", "/pull/1", None, "no such operation"),
        ("DELETE", "/pulls/1", None, "no such operation"),
        ("GET", "/pulls/None", None, "path.pull_number: 'None' is not of type 'integer'"),
        ("GET", "/pulls?since=2026-01-01T00:00:00Z", None, "'since' was unexpected"),
        ("GET", "/pulls?state=merged", None, "query.state: 'merged' is not one of"),
        ("GET", "/pulls?state=open&state=all", None, "repeated"),
        ("GET", "/pulls?page=", None, "query.page: '' is not of type 'integer'"),
        ("GET", "/issues?since=2026-01-01T00:00:00", None, "is not a 'date-time'"),
        ("GET", "/pulls", {"state": "all"}, "takes no body"),
        ("POST", "/pulls", None, "needs a body"),
        ("POST", "/pulls", {"title": "Fix", "head": "fix"}, "'base' is a required property"),
        ("PATCH", "/pulls/1", {"draft": False}, "'draft' was unexpected"),
        ("PATCH", "/pulls/1", {"title": None}, "body.title: None is not of type 'string'"),
        ("POST", "/pulls/1/reviews", {"event": "COMMENTED"}, "body.event: 'COMMENTED' is not one of"),
        ("POST", "/pulls/1/reviews", {"comments": [LINE | {"new_position": 2}]}, "'new_position' was unexpected"),
        ("POST", "/issues", {"title": "Bug", "labels": [{"colour": "red"}]}, "'colour' was unexpected"),
    ],
)
def test_a_request_that_github_does_not_describe_is_named_with_its_fault(method, path, body, reason):
    first = check(method, REPO + path, body)[0]
    assert first.startswith(f"{method} {REPO}{path}: ")
    assert reason in first


def test_a_request_must_suit_both_github_and_an_enterprise_server():
    assert check("GET", f"{REPO}/codespaces") == [f"GET {REPO}/codespaces: no such operation (ghes-3.17)"]
    assert check("GET", "/api/v3/admin/hooks") == ["GET /api/v3/admin/hooks: no such operation (api.github.com)"]


def test_a_body_must_be_json():
    assert "not JSON" in violations(Request("POST", f"{REPO}/issues", b"title=Bug"))[0]


@pytest.mark.parametrize("mutation", ["markPullRequestReadyForReview", "convertPullRequestToDraft"])
def test_the_mutations_for_drafts_pass(mutation):
    query = READY.replace("markPullRequestReadyForReview", mutation)
    assert check("POST", "/api/graphql", {"query": query, "variables": {"id": "PR_1"}}) == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"mutation": READY}, "no query"),
        ({"query": READY[:-1]}, "Syntax Error"),
        ({"query": READY.replace("ForReview", "")}, "Cannot query field 'markPullRequestReady'"),
        ({"query": READY.replace("pullRequestId", "id")}, "pullRequestId"),
        ({"query": READY, "variables": {"node": "PR_1"}}, "$id"),
    ],
)
def test_graphql_that_does_not_fit_the_schema_is_named_with_its_fault(body, reason):
    assert reason in "".join(check("POST", "/api/graphql", body))


@pytest.mark.parametrize(
    ("method", "target", "down", "status"),
    [
        ("GET", f"{REPO}/pulls?state=merged", False, 200),
        ("GET", f"{REPO}/pulls?state=merged", True, 503),
        ("PUT", f"{REPO}/pulls", False, 404),
        ("POST", "/api/v3/graphql", False, 404),
        ("GET", "/repos/acme/app", False, 401),
    ],
)
def test_the_stand_in_fails_as_it_closes_whatever_it_answered(tmp_path, method, target, down, status):
    github = GitHubStandIn(tmp_path)
    github.add_repository("acme/app")
    github.go_down(down)
    headers = {"Authorization": f"Bearer {github.token}"}
    with pytest.raises(AssertionError, match="does not allow") as failure, github:
        response = httpx.request(method, github.url + target, headers=headers, trust_env=False)
    assert response.status_code == status
    assert f"{method} {target}: " in str(failure.value)


def test_a_description_that_cannot_be_fetched_is_a_failure(tmp_path, monkeypatch):
    async def offline(prefix):
        raise OSError("no network")

    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path))
    monkeypatch.setattr(github_descriptions, "_install", offline)
    with pytest.raises(Blocked, match=r"@octokit/openapi.*no network"):
        github_descriptions.folder.__wrapped__()
