"""The organisation's chat commands. Each only parses its words into an Act."""

from typing import Any

from retinue.adapters.store import Transaction
from retinue.domain.chat import Trigger
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.operations.acts import Act
from retinue.operations.organisation import board, costs, handover, mail, memory, oversight, wording

# The words that each takes, the last of which is the rest of the line.
COMMANDS: dict[str, tuple[type[Act], tuple[str, ...]]] = {
    "mail": (mail.Receive, ()),
    "send": (mail.Send, ("to", "body")),
    "announce": (mail.Announce, ("scope", "body")),
    "tasks": (board.List, ()),
    "task": (board.Create, ("assignee", "title")),
    "claim": (board.Claim, ("taskId",)),
    "done": (board.Complete, ("taskId",)),
    "cancel": (board.Cancel, ("taskId",)),
    "remove": (board.Remove, ("taskId",)),
    "remember": (memory.Save, ("level", "content")),
    "memory": (memory.Recall, ("query",)),
    "correct": (memory.Correct, ("id", "content")),
    "forget": (memory.Forget, ("id",)),
    "team": (oversight.Status, ("ticket",)),
    "costs": (costs.Costs, ("by",)),
    "replace": (handover.Replace, ("position", "occupant")),
}


def run(tx: Transaction, trigger: Trigger, name: str, words: str) -> str:
    if not trigger.address.direct:
        # The answer is cut to one person's scope, and a group has many readers.
        raise Refused("DIRECT_ONLY", tx.phrase("direct only", command=name))
    act, fields = COMMANDS[name]
    arguments: dict[str, Any] = dict(zip(fields, words.split(maxsplit=max(len(fields) - 1, 0)), strict=False))
    try:
        parsed = act.parse(arguments)
    except Refused as refusal:
        usage = " ".join([f"/{name}", *(tx.voice.word(field).upper() for field in fields)])
        raise Refused(refusal.code, "\n".join([str(refusal), f"Type it as: {usage}"])) from None
    caller = Caller.person(tx.org, trigger.sender, direct=True)
    if isinstance(parsed, oversight.Status):
        return wording.team(tx, caller, parsed.ticket)
    return wording.as_text(tx.voice, parsed.run(tx, caller)) or tx.phrase("nothing")
