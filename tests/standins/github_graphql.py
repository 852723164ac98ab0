"""The two GraphQL mutations that change whether a pull request is a draft, which the REST API cannot do."""

import re

from tests.standins.github_access import Access
from tests.standins.github_model import Json
from tests.standins.github_site import Refusal, Site

_DRAFT = {"markPullRequestReadyForReview": False, "convertPullRequestToDraft": True}


def mutate(site: Site, access: Access, authorization: str, request: Json) -> Json:
    """As on GitHub, a refusal has the status 200, and `errors` in its body."""
    name = next(name for name in _DRAFT if name in request["query"])
    node = re.search(r"PR_\d+", str(request))[0]
    try:
        found = [(r, p) for r in site.repositories.values() for p in r.issues.values() if p.node_id == node]
        if not found:
            raise Refusal(404, f"Could not resolve to a node with the global id of '{node}'")
        [(repo, pull)] = found
        access.login(authorization, repo)
        access.require("pull_requests", write=True)
    except Refusal as refusal:
        kind = {403: "FORBIDDEN", 404: "NOT_FOUND"}[refusal.status]
        return {"data": {name: None}, "errors": [{"type": kind, "path": [name], **refusal.body}]}
    site.redraft(repo, pull, _DRAFT[name])
    return {"data": {name: {"clientMutationId": None, "pullRequest": {"id": node, "isDraft": pull.draft}}}}
