"""Checks a request against what GitHub publishes, since a stand-in can share a mistake with the code that it tests."""

import functools
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema import Draft202012Validator, FormatChecker

from tests.standins.github_descriptions import EDITIONS, graphql_schema, operations
from tests.standins.github_model import Json

_FORMATS = FormatChecker(())
_PARAMETER = re.compile(r"\{([^}]+)\}")


class Request(NamedTuple):
    method: str
    target: str
    body: bytes = b""


def violations(request: Request) -> list[str]:
    path = urlsplit(request.target).path
    try:
        body = [json.loads(request.body)] if request.body else []
    except ValueError:
        found = ["the body is not JSON"]
    else:
        if (request.method, path) == ("POST", "/api/graphql"):
            found = list(_of_graphql(*body or [None]))
        elif path.startswith("/api/v3/"):
            editions: dict[str, list[str]] = {}
            for edition in EDITIONS:
                for violation in _of_rest(edition, request, body):
                    editions.setdefault(violation, []).append(edition)
            found = [f"{violation} ({', '.join(where)})" for violation, where in editions.items()]
        else:
            found = ["the API is not at this path"]
    return [f"{request.method} {request.target}: {violation}" for violation in found]


def _of_rest(edition: str, request: Request, body: list[Any]) -> Iterator[str]:
    """`body` is empty if there is none, since null is a body."""
    url = urlsplit(request.target)
    if not (matched := _operation(edition, request.method, url.path.removeprefix("/api/v3"))):
        yield "no such operation"
        return
    operation, in_path = matched
    query = parse_qsl(url.query, keep_blank_values=True)
    if len(dict(query)) < len(query):
        yield "a query parameter is repeated"
    for part, given in (("path", in_path), ("query", dict(query))):
        declared = operation[part]["properties"]
        typed = {name: _typed(text, declared.get(name, {})) for name, text in given.items()}
        yield from _errors(part, operation[part], typed)
    if body and operation["body"]:
        yield from _errors("body", operation["body"], body[0])
    elif body:
        yield "it takes no body"
    elif operation["needs_body"]:
        yield "it needs a body"


@functools.cache
def _operation(edition: str, method: str, path: str) -> tuple[Json, dict[str, str]] | None:
    """With the path's parameters. The template that spells out most of the path wins."""
    found = []
    for template, operation in operations(edition).get(method, {}).items():
        parts = _PARAMETER.split(template)
        literals, names = parts[::2], parts[1::2]
        if not all(literal in path for literal in literals):  # Compiling every template would take a second.
            continue
        groups = ["(.+)" if name in operation["with_slashes"] else "([^/]+)" for name in names]
        pattern = "".join(re.escape(literal) + group for literal, group in zip(literals, [*groups, ""], strict=True))
        if match := re.fullmatch(pattern, path):
            found.append(
                (len("".join(literals)), operation, dict(zip(names, map(unquote, match.groups()), strict=True)))
            )
    return max(found, key=lambda each: each[0])[1:] if found else None


def _typed(text: str, schema: Json) -> Any:
    """An address holds only text, so a parameter is read as the type that it should have."""
    match schema.get("type"):
        case "integer" if re.fullmatch(r"-?[0-9]+", text):
            return int(text)
        case "boolean" if text in ("true", "false"):
            return text == "true"
        case "array":
            return [_typed(item, schema["items"]) for item in text.split(",")]
    return text


def _errors(part: str, schema: Json, value: Any) -> Iterator[str]:
    for error in Draft202012Validator(schema, format_checker=_FORMATS).iter_errors(value):
        yield f"{part}{error.json_path[1:]}: {error.message[:300]}"


@_FORMATS.checks("date-time", raises=ValueError)
def _is_time(value: Any) -> bool:
    return not isinstance(value, str) or ("T" in value and datetime.fromisoformat(value).tzinfo is not None)


def _of_graphql(body: Any) -> Iterator[str]:
    import graphql

    if not (isinstance(body, dict) and isinstance(body.get("query"), str)):
        yield "the body has no query"
        return
    try:
        document = graphql.parse(body["query"])
    except graphql.GraphQLError as error:
        yield error.message
        return
    if errors := graphql.validate(graphql_schema(), document):
        yield from (error.message for error in errors)
    elif not (operation := graphql.get_operation_ast(document, body.get("operationName"))):
        yield "it names no operation to run"
    else:
        declared, given = operation.variable_definitions or (), body.get("variables") or {}
        if isinstance(values := graphql.get_variable_values(graphql_schema(), declared, given), list):
            yield from (error.message for error in values)
