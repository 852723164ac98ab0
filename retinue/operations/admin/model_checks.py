"""Doctor's check of the models: each takes a real turn, with the tools that this team's agents are offered."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from retinue.adapters.config import Home, Preset
from retinue.adapters.executors.base import TeamTool
from retinue.adapters.models import Tier, model_name
from retinue.domain.brief import Brief
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.mandate import Mandate
from retinue.domain.org import Org
from retinue.domain.ticket import Ticket
from retinue.operations.runtime import Runtime
from retinue.operations.tools import catalog

TIERS: tuple[Tier, ...] = ("pro", "lite")
NO_TOOL = "{name} did not call a tool when asked to, so it may not be able to do work"


async def check_models(presets: Sequence[Preset], runtime: Runtime) -> str:
    from retinue.adapters.executors.builtin.trial import try_model

    home, (org, now) = runtime.home, await runtime.read(lambda tx: (tx.org, tx.now))
    offered = _team_tools(home, org, presets, now)
    # Presets with the same settings send the same kind of request.
    trials = {(name, preset.effort, preset.max_output_tokens): preset for name, preset in _uses(home, presets)}
    failures, warnings = [], []
    for (name, *_), preset in trials.items():
        try:
            if not await try_model(home, name, preset, offered):
                warnings.append(NO_TOOL.format(name=name))
        except Blocked as error:
            failures.append(f"{name} does not answer a real turn. {error}")
    if failures:
        raise RetinueError("\n".join(dict.fromkeys(failures)))
    names = dict.fromkeys(name for name, *_ in trials)
    return "; ".join([f"{' and '.join(names)} answered", *dict.fromkeys(warnings)])


def _uses(home: Home, presets: Sequence[Preset]) -> Iterator[tuple[str, Preset]]:
    """Each model with each preset that may use it. Deciders and assessments use the tiers with no preset."""
    plain = [Preset(id=tier, instructions="You are being tested.", tier=tier) for tier in TIERS]
    for preset in *plain, *(preset for preset in presets if not preset.agent):
        fallback = home.settings().models.fallback if preset.fallback is None else preset.fallback
        yield from (
            (name, preset) for name in ([preset.model] if preset.model else [model_name(home, preset.tier), *fallback])
        )


def _team_tools(home: Home, org: Org, presets: Sequence[Preset], now: datetime) -> list[TeamTool]:
    async def not_run(call: str, arguments: dict[str, Any]) -> str:
        return "This is a test; nothing was done."

    roles = {org.leads(position.id): position.id for position in org.team.positions}
    samples = [_sample(org, position, now) for position in roles.values()]
    offers = (catalog.offered(org, ticket, preset, home.settings(), None) for ticket in samples for preset in presets)
    found = {tool.name: tool for offer in offers for tool in offer}
    return [TeamTool(name, tool.__doc__ or "", catalog.schema(tool), not_run) for name, tool in found.items()]


def _sample(org: Org, position: str, now: datetime) -> Ticket:
    """A sample Ticket that is never stored. The tools that an agent is offered depend on its Ticket."""
    mandate = Mandate(
        policy_version=0,
        sender="",
        trigger="",
        rule="",
        scope="",
        routed_to=position,
        repositories=tuple(org.team.repositories),
        actions=tuple(org.team.actions),
        budget=org.team.policy.budget,
    )
    return Ticket(
        id="",
        root="",
        title="",
        mandate=mandate,
        requesters=(),
        brief=Brief(task=""),
        position=position,
        deciders=(),
        created_at=now,
        changed_at=now,
    )
