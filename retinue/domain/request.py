"""The Request: one durable wait for a person."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from retinue.domain.chat import Block
from retinue.domain.config.policy import among
from retinue.domain.subjects import ActionCall, Purpose, Subject
from retinue.domain.ticket import WaitingOn
from retinue.domain.values import OPERATOR, Value

Kind = Literal["approval", "question", "task", "decision"]
Choice = Literal[
    "allow", "deny", "answer", "accept", "done", "reject", "delegate", "reassign", "retry", "deliver", "give up",
    "go on", "stop", "it ran", "it did not run",
]  # fmt: skip

MAX_OFFERS = 6
"""How many positions a card has buttons for."""
DEFAULT_TIMEOUT = timedelta(days=7)
"""The deadline of every Request that `team.yml` gives none."""


class Form(NamedTuple):
    """What kind of Request a purpose makes, and how it can be answered."""

    kind: Kind
    waiting_on: WaitingOn
    choices: tuple[Choice, ...]
    """The possible answers. `allow` stands for the first and `deny` for the last."""
    free_text: Choice | None = None
    """The choice that an answer in any other words counts as."""


FORMS: dict[Purpose, Form] = {
    "action": Form("approval", "approval", ("allow", "deny")),
    "domain": Form("approval", "approval", ("allow", "deny")),
    "tool": Form("approval", "approval", ("allow", "deny")),
    "setup": Form("approval", "approval", ("allow", "deny")),
    "fork": Form("approval", "approval", ("allow", "deny")),
    "file": Form("approval", "approval", ("allow", "deny")),
    "repository": Form("question", "answer", (), "answer"),
    "question": Form("question", "answer", (), "answer"),
    "stuck": Form("question", "blocked", (), "answer"),
    "task": Form("task", "task", ("accept", "done", "reject"), "done"),
    "review": Form("task", "review", ("done", "reject"), "done"),
    "failure": Form("decision", "decision", ("retry", "deliver", "give up"), "retry"),
    "unproven": Form("decision", "decision", ("retry", "deliver", "give up"), "retry"),
    "blocked": Form("decision", "blocked", ("retry", "deliver", "give up"), "retry"),
    "budget": Form("decision", "approval", ("go on", "deliver", "stop")),
    "rounds": Form("decision", "decision", ("go on", "stop")),
    "unknown": Form("decision", "decision", ("it ran", "it did not run")),
    "admission": Form("decision", "decision", ("allow", "deny")),
}
HANDS_ON: dict[Purpose, Choice] = {"task": "delegate", "review": "delegate", "failure": "reassign"}
"""The choice that names a position, where a Request has one."""
NAMES: dict[Purpose, str] = {
    "domain": "approval of a domain",
    "tool": "approval of a tool call",
    "setup": "approval of a change to the team",
    "fork": "approval of a fork's commits",
    "file": "approval of a held-back file",
    "blocked": "request to unblock it",
    "budget": "request for more budget",
}
"""What a Request is called, for the purposes where its kind is too vague."""


class Answer(Value):
    choice: Choice
    position: str | None = None
    note: str = ""


class CardText(Value):
    """What a Request's card says. It is only for showing; code that needs data reads the Request's subject."""

    heading: str
    ticket_title: str = ""
    """The Ticket's title, as the responders may see it."""
    body: tuple[Block, ...] = ()


class Request(Value):
    id: str
    subject: Subject
    ticket: str | None
    shared_key: str = ""
    """A key for sharing it.

    Whoever needs a Request of this purpose and key joins the open one, so people get one card.
    """
    responders: tuple[str, ...]
    card: CardText
    offers: tuple[Answer, ...]
    """The answers that have a button."""
    expires_at: datetime | None
    """The deadline. None while a task is still being chased."""
    chase_at: datetime | None = None
    chased: int = 0
    remarks: tuple[str, ...] = ()
    """What responders wrote under a task's card without settling it. One may yet become the report."""

    state: Literal["open", "answered", "expired", "withdrawn"] = "open"
    answer: Answer | None = None
    answered_by: str | None = None
    settled_at: datetime | None = None
    asked_again: bool = False

    @property
    def purpose(self) -> Purpose:
        return self.subject.purpose

    @property
    def action(self) -> ActionCall | None:
        return self.subject if isinstance(self.subject, ActionCall) else None

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The card, without the instructions for answering it. It lists the options, for chats with no buttons."""
        ticket = [Block(kind="text", text=f"{self.ticket}: {self.card.ticket_title}")] if self.ticket else []
        options = "\n".join(f"- {offer.note}" for offer in self.offers if offer.choice == "answer")
        listed = [Block(kind="text", text=options)] if options else []
        return Block(kind="title", text=self.card.heading), *ticket, *self.card.body, *listed

    @property
    def form(self) -> Form:
        return FORMS[self.purpose]

    @property
    def name(self) -> str:
        """A few words for it that hold nothing private, such as "approval of deploy"."""
        return f"approval of {self.action.name}" if self.action else NAMES.get(self.purpose, self.form.kind)

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)

    @property
    def choice(self) -> Choice | None:
        return self.answer.choice if self.answer else None

    @property
    def action_key(self) -> str:
        """The key of the Effect that records its action's one run."""
        return f"action:{self.id}"

    @property
    def may_ask_again(self) -> bool:
        return self.state == "expired" and self.form.kind == "approval" and not self.asked_again

    def names(self, identity: str) -> bool:
        """Whether this person is a responder.

        The operator counts as one for everything but approvals, so that an unreachable person blocks nothing.
        """
        stands_in = identity == OPERATOR and self.form.kind != "approval"
        return stands_in or among(identity, self.responders)


class Wait(Value):
    """The link from a Ticket to a Request that it waits on. It is kept until the Ticket has acted on the outcome."""

    request: Request
    call: str | None
    """The agent's tool call that the outcome answers."""
