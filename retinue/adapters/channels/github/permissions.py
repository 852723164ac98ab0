"""Finds the permissions that are missing, without writing anything."""

from collections.abc import Awaitable
from urllib.parse import quote

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.forge.client import Json
from retinue.adapters.channels.forge.errors import Forbidden, Gone, Unauthorized
from retinue.adapters.channels.github.client import GitHubClient

NEEDED = {
    "contents": ("Contents", "write"),
    "issues": ("Issues", "write"),
    "pull_requests": ("Pull requests", "write"),
    "checks": ("Checks", "read"),
    "statuses": ("Commit statuses", "read"),
}
_CLASSIC = "Where the account is only a collaborator, a fine-grained token cannot write: use a classic one."


async def missing(client: GitHubClient, peer: str) -> list[str]:
    with client.reading("a repository"):
        return await (_of_app if client.options.app_id else _of_token)(client, peer)


async def _of_app(client: GitHubClient, peer: str) -> list[str]:
    try:
        installation = await client.installation(peer)
    except Gone as error:
        return [str(error)]
    if installation.get("suspended_at"):
        return [f"The App is suspended on {peer}. Unsuspend it in the owner's settings, under GitHub Apps."]
    return [
        f"{peer} needs {name}: {level}. Grant it in the App's Permissions & events, then accept the change."
        for key, (name, level) in NEEDED.items()
        if installation["permissions"].get(key) not in (level, "write", "admin")
    ]


async def _of_token(client: GitHubClient, peer: str) -> list[str]:
    login = (await client.account()).login
    try:
        response = await client.request("GET", peer, "")
    except Gone:
        return [
            f"{peer} is not visible. Check its name, invite {login} to it, and give the token access to it. {_CLASSIC}"
        ]
    except Forbidden:
        return [f"{peer} refuses the token. Authorise it for single sign-on, or have the organisation approve it."]
    repository = response.json()
    if repository.get("archived"):
        return [f"{peer} is archived, and so read-only. Unarchive it in its settings."]
    found = []
    may_push = repository.get("permissions", {}).get("push", True)  # The account's right, whatever the token's.
    if not may_push:
        found.append(f"{peer} needs Contents: write. Give {login} the Write role in its settings, under Collaborators.")
    if "x-oauth-scopes" not in response.headers:
        if repository["owner"].get("type") == "User" and repository["owner"]["login"].lower() != login.lower():
            return [*found, f"{peer} belongs to another account. {_CLASSIC}"]
        return found + await _of_fine_grained(client, peer, repository, may_push)
    scopes = response.headers["x-oauth-scopes"].replace(",", " ").split()
    if "repo" not in scopes and (repository["private"] or "public_repo" not in scopes):
        found.append(
            f"{peer} needs the repo scope, for contents, issues, pull requests, checks and statuses. "
            f"Add it to the token at {client.options.web_url}/settings/tokens."
        )
    return found


async def _of_fine_grained(client: GitHubClient, peer: str, repository: Json, may_push: bool) -> list[str]:
    """A fine-grained token's missing permissions.

    No API lists them, so each is tried. Write access can be tested only through git.
    """

    async def unreadable(path: str) -> bool:
        return await _forbidden(client.request("GET", peer, path, params={"per_page": 1}))

    async def unpushable() -> bool:
        url, query = f"{client.options.clone_url(peer)}/info/refs", {"service": "git-receive-pack"}
        headers = {"Authorization": await client.git_authorization(peer)}
        return await _forbidden((await client.wire()).send("GET", url, headers, repeatable=True, params=query))

    commit = f"/commits/{quote(repository['default_branch'])}"
    needs = {
        "Contents: write": may_push and await unpushable(),
        "Issues: write": await unreadable("/issues"),
        "Pull requests: write": await unreadable("/pulls"),
        "Actions: read, to see checks": await unreadable(f"{commit}/check-runs") and await unreadable("/actions/runs"),
        "Commit statuses: read": await unreadable(f"{commit}/status"),
    }
    where = f"{client.options.web_url}/settings/personal-access-tokens"
    found = [f"{peer} needs {name}. Add it to the token at {where}." for name, absent in needs.items() if absent]
    return [f"{found[0]} {_CLASSIC}", *found[1:]] if found else []


async def _forbidden(request: Awaitable[object]) -> bool:
    try:
        await request
    except (Forbidden, Unauthorized):
        return True
    except Rejected:  # An empty repository has no commit to ask about.
        return False
    return False
