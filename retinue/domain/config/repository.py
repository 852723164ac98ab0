"""A repository in team.yml: where it is, how it is set up and checked, and what its sandboxes may use."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from retinue.domain.config.section import Count, Invalid, Minutes, Section, Text, Variable, shaped
from retinue.domain.forge import Author

Domain = Annotated[
    str,
    shaped(
        r"(\*\.)?[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+",
        "This is not a domain.",
        "Write a host name such as example.com or *.example.com, with no scheme, port or path.",
    ),
]
Branch = Annotated[
    str,
    shaped(
        r"(?![-/]|.*(\.\.|@\{|//|[/.]$))[^\x00-\x20\x7f~^:?*\[\\]{1,255}",
        "This cannot name a branch.",
        "Write the name of a branch, such as main or release/2.0.",
    ),
]
NameAndAddress = Annotated[
    str,
    shaped(
        r"[^<>\x00-\x20][^<>\x00-\x1f]{0,100} <[^<>\s@]+@[^<>\s@]+>",
        "This is not a name and an address.",
        "Write them as git does: Build Bot <bot@example.com>.",
    ),
]
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Literally = Annotated[str, AfterValidator(lambda text: text.replace("\0", ""))]


class Limits(Section):
    memory_mb: Annotated[Count, Field(ge=64, le=10**8)] | None = None
    """A sandbox's memory. By default, half of the machine's."""
    processes: Annotated[Count, Field(ge=8, le=10**6)] = 1024
    disk_mb: Annotated[Count, Field(le=10**9)] = 20_480
    prepare_minutes: Minutes = 20


class Secrets(Section):
    """Names from the home's .env, by the command that gets them."""

    prepare: Annotated[tuple[Variable, ...], OneOrMany] = ()
    verify: Annotated[tuple[Variable, ...], OneOrMany] = ()


class CommitSettings(Section):
    author: NameAndAddress | None = None
    """By default, the bot's account on the forge."""
    sign_off: bool | None = None
    """By default, whether most of the base's latest commits are signed off."""
    signing_key: Text | None = None
    """The path of a private SSH key, or the id of a key that gpg has."""
    signing_format: Literal["ssh", "openpgp"] = "ssh"

    @property
    def written_author(self) -> Author | None:
        name, _, email = (self.author or "").removesuffix(">").partition(" <")
        return Author(name=name.strip(), email=email) if email else None

    @field_validator("signing_key")
    @classmethod
    def _holds_no_key(cls, key: str | None) -> str | None:
        if key and "PRIVATE KEY" in key:
            raise Invalid("This is the key itself.", "Save it in a file in the home, and write that file's name here.")
        return key


class ReviewSettings(Section):
    every_pull_request: bool = False
    own_work: bool = False
    """Whether Retinue's own work must pass a reviewer before it is delivered."""
    by: Text | None = None
    """The position that reviews."""


class Repository(Section):
    url: Text
    """Any URL or path that git can clone. A relative path starts at the home."""
    base: Branch | None = None
    """The branch that work starts from and returns to. By default, the one that HEAD names."""
    prepare: Text | None = None
    verify: Text | None = None
    start: Annotated[tuple[Text, ...], OneOrMany] = ()
    """Services that the tests need, started anew in each sandbox."""
    protect: Annotated[tuple[Text, ...], OneOrMany] = ()
    env: dict[Variable, Literally] = Field(default_factory=dict)
    secrets: Secrets = Field(default_factory=Secrets)
    domains: tuple[Domain, ...] = ()
    """What the sandbox may reach besides the usual package indexes."""
    limits: Limits = Field(default_factory=Limits)
    commits: CommitSettings = Field(default_factory=CommitSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)

    @field_validator("secrets", mode="before")
    @classmethod
    def _for_both(cls, secrets: Any) -> Any:
        return {"prepare": secrets, "verify": secrets} if isinstance(secrets, list | tuple | str) else secrets

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: str) -> str:
        # Over HTTP a bare user name is how tokens are usually passed; over SSH it is only `git@`.
        if re.match(r"\s*(https?://([^/]*@|.*\?)|[\w+]+://[^/@:]*:[^/@]*@)", url, re.IGNORECASE):
            raise Invalid(
                "The URL holds a user name, password or token.",
                "Leave only the host and path, and let git sign in with an SSH key or a credential helper.",
            )
        if url.startswith("-"):
            raise Invalid("Git would take this for an option.", "Start a relative path with ./ instead.")
        return url
