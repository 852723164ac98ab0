"""From a preset to a command line: install the agent, and point it at the proxy."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from string import Template
from typing import Any, Literal, Self

import yaml
from pydantic import Field

from retinue.adapters.config import Home, Preset
from retinue.adapters.config.agents import LAUNCHES, Agent, Api
from retinue.adapters.executors.acp.provider import Provider, provider_for
from retinue.adapters.programs import ensure_agent, ensure_agent_node
from retinue.adapters.sandbox.policy import HOME, WORK
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.errors import Blocked
from retinue.domain.values import Value

logger = logging.getLogger(__name__)

USUAL_WINDOW = 128_000


class Install(Value):
    source: Literal["npm", "pip"]
    package: str
    version: str
    node: int | None = None
    """The oldest Node.js that runs the program, if it is a script."""


class Recipe(Value):
    """A launch preset: a file in `presets/agents/`."""

    install: Install | None = None
    program: str = ""
    """The program's path inside the installation, as a glob."""
    arguments: tuple[str, ...] = ()
    apis: dict[Api, str]
    """The APIs that the agent speaks, each with the agent's own name for it."""
    key: str | None = None
    """The variable for the turn's throw-away token. With a subscription, `login` names it instead."""
    login: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    files: dict[str, Any] = Field(default_factory=dict)
    """Settings files by name, each as text or as a structure to write as JSON."""


ANY_AGENT = Recipe(
    apis={"chat": "chat", "responses": "responses", "anthropic": "anthropic", "gemini": "gemini"},
    env={
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "${token}"),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), "${url}"),
        "OPENAI_BASE_URL": "${url}/v1",
    },
)


@dataclass(frozen=True)
class Launch:
    agent: Agent
    recipe: Recipe
    provider: Provider

    @classmethod
    def of(cls, home: Home, preset: Preset) -> Self:
        if not (agent := preset.agent):
            raise Blocked(f"The preset {preset.id} names no agent: add a line such as `agent: opencode`.")
        if preset.tools != "write":
            raise Blocked(
                f"The preset {preset.id} has `tools: {preset.tools}`, but {agent.label} brings its own shell and "
                "editor: set `tools: write`, or remove `agent`."
            )
        recipe = Recipe(**yaml.safe_load((LAUNCHES / f"{agent.name}.yml").read_text())) if agent.name else ANY_AGENT
        return cls(agent, recipe, provider_for(home, preset.tier, agent, recipe.apis))

    async def program(self) -> list[str]:
        if self.agent.command or not (install := self.recipe.install):
            return list(self.agent.command)
        prefix = await ensure_agent(install.source, install.package, install.version, logger.info)
        if not (found := sorted(prefix.glob(self.recipe.program))):
            raise Blocked(f"{prefix} holds no program for this machine: delete it to install again, or give a command.")
        node = [await ensure_agent_node(install.node, logger.info)] if install.node else []
        return [str(path) for path in (*node, found[0])]

    async def prepare(self, workspace: Workspace, url: str, token: str) -> tuple[list[str], dict[str, str]]:
        """Write the agent's settings in the sandbox. Returns its command line and environment."""
        api, window = self.provider.api, self.provider.window or USUAL_WINDOW
        state = HOME / f".retinue-{self.agent.name or 'agent'}"
        values: dict[str, Any] = {
            "url": url,
            "base": f"{url}/v1" if api in ("chat", "responses") else url,
            "version": "v1beta" if api == "gemini" else "v1",
            "token": token,
            "api": self.recipe.apis[api],
            "model": self.provider.model,
            "window": window,
            "output": 32_000 if window > USUAL_WINDOW else 8192,
            "state": str(state),
            "work": str(WORK),
        }
        await workspace.make_dir(str(state))
        for name, content in _filled(self.recipe.files, values).items():
            text = content if isinstance(content, str) else json.dumps(content)
            await workspace.write_bytes(str(state / name), text.encode())
        env = self.recipe.env | self.agent.env
        if key := self.recipe.login if self.agent.login else self.recipe.key:
            env[key] = token
        argv = _filled([*await self.program(), *self.recipe.arguments], values)
        return [str(word) for word in argv], {name: str(value) for name, value in _filled(env, values).items()}


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """The template with its placeholders filled in. A placeholder that stands alone keeps its value's type."""
    match template:
        case str() if template[2:-1] in values and template == f"${{{template[2:-1]}}}":
            return values[template[2:-1]]
        case str():
            return Template(template).safe_substitute(values)
        case list():
            return [_filled(item, values) for item in template]
        case dict():
            return {_filled(key, values): _filled(value, values) for key, value in template.items()}
    return template
