"""An agent's change to team.yml. It is checked when asked for, shown whole to an owner, and checked again."""

from typing import Literal

from pydantic import Field

from retinue.adapters.config import read_team, template, with_route, without_route
from retinue.adapters.store import Transaction
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.scope import Caller
from retinue.domain.subjects import TeamEdit
from retinue.operations.acts import Arguments, audit
from retinue.operations.organisation.handover import Replace
from retinue.operations.team import versions
from retinue.operations.tickets.lifecycle import tell_agent


class TeamChange(Arguments):
    """Change team.yml, once an owner approves; `validate` only checks `yaml`."""

    name = "team_setup"

    action: Literal["init", "validate", "bind", "unbind", "replace"]
    scale: str = Field("small", description="init: the template.")
    yaml: str = ""
    channel: str = Field("", max_length=100)
    peer_id: str = Field("", max_length=200)
    target: str = Field("", max_length=200, description="bind, replace: the position.")
    occupant: str = Field("", max_length=200, description="replace: a preset, or channel:userId.")

    def proposed(self, tx: Transaction, caller: Caller) -> str:
        """The text that team.yml would have."""
        if self.action == "replace":
            return self._replace().prepare(tx, caller)[2]
        if self.action == "init":
            if versions.editable(tx) != template("solo"):
                raise Refused("ALREADY_CONFIGURED", "team.yml is set up already; use bind or replace.")
            return template(self.scale)
        bound = tx.org.route(self.channel, self.peer_id)
        if self.action == "unbind" and bound is None:
            raise Refused("ROUTE_NOT_FOUND", "That chat has no route; check its channel and peerId.")
        for target in filter(None, [bound.target if bound else None, self.target]):
            position = tx.org.resolve(target)
            if position is None or not (position == caller.position or caller.commands(position)):
                raise Refused("OUT_OF_SUBTREE", f"{target} is not you or below you; ask a superior of both.")
        if self.action == "unbind":
            return without_route(versions.editable(tx), self.channel, self.peer_id)
        read_team(text := with_route(versions.editable(tx), self.channel, self.peer_id, self.target)).require()
        return text

    def carry_out(self, tx: Transaction, caller: Caller, owner: str) -> str:
        if self.action == "replace":
            return self._replace().run(tx, caller).note
        version = versions.apply(tx, self.proposed(tx, caller), owner)
        audit(tx, caller, "setup", f"{self.action}, allowed by {owner}")
        return f"Version {version} of team.yml is in force."

    def _replace(self) -> Replace:
        return Replace.parse({"position": self.target, "occupant": self.occupant})


def apply_approved(tx: Transaction, request: str, edit: TeamEdit, owner: str) -> None:
    """Make the change that an owner has just allowed, and tell the agent that asked for it."""
    for id in tx.waits.on(request):
        ticket, change = tx.tickets.get(id), TeamChange.model_validate(edit.arguments)
        wait = next(wait for wait in tx.waits.of(id) if wait.request.id == request)
        tx.waits.remove(id, request)
        caller = Caller.of_ticket(tx.org, ticket)
        # It may have become impossible since it was asked for. That is found before anything is written.
        try:
            change.proposed(tx, caller)
        except RetinueError as refusal:
            tell_agent(tx, ticket, wait, f"It was allowed, but nothing changed: {refusal}")
        else:
            tell_agent(tx, ticket, wait, change.carry_out(tx, caller, owner))
