"""Reading an answer that a person typed instead of pressing a button: `retinue answer`, `/answer` or a form."""

import re

from retinue.domain.request import HANDS_ON, Answer, Choice, Request
from retinue.domain.text.phrases import PHRASES

PUNCTUATION = re.compile(r"[:,;!：，；！。]|\.(?=\s|$)")
YES = ("yes", "ok", "okay", "accepted", "好", "好的", "同意")
NO = ("no", "stop", "cancel", "rejected", "不", "不行", "停止", "取消")


def typed_answer(request: Request, words: str) -> Answer | None:
    """Parse `CHOICE`, `CHOICE: note`, `delegate POSITION` or free text. None if it is no valid answer."""
    form, words = request.form, words.strip()
    head, note = head_and_note(words)
    if choice := _choice_named(request, head.lower(), alone=not note):
        # A condition on an approval would be ignored, so it is no approval.
        conditional = note and (form.kind, choice) == ("approval", "allow")
        return Answer(choice=choice, note=note) if choice in open_choices(request) and not conditional else None
    if answer := handing_on(request, words):
        return answer
    asks_back = form.kind != "question" and words.endswith(("?", "？"))
    return Answer(choice=form.free_text, note=words) if form.free_text and words and not asks_back else None


def open_choices(request: Request) -> tuple[Choice, ...]:
    """The choices that can be given: the first, the last, and any other that has a button on the card."""
    choices = request.form.choices
    offered = {*choices[:1], *choices[-1:], *(offer.choice for offer in request.offers)}
    return tuple(choice for choice in choices if choice in offered)


def labels(request: Request) -> dict[str, Choice]:
    """Each choice by its name, and by its button's words in either language."""
    return {label.lower(): choice for choice in request.form.choices for label in (choice, *PHRASES[choice])}


def head_and_note(words: str) -> tuple[str, str]:
    head, note = [*PUNCTUATION.split(words, maxsplit=1), ""][:2]
    return head.strip(), note.strip()


def handing_on(request: Request, words: str) -> Answer | None:
    """Parse an answer that passes the work to a position, such as `delegate to coder`."""
    head, note = head_and_note(words)
    match head.split():
        case [verb, position] | [verb, "to", position] if verb.lower() == HANDS_ON.get(request.purpose):
            return Answer(choice=HANDS_ON[request.purpose], position=position, note=note)
    return None


def _choice_named(request: Request, word: str, *, alone: bool) -> Choice | None:
    if not (choices := request.form.choices):
        return None
    loose = dict.fromkeys(YES, choices[0]) | dict.fromkeys(NO, choices[-1]) if alone else {}
    return (loose | {"allow": choices[0], "deny": choices[-1]} | labels(request)).get(word)
