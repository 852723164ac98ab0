"""An Act is one thing that can be done in the organisation: its arguments, and the operation.

Agents' tools, chat commands, the command line and the API all build the same Acts, so each checks scope once.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, ValidationError
from pydantic_core import to_json

from retinue.adapters.config.shapes import in_words
from retinue.adapters.store import Transaction
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.values import Value
from retinue.operations.runtime import Runtime

Outcome = Value | Sequence[Value] | str
"""An Act's result. Agents and the API get it as JSON; `wording.as_text` words it for people."""


class Summarised(list[Value]):
    """A list with a line below it for people. Its JSON is only the list."""

    def __init__(self, items: Iterable[Value], summary: str) -> None:
        super().__init__(items)
        self.summary = summary


class Arguments(Value):
    model_config = ConfigDict(extra="forbid")
    name: ClassVar[str]
    invalid: ClassVar[str] = "ARGUMENTS_INVALID"

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            raise Refused(cls.invalid, in_words(error.errors())) from None


class Act(Arguments):
    """An act that touches only the store, and so happens whole or not at all."""

    only_reads: ClassVar[bool] = False
    """Whether it changes nothing, so that the operator's need not take a writer's turn."""

    def run(self, tx: Transaction, caller: Caller) -> Outcome:
        raise NotImplementedError


class RemoteAct(Arguments):
    """An act that calls an outside service, such as a document provider or a web search."""

    writes: ClassVar[bool] = False
    """Whether it changes something there.

    Then a call that a crash cut off is reported as interrupted, and not repeated.
    """

    async def run(self, runtime: Runtime, caller: Caller) -> Outcome:
        raise NotImplementedError


def audit(tx: Transaction, caller: Caller, op: str, note: str, about: str | None = None) -> None:
    """Add an audit row. `about` is the position whose superiors may read it; by default the caller's."""
    tx.audit.add(op, caller.name, about or caller.position, note, caller.private_to if caller.agent else None)


def as_json(outcome: Outcome) -> str:
    return outcome if isinstance(outcome, str) else to_json(outcome, exclude_none=True).decode()
