"""Files that come with an answer to a card. Where they go depends on the choice."""

from collections.abc import Sequence

from retinue.adapters.store import Transaction
from retinue.domain.chat import Address, Attachment
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.request import Answer, Request
from retinue.operations.intake import answers
from retinue.operations.tickets import human_tasks, task_files
from retinue.operations.tickets.uploads import Uploads, keep_all, require_kept

GO_ON = ("answer", "retry", "reassign", "delegate")
"""The choices after which somebody goes on with the work, and reads the files."""


def answer(tx: Transaction, id: str, by: str, words: str, files: Uploads) -> Request:
    """A typed answer with files that are not stored yet."""
    return answer_with_stored(tx, id, by, words, keep_all(tx, files))


def answer_with_stored(tx: Transaction, id: str, by: str, words: str, files: Sequence[Attachment]) -> Request:
    require_kept(tx, files)
    settled = answers.answer(tx, id, by, words)
    pass_on(tx, settled, files)
    return settled


def takes_files(request: Request, given: Answer) -> bool:
    return request.ticket is not None and (request.form.kind == "task" or given.choice in GO_ON)


def pass_on(tx: Transaction, settled: Request, files: Sequence[Attachment], sent_in: Address | None = None) -> None:
    """Give the files of the answer that has just settled a Request to whoever needs them."""
    if not files:
        return
    if not (settled.ticket and settled.answer and settled.answered_by and takes_files(settled, settled.answer)):
        raise Refused("ANSWER_INVALID", tx.phrase("no use for files"))
    ticket = tx.tickets.get(settled.ticket)
    entry = Input(kind="note", sender=settled.answered_by, text="Attached:", attachments=tuple(files), address=sent_in)
    if settled.choice == "accept":
        human_tasks.ask_back(tx, ticket, entry.but(kind="message", text=settled.answer.note))
    elif settled.choice in GO_ON:
        # A delegate gets every file of its parent's, and the person who delegates needs no card for their own.
        tx.inputs.add(ticket.id, entry, read=settled.choice == "delegate")
    else:
        task_files.hand_back(tx, ticket, files)
