"""Role presets, and the team templates that ship with them."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from retinue.adapters.config.agents import Agent
from retinue.adapters.config.files import read_text
from retinue.adapters.config.problems import listing, read_strictly
from retinue.adapters.config.servers import Server, ServerName
from retinue.domain.config.section import Fault, Invalid, Section, Text, did_you_mean, quoted
from retinue.domain.errors import Blocked, RetinueError

_PACKAGED = Path(__file__).parents[2] / "presets"
PACKAGED_ROLES = _PACKAGED / "roles"
TEMPLATES = ("solo", "small", "dept", "group")
TEAM_TOOLS = (
    "team_delegate", "team_steer", "ask_person", "run_action", "open_domain", "hand_back", "report",
    "view_diff", "merge_base", "propose_setup", "deliver_file", "send_file",
    "team_memory_save", "team_memory_recall", "team_memory_forget", "team_mail_recv", "team_task_list",
    "team_task_claim", "team_task_complete", "team_mail_send", "team_task_create", "team_task_cancel",
    "team_announce", "team_task_remove", "team_status", "team_run", "team_doctor", "team_setup", "team_doc_list",
    "team_doc_search", "team_doc_read", "team_doc_create", "team_doc_update", "web_search",
)  # fmt: skip


def _team_tool(name: str) -> str:
    """Checks a team tool's name. A misspelt one in `without` would leave the tool switched on."""
    if name not in TEAM_TOOLS:
        fix = did_you_mean(name, TEAM_TOOLS) or f"Choose among {', '.join(TEAM_TOOLS)}. "
        raise Invalid(f"There is no team tool {quoted(name)}.", f"{fix}Files and the shell are set with `tools`.")
    return name


class _Written(Section):
    description: str = ""
    """One line, from which an orchestrator learns what to delegate here."""
    instructions: Text
    tier: Literal["lite", "pro"] = "pro"
    effort: Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How hard a model that can reason does so. None leaves it to the provider."""
    max_output_tokens: int | None = Field(None, gt=0)
    """The longest reply, its reasoning included. None leaves it to the provider."""
    tools: Literal["write", "run", "read", "none"] = "none"
    """`run` is `read` with the shell, in a copy whose changes are thrown away."""
    without: tuple[Annotated[str, AfterValidator(_team_tool)], ...] = ()
    """Names of team tools that the role does not get."""
    fallback: tuple[Text, ...] | None = None
    """Models to try when the tier's fails. None means those of retinue.yml."""
    skills: tuple[Text, ...] = ()
    """Folders in the home's `skills/`."""
    mcp: dict[ServerName, Server] = Field(default_factory=dict)
    executor: Text = "builtin"
    agent: Agent | None = None
    """An outside agent, run over the Agent Client Protocol in place of the executor."""


class Preset(_Written):
    id: str
    """The name of its file."""
    model: str | None = None
    """The one model to use in place of the tier's and its fallbacks, as in `coder@MODEL`."""

    def on(self, model: str) -> "Preset":
        return self.but(model=model, agent=self.agent and self.agent.but(model=model)) if model else self

    def for_attempt(self, retries: int) -> "Preset":
        """The preset to use after `retries` failed attempts: a retry runs on the pro tier."""
        return self.but(tier="pro") if retries else self


def read_preset(path: Path) -> Preset:
    """Reads a preset. Raises `Blocked`, so that work waits for the file to be fixed and loses no attempt."""
    try:
        return _parse(path, read_text(path))
    except RetinueError as error:
        raise Blocked(str(error)) from None


@lru_cache(maxsize=64)
def _parse(path: Path, text: str) -> Preset:
    written = read_strictly(_Written, text, _unused)
    if isinstance(written, list):
        raise Blocked(listing(str(path), written))
    return Preset(id=path.stem, **dict(written))


def _unused(data: dict[str, Any]) -> Iterator[Fault]:
    for key in "fallback", "skills", "mcp", "effort", "maxOutputTokens":
        if data.get("agent") and data.get(key):
            yield Fault((key,), f"An outside agent cannot be given {key}.", f"Remove either agent or {key}.")


def template(name: str) -> str:
    if name not in TEMPLATES:
        raise RetinueError(f"There is no template {quoted(name)}. Choose one of {', '.join(TEMPLATES)}.")
    return read_text(_PACKAGED / "teams" / f"{name}.yml")
