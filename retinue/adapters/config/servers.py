"""How a preset names an MCP server."""

from typing import Annotated, Self

from pydantic import model_validator

from retinue.adapters.config.settings import Address
from retinue.domain.config.section import Amount, Invalid, Minutes, Section, Text, Variable, shaped

# With no underscore in it, one server's tools cannot pass for another's.
ServerName = Annotated[
    str, shaped(r"[a-z][a-z0-9-]{0,19}", "This cannot name a server.", "Use up to 20 small letters, digits and -.")
]


class Server(Section):
    url: Address | None = None
    token_env: Variable | None = None
    run: tuple[Text, ...] = ()
    env: tuple[Variable, ...] = ()
    safe: tuple[Text, ...] = ()
    """Tools that need no approval, besides those that the server marks read-only."""
    start_seconds: Amount = 60
    timeout_minutes: Minutes = 5
    """The time limit for one call."""

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if bool(self.url) == bool(self.run) or (self.env if self.url else self.token_env):
            raise Invalid(
                "A server is either remote or a command.", "Give url, with tokenEnv if need be; or run, with env."
            )
        return self

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token_env,) if self.token_env else self.env
