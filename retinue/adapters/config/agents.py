"""How a preset names an outside agent."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from retinue.domain.config.section import Invalid, Minutes, Section, Text, Variable, did_you_mean, quoted

LAUNCHES = Path(__file__).parents[2] / "presets" / "agents"

Api = Literal["chat", "responses", "anthropic", "gemini"]
"""A model's wire format. The first two are OpenAI's."""


def agent_names() -> list[str]:
    return sorted(path.stem for path in LAUNCHES.glob("*.yml"))


class Agent(Section):
    name: Text | None = None
    """The name of a launch preset."""
    command: tuple[Text, ...] = ()
    """The command that starts any other agent, or your own copy of a named one."""
    env: dict[Variable, str] = Field(default_factory=dict)
    model: Text | None = None
    """The model to use in place of the tier's."""
    login: Variable | None = None
    """The secret that holds a subscription's token, in place of a model key."""
    start_minutes: Minutes = 2
    idle_minutes: Minutes = 15

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _known(self) -> Self:
        names = agent_names()
        fix = f"Name one of {', '.join(names)}, or give a command."
        if self.name and self.name not in names:
            raise Invalid(f"There is no agent {quoted(self.name)}.", did_you_mean(self.name, names) + fix)
        if not (self.name or self.command):
            raise Invalid("No agent is named.", fix)
        if self.login and self.name != "claude":
            raise Invalid("Only claude can use a subscription's login.", "Remove login, and set a model key.")
        return self

    @property
    def label(self) -> str:
        return self.name or self.command[0]
