"""One organisation with every awkward shape, for the tests of the rules."""

from typing import Any

from retinue.domain.config.team import Team
from retinue.domain.org import Org


def agent(id: str, team: str | None = None, **more: Any) -> dict[str, Any]:
    return {"id": id, "teamId": team, "occupant": {"kind": "agent", "preset": "coder"}, **more}


def node(id: str, lead: str | None = None, *children: str) -> dict[str, Any]:
    return {"id": id, "kind": "team", "orchestratorPosition": lead, "children": children}


def acme(**sections: Any) -> Org:
    """
    acme (ceo, aide)
    ├── eng (cto)
    │   └── web
    │       ├── front (front-lead, fe-1, fe-2, guest)
    │       └── back (be-1)
    └── ops (ana, a person)
    """
    ana = {"kind": "human", "im": [{"channel": "telegram", "userId": "7"}, {"channel": "github", "userId": "Ana"}]}
    team = {
        "org": "acme",
        "nodes": [
            node("acme", "ceo", "eng", "ops"),
            node("eng", "cto", "web"),
            node("web", None, "front", "back"),
            node("front", "front-lead"),
            node("back"),
            node("ops"),
        ],
        "positions": [
            *map(agent, ("ceo", "cto", "front-lead")),
            agent("aide", "acme"),
            agent("fe-1", "front", capabilityProfile=["CSS", "javascript", "前端"]),
            agent("fe-2", "front", capabilityProfile=["css", "c++", "design system"]),
            agent("guest", "front", restricted=True, capabilityProfile=["rust"]),
            agent("be-1", "back", capabilityProfile=["java", "c"]),
            {"id": "ana", "teamId": "ops", "occupant": ana},
        ],
    }
    return Org(Team.model_validate(team | sections))
