"""Reading the base branch from a request's words, without a model."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from retinue.domain.config.section import did_you_mean, quoted
from retinue.domain.errors import Blocked

READ_CHARACTERS = 4000

_FLAGS = re.IGNORECASE | re.ASCII
_NAME = r"(?:the )?(?P<before>branch )?[`'\"*]*(?P<name>\w(?:[\w./+-]{0,200}\w)?)[`'\"*]*(?P<after> ?(?:branch|分支))?"
_IN_SENTENCE = r"(?:(?!n't |\bnot )[^.!?;\n]|\.(?=\w)){0,120}?"
_NOT_NOW = r"(?<!n't )(?<!not )(?<!never )(?<!need to )(?<!will )(?<!'ll )"
_TYPED = re.compile(rf"(?:^|\s)base[:：](?: (?=\S+\s*$))?{_NAME}", _FLAGS | re.MULTILINE)
_BACKPORT = re.compile(
    rf"(?:{_NOT_NOW}\b(?:back[- ]?port|cherry[- ]?pick)\b{_IN_SENTENCE}\b(?:to|onto|into|on|for) "
    rf"|(?:回合|移植|回迁)到 ?){_NAME}",
    _FLAGS,
)
_WORK = "fix|apply|land|port|do|make|open|send|put|add|update|bump|work|pr|pull request"
_ASKED = re.compile(
    rf"(?:{_NOT_NOW}\b(?:{_WORK})\b{_IN_SENTENCE}\b(?:on|onto|to|into|in|for|against) "
    rf"|\b(?:target(?:ing)?|based? (?:it |this )?on|branch off(?: of)?) |在 ?|基于 ?){_NAME}",
    _FLAGS,
)
_LIKE_A_BRANCH = re.compile(r".*[\d/].*|develop|dev|next|stable|trunk|main|master", _FLAGS)


class _Mention(NamedTuple):
    name: str
    must_exist: bool


def asks_for_backport(text: str) -> bool:
    return any(map(_is_branch, _BACKPORT.finditer(text[:READ_CHARACTERS])))


def named_in(text: str, branches: Collection[str]) -> str | None:
    """The branch that a request wants its work on, if it says.

    Raises `Blocked` if it plainly names one that does not exist: the default would be the wrong place.
    """
    for name, must_exist in _mentions(text[:READ_CHARACTERS]):
        if found := _spelled(name.removeprefix("origin/"), branches, loosely=must_exist):
            return found
        if must_exist:
            raise missing(name, branches)
    return None


def missing(name: str, branches: Collection[str]) -> Blocked:
    return Blocked(
        f"The repository has no branch {quoted(name)}. {did_you_mean(name, branches)}"
        "Create it and retry, or answer `base: BRANCH` to use another. Any work is kept."
    )


def _mentions(text: str) -> Iterator[_Mention]:
    for found in _TYPED.finditer(text):
        # With a space it may be a line of pasted YAML.
        yield _Mention(found["name"], must_exist=": " not in found[0])
    for found in _BACKPORT.finditer(text):
        yield _Mention(found["name"], must_exist=_is_branch(found))
    for found in filter(_is_branch, _ASKED.finditer(text)):
        yield _Mention(found["name"], must_exist=False)


def _is_branch(found: re.Match[str]) -> bool:
    """Whether the word is meant as a branch. Many repositories have one named after a folder, such as `docs`."""
    return bool(found["before"] or found["after"] or _LIKE_A_BRANCH.fullmatch(found["name"]))


def _spelled(name: str, branches: Collection[str], *, loosely: bool) -> str | None:
    if name in branches:
        return name
    # People say 2.x for release/2.x, or v2.x.
    prefix = r"(.*[/_-])?v?" if loosely else ""
    like = [branch for branch in branches if re.fullmatch(prefix + re.escape(name), branch, re.IGNORECASE)]
    return like[0] if len(like) == 1 else None
