"""The base of every value that crosses a boundary."""

from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

Language = Literal["en", "zh"]

OPERATOR = "local:operator"
"""The identity of whoever holds the home: the terminal and the API token. Others are `channel:userId`."""
RETINUE = "retinue"
"""The actor's name when no person or position acted."""


class Value(BaseModel):
    """An immutable record. Its fields are snake_case in Python, and camelCase in YAML and JSON."""

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed. It refuses an unknown field, and a value that the field's type forbids.

        Only the changes are validated, so the cost does not grow with the size of the value.
        """
        valid = {name: _field_type(type(self), name).validate_python(value) for name, value in changes.items()}
        return self.model_copy(update=valid)


@cache
def _field_type(model: type[Value], name: str) -> TypeAdapter[Any]:
    """The validator of one field. `validate_assignment` would also run the validators that expect raw YAML."""
    if (field := model.model_fields.get(name)) is None:
        raise TypeError(f"{model.__name__} has no field {name!r}; it has {', '.join(model.model_fields)}.")
    annotation: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return TypeAdapter(annotation)


def clip(text: str, limit: int) -> str:
    """Keep the start of `text`, within `limit` characters including the closing ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    """Shorten text by cutting out its middle. A log's start says what ran, and its end how that ended."""
    if len(text) <= limit:
        return text
    head, tail = limit // 4, limit - limit // 4
    return f"{text[:head]}\n… {len(text) - limit:,} characters left out …\n{text[-tail:]}"


def printable(path: str) -> str:
    """Escape the bytes of a path that are not text. A file's name may be any bytes, and JSON takes only text."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
