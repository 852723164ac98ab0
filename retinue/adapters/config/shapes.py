"""Pydantic's validation errors, reworded as faults with fixes."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from retinue.domain.config.section import Fault, Invalid, Location, did_you_mean, quoted
from retinue.domain.values import clip

Model = TypeVar("Model", bound=BaseModel)

MAX_FAULTS = 1000
MAX_LISTED = 20

_MAPPING = "This must be a mapping.", "Write key: value pairs, indented under it or inside braces."
_LIST = "This must be a list.", "Write [first, second], or each item on its own line after '- '."
_WHOLE = "This must be a whole number.", "Write digits only, such as 3."
_NUMBER = "This must be a number.", "Write digits with no unit, such as 5 or 0.5."
_SWITCH = "This must be true or false.", "Write true or false."
_TIME = "This is not a date and time.", "Write it as 2030-01-31T17:00."
_MESSAGES = {
    **dict.fromkeys(("model_type", "dict_type"), _MAPPING),
    **dict.fromkeys(("tuple_type", "list_type"), _LIST),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float", "int_parsing_size"), _WHOLE),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), _NUMBER),
    **dict.fromkeys(("bool_type", "bool_parsing"), _SWITCH),
    "string_type": ("This must be text.", "Write one value, in quotes if it holds ': ' or starts with a bracket."),
    **dict.fromkeys(("datetime_type", "datetime_parsing", "datetime_from_date_parsing"), _TIME),
    "missing": ("This is missing.", "Fill it in."),
    "extra_forbidden": ("Unknown key.", "Remove it."),
    "string_too_short": ("This is blank.", "Fill it in."),
    "too_long": ("This list is too long.", "Keep it to {max_length} items."),
    "string_too_long": ("This is too long.", "Shorten it to {max_length} characters."),
    "too_short": ("This list is empty.", "Add at least one item."),
    "greater_than": ("This is too small.", "Use a number above {gt:g}."),
    "greater_than_equal": ("This is too small.", "Use {ge} or more."),
    "less_than_equal": ("This is too large.", "Use {le:g} or less."),
}


def validate(model: type[Model], data: dict[str, Any]) -> tuple[Model | None, list[Fault]]:
    """The value, if its shape allows one, and every fault. An unknown key is only a warning here."""
    data = {key: value for key, value in data.items() if not key.startswith("x-")}  # A place to keep anchors.
    try:
        return model.model_validate(data, extra="forbid", by_name=False), []
    except ValidationError as error:
        errors = error.errors(include_url=False)
    # A list whose only item is wrong is also reported as too short, which would mislead.
    errors = [error for error in errors if error["type"] != "too_short" or not error["input"]]
    errors.sort(key=lambda error: error["type"] == "extra_forbidden")
    faults = [_to_fault(model, error) for error in errors[:MAX_FAULTS]]
    if not all(fault.warning for fault in faults):
        return None, faults
    # Past the limit a key gets no suggestion, but it must still be seen: it may be one that guards something.
    faults += [Fault(error["loc"], "Unknown key.", "Remove it.", warning=True) for error in errors[MAX_FAULTS:]]
    try:
        return model.model_validate(data, by_name=False), faults
    except ValidationError as error:
        return None, faults + [_to_fault(model, each) for each in error.errors()[:MAX_FAULTS]]


def keys_at(model: type[BaseModel], at: Location) -> list[str]:
    return list(_fields(_type_at(model, at)))


def _to_fault(model: type[BaseModel], error: ErrorDetails) -> Fault:
    at = tuple(step for step in error["loc"] if step != "[key]")
    match error["type"]:
        case "extra_forbidden":
            keys = keys_at(model, at[:-1])
            fix = f"{did_you_mean(str(at[-1]), keys)}The keys here are {', '.join(keys)}."
            return Fault(at, f"{quoted(at[-1])} is not a known key.", fix, warning=True)
        case "missing":
            return Fault(at, f"{at[-1]} is missing.", f"Add {at[-1]}: {_wanted(_type_at(model, at))}.")
    return _fault_of_value(at, error)


def in_words(errors: Sequence[ErrorDetails]) -> str:
    """What is wrong with a form's fields or a command's arguments, a line for each."""
    lines = []
    for at, message, fix, _ in (_fault_of_value(error["loc"], error) for error in errors[:MAX_LISTED]):
        lines.append(f"{clip('.'.join(map(str, at)), 80) or 'arguments'}: {message} {fix}")
    return "\n".join(lines)


def _fault_of_value(at: Location, error: ErrorDetails) -> Fault:
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error" if isinstance(invalid := context["error"], Invalid):
            return Fault(at, str(invalid), invalid.fix)
        case "value_error":
            return Fault(at, f"{str(context['error']).rstrip('.')}.", "Correct the value.")
        case "literal_error":
            choices = context["expected"].replace("'", "")
            guess = did_you_mean(str(error["input"]), choices.replace(" or ", ", ").split(", "))
            given = quoted(error["input"]) if isinstance(error["input"], str) else "This"
            return Fault(at, f"{given} is not one of the choices.", f"{guess}Use one of these: {choices}.")
        case "string_pattern_mismatch" if not str(error["input"]).strip():
            return Fault(at, "This is blank.", "Fill it in.")
        case kind if kind in _MESSAGES:
            message, fix = _MESSAGES[kind]
            return Fault(at, message, fix.format(**context))
    return Fault(at, "This is not in the right form.", "Correct the value.")


def _wanted(annotation: Any) -> str:
    if keys := _fields(annotation):
        return f"with a mapping of {', '.join(keys)}"
    if get_origin(annotation) is tuple:
        return "with a list"
    choices = [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return f"with one of {', '.join(choices)}" if choices else "with a value"


def _type_at(annotation: Any, at: Location) -> Any:
    for step in at:
        if keys := _fields(annotation):
            annotation = keys.get(str(step))
        else:  # An item of a tuple, or a value of a dict.
            annotation = get_args(annotation)[get_origin(annotation) is dict]
        while get_origin(annotation) is Annotated or type(None) in get_args(annotation):
            annotation = get_args(annotation)[0]
    return annotation


def _fields(annotation: Any) -> dict[str, Any]:
    fields = getattr(annotation, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}
