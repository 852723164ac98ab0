"""A JSON Schema of team.yml for editors, which guess the types that Retinue leaves as typed."""

from typing import Any

from retinue.domain.config.team import Team

Schema = dict[str, Any]

_NUMERAL = {"type": "string", "pattern": r"^\s*[-+]?[0-9_.]+([eE][-+]?[0-9]+)?\s*$"}
_SWITCH = {"enum": ["true", "false", "yes", "no", "on", "off", 0, 1]}


def json_schema() -> Schema:
    """The schema, which checks shapes only. `retinue check` checks the references between the parts."""
    schema = Team.model_json_schema()
    definitions = schema.pop("$defs")
    del schema["required"]  # Without an organisation, a file gets the solo one.
    accounts = definitions["Occupant"]["properties"]["im"]
    definitions["Occupant"]["properties"]["im"] = {"anyOf": [accounts["items"], accounts]}
    identities = schema["properties"]["names"]["additionalProperties"]
    schema["properties"]["names"]["additionalProperties"] = {"anyOf": [identities["items"], identities]}
    for scope in "visibility", "authority":
        definitions["Role"]["properties"][scope]["anyOf"].append({"const": ""})
    days = definitions["WorkingHours"]["properties"]["days"]["items"]
    days["examples"] = days.pop("enum")
    days["pattern"] = "^(" + "|".join("".join(f"[{c}{c.upper()}]" for c in day) for day in days["examples"]) + ")"
    top = _loose(schema)
    top["patternProperties"]["^x-"] = {}
    return top | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "team.yml",
        "$defs": {name: _loose(each) for name, each in definitions.items()},
    }


def _loose(schema: Schema) -> Schema:
    schema = {key: value for key, value in schema.items() if key not in ("title", "format")}
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            schema[key] = _loose(schema[key])
    if "anyOf" in schema:
        schema["anyOf"] = [_loose(each) for each in schema["anyOf"]]
    if "properties" in schema:
        return _section(schema)
    match schema.get("type"):
        case "string" if "enum" in schema:
            del schema["type"]
            schema["enum"] = [*schema["enum"], *([False] if "off" in schema["enum"] else [])]  # As YAML 1.1 reads it.
        case "string":
            schema["type"] = ["string", "number", "boolean"]
        case "integer" | "number":
            return {"anyOf": [schema, _NUMERAL]}
        case "boolean":
            return {"anyOf": [schema, _SWITCH]}
        case "object" if keyed := schema.pop("patternProperties", None):
            schema["additionalProperties"] = _loose(next(iter(keyed.values())))
    return schema


def _section(schema: Schema) -> Schema:
    """Loosens the schema of a mapping. A key with nothing after it counts as absent."""
    required = schema.get("required", ())
    properties = {
        key: _loose(value) if key in required else {"anyOf": [_loose(value), {"type": "null"}]}
        for key, value in schema["properties"].items()
    }
    return schema | {
        "type": "object" if required else ["object", "null"],
        "properties": properties,
        "patternProperties": {"^<<$": {}},
        "additionalProperties": False,
    }
