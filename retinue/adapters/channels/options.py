"""Checking a channel's entry in retinue.yml. No error quotes a value, which may be a secret in the wrong place."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from retinue.domain.errors import Blocked


class Form(NamedTuple):
    pattern: str
    wanted: str
    """A description of a valid value, which completes "set it to …"."""
    default: str | None = None
    """The value when the option is not set. An empty string makes the option required."""


def variable(default: str | None = None) -> Form:
    return Form(r"[A-Za-z_]\w*", f"the name of the variable that holds it, such as {default or 'MY_SECRET'}", default)


def address(default: str | None = None) -> Form:
    return Form(r"https?://[^\s/]+\S*", "an address that starts with https:// or http://", default)


def seconds(default: float | None = None) -> Form:
    return Form(r"(?=.*[1-9])\d*\.?\d+", "a number of seconds above zero", None if default is None else str(default))


def flag() -> Form:
    return Form(r"(?i)true|false", "true or false", "false")


def checked(channel: str, options: Mapping[str, Any], forms: Mapping[str, Form]) -> dict[str, str]:
    """The validated options, each as text, with the defaults filled in. A list is joined by commas."""
    given = {key: form.default for key, form in forms.items() if form.default is not None} | {
        key: ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()
        for key, value in options.items()
        if value is not None and value != []
    }
    if unknown := next((key for key in given if key not in forms), None):
        raise Blocked(f"Channel '{channel}' has no option '{unknown}'. In retinue.yml, use: {', '.join(forms)}.")
    for key, value in given.items():
        if not re.fullmatch(forms[key].pattern, value, re.ASCII):
            raise Blocked(f"Channel '{channel}' has no usable {key}. In retinue.yml, set it to {forms[key].wanted}.")
    return given


def credential(secret: Callable[[str], str], name: str, where: str, pattern: str = r"[!-~]+") -> str:
    """Looks up a secret and checks its form. `where` completes "Copy all of it from …"."""
    if not re.fullmatch(pattern, value := secret(name).strip(), re.ASCII):
        raise Blocked(f"{name} holds no usable credential. Copy all of it from {where}.")
    return value
