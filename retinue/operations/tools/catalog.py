"""The team tools. Identity comes from the Ticket, never from an argument.

Each is its arguments and one operation. It returns what the agent reads, or nothing while a person is asked.
"""

import json
import re
from functools import cache
from typing import Any, ClassVar

from pydantic import Field

from retinue.adapters.config import Preset, Settings, read_team
from retinue.adapters.store import Transaction
from retinue.domain.brief import Brief
from retinue.domain.config.actions import bind
from retinue.domain.deciders import union
from retinue.domain.delegation import check_brief, check_delegation, choose
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.org import Org
from retinue.domain.report import Report
from retinue.domain.request import Answer
from retinue.domain.scope import Caller
from retinue.domain.setup import Commands
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import ActionCall, Domain, HeldFile, RoundLimit, TeamEdit, TheWork
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.usage import OverBudget, check_tickets, tree_account
from retinue.domain.values import clip
from retinue.domain.warnings import RELEASABLE, worded
from retinue.operations.acts import Act, Arguments, as_json
from retinue.operations.messages import files
from retinue.operations.messages.timeline import log
from retinue.operations.organisation import board, mail, memory, oversight
from retinue.operations.organisation.team_changes import TeamChange
from retinue.operations.tickets import actions, budgets
from retinue.operations.tickets.children import delegate, rounds_with
from retinue.operations.tickets.lifecycle import request_stop
from retinue.operations.tickets.repository_choice import NO_REPOSITORY, needs_repository
from retinue.operations.tickets.requests import open_request
from retinue.operations.tools.documents import DOCUMENT_ACTS
from retinue.operations.tools.web_search import WebSearch

MAX_ARGUMENTS = 200_000
OMITTED_SCHEMA_KEYS = ("title", "pattern", "minLength", "maxLength", "minimum", "maximum")
HOST = re.compile(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*")


class Tool(Arguments):
    """An act that only an agent can call, because it concerns the agent's own Ticket."""

    needs_commit: ClassVar[bool] = False

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> str | None:
        raise NotImplementedError


class Delegate(Tool):
    """Give work to a position below you."""

    name, invalid, needs_commit = "team_delegate", "BRIEF_INVALID", True

    target: str = Field(description="A position id, or auto to match by capability tags.")
    task: str
    requirements: tuple[str, ...]
    acceptance: tuple[str, ...] = Field(description="What must be true of the result.")
    background: str = ""
    constraints: tuple[str, ...] = ()
    protected_files: tuple[str, ...] = Field((), description="Paths or globs that must not change.")
    verification: str | None = Field(None, description="A command that must pass; Retinue runs it.")
    timeout_minutes: float = 60
    repository: str | None = Field(None, description="Only if it is not your own.")

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> str | None:
        fields = self.model_dump(exclude={"target", "repository", "verification"})
        brief = Brief(**fields, verification=union((), [self.verification or ""]))
        check_brief(brief)
        if self.target == "auto":
            ruling = choose(tx.org, ticket.position, brief, tx.tickets.load())
        else:
            ruling = check_delegation(tx.org, ticket.position, self.target)
        position = ruling.enforce()
        if len(rounds := rounds_with(tx, ticket, position)) >= tx.org.team.policy.rounds:
            self._ask_about_rounds(tx, ticket, call, position, len(rounds))
            return None
        try:
            account = tree_account(ticket.root)
            check_tickets(account, tx.ledger.spent(account), ticket.mandate.budget)
        except OverBudget as over:
            budgets.ask_for_more(tx, ticket, over, call)
            return None
        child = delegate(tx, ticket, position, brief, self._repository(tx, ticket, position))
        if self.target == "auto":
            log(tx, child, "chosen", ruling.reason, by=ticket.position)
        return f"{child.id} is with {position}. Its receipt will reach you after you end your turn."

    def _repository(self, tx: Transaction, ticket: Ticket, position: str) -> str | None:
        names = ticket.mandate.repositories
        if names and not (self.repository or ticket.repository) and needs_repository(tx, position):
            raise Refused(self.invalid, f"Say which `repository`: {', '.join(names)}, or none. If unsure, ask_person.")
        return None if self.repository == NO_REPOSITORY and NO_REPOSITORY not in names else self.repository

    def _ask_about_rounds(self, tx: Transaction, ticket: Ticket, call: str, position: str, rounds: int) -> None:
        children = tx.tickets.children(ticket.id)[-12:]
        story = "\n".join(f"{child.position}: {clip(child.result or child.state, 200)}" for child in children)
        limit = RoundLimit(reason=tx.phrase("rounds", position=position, rounds=rounds))
        body = cards.text(limit.reason), cards.text(story)
        open_request(tx, ticket, limit, ticket.requesters, *body, call=call, shared_key=f"rounds:{ticket.id}")


class Steer(Tool):
    """Pass a correction to a Ticket that you delegated, or stop it."""

    name = "team_steer"

    ticket: str
    message: str = Field(min_length=1, description="The correction, or why it is to stop.")
    stop: bool = False

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> str:
        child = next((child for child in tx.tickets.open_children(ticket.id) if child.id == self.ticket), None)
        if child is None:
            raise Refused("DELEGATION_NOT_FOUND", f"{self.ticket} is not an open Ticket of yours; see team_status.")
        log(tx, child, "stopping" if self.stop else "message", self.message, by=ticket.position)
        if self.stop:
            request_stop(tx, child, ticket.position, self.message)
        else:
            tx.inputs.add(child.id, Input(kind="message", sender=ticket.position, text=self.message))
            tx.wakes.add(WorkflowRef.ticket(child), "followed_up")
        return f"{child.id} has been told."


class AskPerson(Tool):
    """Ask the requester what you cannot find out, and wait."""

    name = "ask_person"

    question: str = Field(min_length=1, max_length=10_000)
    options: tuple[str, ...] = Field((), max_length=6, description="Likely answers, offered as buttons.")

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> None:
        offers = tuple(Answer(choice="answer", note=option) for option in union((), self.options))
        body = cards.markdown(self.question)
        files.post_early(tx, ticket)
        open_request(tx, ticket, TheWork(purpose="question"), ticket.requesters, body, call=call, offers=offers)


class RunAction(Tool):
    """Run one of the team's actions outside the sandbox, once a person has approved exactly these arguments."""

    name, needs_commit = "run_action", True

    action: str = Field(alias="name")
    arguments: dict[str, Any] = Field(default_factory=dict)

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> None:
        definition = tx.org.team.actions.get(self.action)
        if definition is None or self.action not in ticket.mandate.actions:
            covered = ", ".join(ticket.mandate.actions) or "none"
            raise Refused("OUTSIDE_MANDATE", f"The Mandate has no action {self.action}. Its actions: {covered}.")
        if definition.export and not ticket.work:
            raise Refused("NO_COMMIT", f"{self.action} needs a commit, and this Ticket has no repository.")
        commit = ticket.work.head if definition.export and ticket.work else None
        arguments = bind(definition, self.arguments)
        wanted = ActionCall(name=self.action, definition=definition, arguments=arguments, commit=commit)
        actions.ask_approval(tx, ticket, wanted, call)


class OpenDomain(Tool):
    """Ask an owner to let the sandbox reach a domain. Package indexes are open already."""

    name = "open_domain"

    domain: str = Field(max_length=253)
    reason: str = Field(max_length=1000)

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> None:
        domain = self.domain.lower()
        if not HOST.fullmatch(domain) or domain.endswith(".localhost"):
            raise Refused(self.invalid, "Give one public host name, with no scheme, port, path or wildcard.")
        open_request(
            tx, ticket, Domain(host=domain), tx.org.owners, cards.code(domain), cards.text(self.reason), call=call
        )


class DeliverFile(Tool):
    """Ask an owner to deliver a file that Retinue said it held back."""

    name, needs_commit = "deliver_file", True

    path: str = Field(max_length=4096)

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> None:
        held = {each.subject.rstrip("/"): each for each in ticket.warnings if each.kind in RELEASABLE}
        if not (warning := held.get(self.path.removeprefix("./").rstrip("/"))):
            raise Refused(self.invalid, f"That is not held back. These are: {clip(', '.join(held), 1000) or 'none'}.")
        reason = cards.text(next(worded(tx.language, [warning])))
        open_request(tx, ticket, HeldFile(path=warning.subject), tx.org.owners, reason, call=call)


class SendFile(Arguments):
    """Hand over a file with your result."""

    name = "send_file"

    path: str = Field(min_length=1, max_length=4096)


class ViewDiff(Arguments):
    """Show all changes against the base."""

    name = "view_diff"

    path: str | None = Field(None, max_length=4096)
    page: int | None = Field(None, ge=0)


class ReadAttachment(Arguments):
    """Read an attached file's text."""

    name = "read_attachment"

    path: str = Field(max_length=4096)
    page: int | None = Field(None, ge=0)


class MergeBase(Arguments):
    """Merge the latest base branch into your files. Conflicts are left as markers."""

    name = "merge_base"


class ProposeSetup(Arguments):
    """Give a command to install or to test, if the repository's is missing or cannot run."""

    name = "propose_setup"

    prepare: str | None = Field(None, max_length=2000)
    verify: str | None = Field(None, max_length=2000)


class HandBack(Tool):
    """Return the latest follow-up because it asks for other work than this Ticket's. It gets a Ticket of its own."""

    name = "hand_back"

    reason: str = Field(min_length=1, max_length=300)

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> str:
        entry = tx.inputs.last_message_read(ticket.id)
        if not (entry and entry.trigger and entry.address and tx.triggers.hand_back(entry.trigger, ticket.id)):
            raise Refused(
                "NOTHING_TO_HAND_BACK", "Your latest message is no follow-up from a chat, or is back already."
            )
        tx.wakes.add(WorkflowRef.thread(entry.address.thread), "message_received")
        log(tx, tx.tickets.save(ticket.with_replies(handed_back=True)), "handed back", self.reason)
        return "Handed back; do not act on it. Go on with your own work, or if that is done, report dropped."


class SetupTool(Tool, TeamChange):
    __doc__ = TeamChange.__doc__

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> str | None:
        if self.action == "validate":
            return read_team(self.yaml, tx.home.preset_ids()).model_dump_json()
        self.proposed(tx, Caller.of_ticket(tx.org, ticket))
        change = TeamEdit(arguments=self.model_dump(exclude_defaults=True, exclude={"yaml"}))
        open_request(tx, ticket, change, tx.org.owners, cards.code(change.label), call=call)
        return None


class Reporting(Tool, Report):
    __doc__ = Report.__doc__
    name = "report"

    def run(self, tx: Transaction, ticket: Ticket, call: str) -> str:
        if self.state == "progress":
            # People hear of results, questions and failures; progress waits on the timeline until they look.
            log(tx, ticket, "progress", self.summary)
        return Report.TAKEN


Offered = type[Arguments]


def offered(org: Org, ticket: Ticket, preset: Preset, settings: Settings, commands: Commands | None) -> list[Offered]:
    """The tools that this agent gets.

    Each costs tokens in every call, so none is offered that could only be refused.
    """
    # A reviewer reads text that anyone may have written, so it gets nothing that reaches beyond its Ticket.
    own_work = ticket.reviewing is None
    leads, asked = own_work and org.leads(ticket.position), own_work and ticket.mandate.strength == "explicit"
    # The team's memory, its documents and the web may all know how a Trial's task was solved. A proposed `prepare`
    # would run with the network.
    asked = asked and not ticket.trial
    # Alone with the operator, there is nobody to mail or plan with.
    company = asked and len(org.team.positions) > 2
    sharing = company and not ticket.private_to
    available: dict[Offered, object] = {
        **dict.fromkeys((Delegate, Steer), leads),
        AskPerson: True,
        RunAction: ticket.mandate.actions,
        OpenDomain: preset.tools == "write" and not ticket.trial,
        SendFile: own_work and (preset.tools in ("write", "run") or (preset.tools == "read" and commands)),
        ViewDiff: commands,
        ReadAttachment: preset.tools == "none",
        MergeBase: commands and (preset.tools == "write" or leads),
        ProposeSetup: commands and preset.tools == "write" and not (commands.all_written or ticket.trial),
        DeliverFile: ticket.work and any(warning.kind in RELEASABLE for warning in ticket.work.warnings),
        HandBack: own_work and ticket.parent is None and (ticket.chats.origin or ticket.pull),
        Reporting: True,
        **dict.fromkeys((memory.Save, memory.Recall, memory.Forget), asked),
        **dict.fromkeys((mail.Receive, board.List, board.Claim, board.Complete), company),
        **dict.fromkeys((mail.Send, board.Create, board.Cancel), sharing),
        **dict.fromkeys((mail.Announce, board.Remove), sharing and leads),
        **dict.fromkeys((oversight.Status, oversight.Run, oversight.Doctor, SetupTool), asked and leads),
        **dict.fromkeys(DOCUMENT_ACTS, asked and settings.documents),
        WebSearch: settings.search and not ticket.trial,
    }
    return [tool for tool, wanted in available.items() if wanted and tool.name not in preset.without]


def useful_after(tx: Transaction, ticket: Ticket) -> dict[Offered, str]:
    """The tools that have nothing to act on until the agent calls another, each with the name of that other."""
    if board.latest_tasks(tx, Caller.of_ticket(tx.org, ticket), 1, only_live=False):
        return {}
    return dict.fromkeys((board.List, board.Claim, board.Complete, board.Cancel, board.Remove), board.Create.name)


def unused_in_report(*, reviews: bool, on_lines: bool, commits: bool, proposes: bool) -> frozenset[str]:
    """The fields of `report` that this agent has no use for."""
    used = {"verdict": reviews, "comments": on_lines, "commit": commits}
    used |= dict.fromkeys(("title", "description", "replies"), proposes)
    return frozenset(name for name, wanted in used.items() if not wanted)


@cache
def schema(tool: Offered, without: frozenset[str] = frozenset()) -> dict[str, Any]:
    """A tool's JSON schema, cut to what a model needs, since every call pays for it. `parse` enforces the rest."""
    full = tool.model_json_schema()
    return _object(full, full.get("$defs", {}), without if tool is Reporting else frozenset())


def _object(full: dict[str, Any], known: dict[str, Any], without: frozenset[str] = frozenset()) -> dict[str, Any]:
    lean = {name: _lean(field, known) for name, field in full.get("properties", {}).items() if name not in without}
    return {"type": "object", "properties": lean, "required": full.get("required", [])}


def _lean(field: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in field:
        return _object(known[field["$ref"].rpartition("/")[2]], known)
    kinds = [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]
    merged = {key: value for key, value in field.items() if key != "anyOf"} | kinds[0] if len(kinds) == 1 else field
    lean = {
        key: value for key, value in merged.items() if key not in OMITTED_SCHEMA_KEYS and (key != "default" or value)
    }
    return lean | {"items": _lean(lean["items"], known)} if "items" in lean else lean


def use(tx: Transaction, id: str, tool: type[Tool] | type[Act], call: str, arguments: dict[str, Any]) -> str | None:
    """Run a tool call, and store its result in the same transaction, so that a crash can never repeat it."""
    if any(wait.call == call for wait in tx.waits.of(id)):
        return None
    if len(json.dumps(arguments)) > MAX_ARGUMENTS:
        raise Refused(tool.invalid, f"The arguments exceed {MAX_ARGUMENTS:,} characters; put long text in a file.")
    parsed, ticket = tool.parse(arguments), tx.tickets.get(id)
    if isinstance(parsed, Act):
        result: str | None = as_json(parsed.run(tx, Caller.of_ticket(tx.org, ticket)))
    else:
        result = parsed.run(tx, ticket, call)
    if result is not None:
        tx.calls.put(id, call, json.dumps(result))
    return result
