"""GitHub's published descriptions of its API, fetched from npm on first use and cut down to what a request may hold."""

import asyncio
import functools
import hashlib
import json
import os
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from retinue.adapters import programs
from tests.standins.github_model import Json

OPENAPI, GRAPHQL = "@octokit/openapi@24.0.0", "@octokit/graphql-schema@16.0.0"
EDITIONS = ("api.github.com", "ghes-3.17")
"""The channel sends both the same requests. The second is the oldest Enterprise Server that is described."""

_BRANCHES = ("allOf", "anyOf", "oneOf")
_PROSE = ("description", "title", "example", "examples", "default", "nullable", "deprecated")


@functools.cache
def operations(edition: str) -> dict[str, dict[str, Json]]:
    """By method, then by path template. Each has its `path` and `query` parameters and `body`, as JSON Schema."""
    return json.loads((folder() / f"{edition}.json").read_bytes())


@functools.cache
def graphql_schema() -> Any:
    import graphql

    return graphql.build_schema((folder() / "schema.graphql").read_text("utf-8"), no_location=True, assume_valid=True)


@functools.cache
def folder() -> Path:
    """Named after this file's content, so that no change here meets an older cache."""
    source = Path(__file__).read_bytes()
    prefix = programs.cache_folder() / "tests" / f"github-api-{hashlib.sha256(source).hexdigest()[:12]}"
    if not programs._installed(prefix):
        install = programs._install_once(prefix, lambda: _install(prefix), print, name=OPENAPI, source="npm")
        with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop.
            thread.submit(asyncio.run, install).result()
    return prefix


async def _install(prefix: Path) -> None:
    npm, node = await programs._ensure(programs.NPM, print), await programs._ensure(programs.NODE, print)
    environment = {**os.environ, "PATH": os.pathsep.join([str(node.parent), *os.get_exec_path()])}

    def unpacked(package: str, names: list[str]) -> list[bytes]:
        """Installed whole, the OpenAPI package would take 400 MB."""
        with tempfile.TemporaryDirectory() as scratch:
            programs._run_installer(
                [npm, "pack", "--ignore-scripts", "--pack-destination", scratch, package], environment
            )
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                return [archive.extractfile(f"package/{name}").read() for name in names]

    def write() -> None:
        prefix.mkdir()
        for edition, whole in zip(EDITIONS, unpacked(OPENAPI, [f"generated/{e}.json" for e in EDITIONS]), strict=True):
            (prefix / f"{edition}.json").write_text(json.dumps(_requests(json.loads(whole))))
        (prefix / "schema.graphql").write_bytes(unpacked(GRAPHQL, ["schema.graphql"])[0])

    await asyncio.to_thread(write)


def _requests(description: Json) -> dict[str, dict[str, Json]]:
    found: dict[str, dict[str, Json]] = {}
    for template, methods in description["paths"].items():
        for method, operation in methods.items():
            parameters = [_resolved(description, each) for each in operation.get("parameters", ())]
            body = _resolved(description, operation.get("requestBody", {}))
            schema = body.get("content", {}).get("application/json", {}).get("schema")
            found.setdefault(method.upper(), {})[template] = {
                "id": operation["operationId"],
                "path": _as_object(description, [each for each in parameters if each["in"] == "path"]),
                "query": _as_object(description, [each for each in parameters if each["in"] == "query"]),
                "with_slashes": [each["name"] for each in parameters if each.get("x-multi-segment")],
                "body": schema and _strict(description, schema),
                "needs_body": body.get("required", False),
            }
    return found


def _as_object(description: Json, parameters: list[Json]) -> Json:
    properties = {each["name"]: each["schema"] for each in parameters}
    required = [each["name"] for each in parameters if each.get("required")]
    return _strict(description, {"properties": properties, "required": required, "additionalProperties": False})


def _resolved(description: Json, node: Json) -> Json:
    while "$ref" in node:
        node = functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], description)
    return node


def _strict(description: Json, schema: Json, *, branch: bool = False) -> Json:
    """OpenAPI 3.0's schema as JSON Schema, refusing the undeclared properties that GitHub would silently ignore."""
    schema = _resolved(description, schema)
    strict = {key: value for key, value in schema.items() if key not in _PROSE}
    for key, value in strict.items():
        if key == "properties":
            strict[key] = {name: _strict(description, each) for name, each in value.items()}
        elif key in _BRANCHES:
            strict[key] = [_strict(description, each, branch=True) for each in value]
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            strict[key] = _strict(description, value)
    # A branch may declare only some of its object's properties, so the object as a whole is what is closed.
    if not branch and _has_properties(strict):
        strict["unevaluatedProperties"] = False
    return {"if": {"type": "null"}, "else": strict} if schema.get("nullable") else strict


def _has_properties(schema: Json) -> bool:
    return "properties" in schema or any(_has_properties(each) for key in _BRANCHES for each in schema.get(key, ()))
