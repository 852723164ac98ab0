"""The Mandate: who authorised a Ticket, and within which limits."""

from typing import Literal

from retinue.domain.config.policy import Budget
from retinue.domain.errors import Refused
from retinue.domain.values import Value


class Mandate(Value):
    policy_version: int
    sender: str
    trigger: str
    strength: Literal["explicit", "inferred"] = "explicit"
    rule: str
    """Why the sender was admitted."""
    rules: tuple[str, ...] = ()
    """The rules under which unrequested work was taken up."""
    scope: str
    routed_to: str
    """The position that the request was sent to."""
    repositories: tuple[str, ...]
    """Names from `team.yml`, or a path that the operator gave."""
    actions: tuple[str, ...]
    budget: Budget

    def narrowed(self, scope: str, repository: str | None) -> "Mandate":
        """A child's Mandate: the same limits, and only the repository that it works in."""
        if repository is None:
            return self.but(scope=scope)
        if repository not in self.repositories:
            covered = ", ".join(self.repositories) or "none"
            raise Refused("OUTSIDE_MANDATE", f"The Mandate does not cover {repository}. Its repositories: {covered}.")
        return self.but(scope=scope, repositories=(repository,))
