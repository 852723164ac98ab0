"""Posting a whole review on the GitHub stand-in. One comment that cannot be placed refuses all of it."""

from tests.standins.github_diff import Changed, changes
from tests.standins.github_model import Issue, Json, Repository, Review
from tests.standins.github_site import Refusal, Site, check_size

_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def post(site: Site, repo: Repository, pull: Issue, login: str, fields: Json) -> Review:
    """`fields` is the API's request. With no `event` the review stays pending."""
    event, body, commit = fields.get("event"), fields.get("body", ""), fields.get("commit_id", pull.head)
    comments = fields.get("comments", [])
    if login == pull.user and event in ("APPROVE", "REQUEST_CHANGES"):
        verb = "approve" if event == "APPROVE" else "request changes on"
        raise _unprocessable(f"Can not {verb} your own pull request")
    if event in ("COMMENT", "REQUEST_CHANGES") and not body:
        raise _unprocessable("Body is required for this event")
    if any(review.user == login and not review.submitted_at for review in pull.reviews):
        raise _unprocessable("User can only have one pending review per pull request")
    if commit not in (pull.head, *repo.git("rev-list", f"{pull.base_commit}..{pull.head}", "--").split()):
        raise _unprocessable("The commitOID is not part of the pull request")
    diff = changes(repo, pull.base_commit, commit) if comments else {}
    places = [_place(diff, comment) for comment in comments]
    for text in (body, *(comment["body"] for comment in comments)):
        check_size(text)
    review = site.draft(pull, login)
    review.body, review.commit = body, commit
    for comment, place in zip(comments, places, strict=True):
        site.comment(repo, pull, login, comment["body"], review=review.id, commit=commit, **place)
    return site.submit(repo, pull, login, body, _STATES[event]) if event else review


def _place(diff: dict[str, Changed], comment: Json) -> Json:
    path, line, start = comment["path"], comment.get("line"), comment.get("start_line")
    side = comment.get("side", "RIGHT")
    start_side = comment.get("start_side", side)
    if path not in diff:
        raise _unprocessable("Pull request review thread path is invalid")
    if not (hunk := diff[path].hunk_with(side, line)):
        raise _unprocessable("Pull request review thread line must be part of the diff")
    if start is not None and diff[path].hunk_with(start_side, start) is not hunk:
        raise _unprocessable("Pull request review thread start line must be part of the same hunk as the line.")
    if start is not None and start_side == side and start >= line:
        raise _unprocessable("Pull request review thread start line must precede the end line.")
    if not comment["body"].strip():
        raise _unprocessable("Pull request review thread body can't be blank")
    return {"path": path, "line": line, "start_line": start, "side": side, "hunk": hunk.up_to(side, line)}


def _unprocessable(reason: str) -> Refusal:
    """Unlike other endpoints, this one gives its errors as strings."""
    return Refusal(422, "Unprocessable Entity", errors=[reason])
