"""Finds the scopes and rights that are missing, without writing anything."""

from retinue.adapters.channels.forge.errors import Forbidden, Gone, Invalid
from retinue.adapters.channels.gitea.client import GiteaClient

# Gitea checks the scope first, and no issue has the number 0.
_PROBES = {"write:repository": "/pulls/0/reviews", "write:issue": "/issues/0/comments"}
_UNITS = {"has_issues": "Issues", "has_pull_requests": "Pull Requests"}


async def missing(client: GiteaClient, peer: str) -> list[str]:
    login = (await client.account()).login
    found = [client.missing_scope(scope) for scope in _PROBES if await _is_missing(client, peer, scope)]
    try:
        repository = await client.get(peer)
    except Gone:
        return [*found, f"{peer} is not visible. Check its name, and add {login} in its settings, under Collaborators."]
    except Forbidden as error:
        public_only = f"{peer} is private, and the token is for public repositories only. Create one for all of them."
        return [public_only] if "public" in str(error) else found or [str(error)]
    if repository.get("archived") or repository.get("mirror"):
        return [*found, f"{peer} is archived or a mirror, and so read-only. Change that in its settings."]
    if not (repository.get("permissions") or {}).get("push"):
        found.append(f"{peer} needs write access. Give it to {login} in its settings, under Collaborators.")
    off = [name for unit, name in _UNITS.items() if not repository.get(unit)]
    return found + [f"{peer} has {name} turned off. Turn them on in its Advanced Settings." for name in off]


async def _is_missing(client: GiteaClient, peer: str, scope: str) -> bool:
    try:
        await client.request("POST", peer, _PROBES[scope], json={})
    except (Forbidden, Gone, Invalid) as error:
        return f"[{scope}]" in str(error)
    return False
