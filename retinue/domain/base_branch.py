"""Reading the base branch from a request's words, without a model."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from retinue.domain.config.section import did_you_mean, quoted
from retinue.domain.errors import Blocked
from retinue.domain.prose import own_words

_FLAGS = re.IGNORECASE | re.ASCII | re.MULTILINE
_NAME = r"(?:the )?(?P<before>branch )?[`'\"*]*(?P<name>\w(?:[\w./+-]{0,200}\w)?)[`'\"*]*(?P<after> ?(?:branch|分支))?"
_ELSEWHERE = r"n't |\b(?:not|works|worked|fine|passes|like|as|since|introduced|already|was|were|did) "
"""Words after which a branch is only compared with, as in "fix this, it works on 2.x"."""
_IN_SENTENCE = rf"(?:(?!{_ELSEWHERE})[^.!?;\n]|\.(?=\w)){{0,120}}?"
_NOT_NOW = r"(?<!n't )(?<!not )(?<!never )(?<!need to )(?<!will )(?<!'ll )(?<!the )(?<!git )(?<!I can )"
_ENDS = r"(?= ?$|[.,!?;:)](?:\s|$)| (?:and|but|please|pls|too|only|first|instead|not|that|which|so|to|with|for)\b)"

_TYPED = re.compile(rf"(?:^|(?P<inside> ))base[:：](?P<space> (?=\S+ *$))?{_NAME}(?![\w./+-]*[()=])", _FLAGS)
_YAML = re.compile(r"(?:^(?!verify|protect|accept|repo)[a-z_-]+:(?: .*)?(?:\n|$)){2,}", re.MULTILINE)
_BACKPORT = re.compile(
    rf"(?:{_NOT_NOW}\b(?:back[- ]?port|cherry[- ]?pick)\b(?! of| fail){_IN_SENTENCE}"
    rf"\b(?:to|onto|into|(?P<weak>on|for)) |(?:回合|移植|回迁)到 ?){_NAME}",
    _FLAGS,
)
_PULL_REQUEST = re.compile(rf"\b(?:pr|pull request)\b{_IN_SENTENCE}\b(?:against|targeting) {_NAME}", _FLAGS)
_WORK = "fix|apply|land|port|do|make|open|send|put|add|update|bump|work|pr|pull request"
_ASKED = re.compile(
    rf"(?:{_NOT_NOW}\b(?:{_WORK}) (?:(?P<it>it |this |that )|{_IN_SENTENCE})"
    r"\b(?:onto|on|against|(?P<weak>to|into|in|for)) "
    rf"|\b(?:target(?:ing)?|based? (?:it |this )?on|branch off(?: of)?) "
    r"|在 ?(?=\S+ ?(?:分支)?[上里中]?[修改加做提更添])|基于 ?)"
    rf"{_NAME}(?P<ends>{_ENDS}|(?=[^\x00-\x7f]))?",
    _FLAGS,
)
_VERSION = re.compile(r"v?[\d.]+", _FLAGS)
_USUAL = re.compile(r"develop|dev|next|stable|trunk|main|master", _FLAGS)


class _Mention(NamedTuple):
    name: str
    must_exist: bool


def asks_for_backport(text: str) -> bool:
    return any(map(_is_branch, _BACKPORT.finditer(own_words(text))))


def named_in(text: str, branches: Collection[str]) -> str | None:
    """The branch that a request wants its work on, if it says.

    Raises `Blocked` if it plainly names one that does not exist: the default would be the wrong place.
    """
    for name, must_exist in _mentions(own_words(text)):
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
    for found in _TYPED.finditer(_YAML.sub("", text)):
        # With a space it may be prose.
        yield _Mention(found["name"], must_exist=not found["space"] or (not found["inside"] and _is_branch(found)))
    for found in _BACKPORT.finditer(text):
        if not found["weak"] or _is_branch(found):
            yield _Mention(found["name"], must_exist=_is_branch(found))
    for found in _PULL_REQUEST.finditer(text):
        yield _Mention(found["name"], must_exist=_is_branch(found))
    for found in filter(_is_branch, _ASKED.finditer(text)):
        name, called_so = found["name"], _is_called_a_branch(found)
        if called_so or found["ends"] is not None or not _USUAL.fullmatch(name):
            # Code has branches too, such as "the else branch".
            yield _Mention(name, must_exist=called_so and _has_a_branchs_form(name))


def _is_branch(found: re.Match[str]) -> bool:
    """Whether the word is meant as a branch, going by its form and the words before it.

    Repositories have branches named after folders and versions, so "add it to docs", "add ruff to dev" and
    "fix the tests on 3.12" name none.
    """
    name, said = found["name"], found.groupdict()
    if _is_called_a_branch(found):
        return True
    if _VERSION.fullmatch(name):
        return not said.get("weak") and (found.re is not _ASKED or bool(said["it"]))
    if _USUAL.fullmatch(name):
        return not said.get("weak") or bool(said.get("it")) or found.re is _BACKPORT
    return _has_a_branchs_form(name)


def _is_called_a_branch(found: re.Match[str]) -> bool:
    return bool(found["before"] or found["after"])


def _has_a_branchs_form(name: str) -> bool:
    return bool(re.search(r"[\d/]", name))


def _spelled(name: str, branches: Collection[str], *, loosely: bool) -> str | None:
    if name in branches:
        return name
    # People say 2.x for release/2.x, or v2.x.
    prefix = r"(.*[/_-])?v?" if loosely else ""
    like = [branch for branch in branches if re.fullmatch(prefix + re.escape(name), branch, re.IGNORECASE)]
    return like[0] if len(like) == 1 else None
