"""Whatever is sent to the API, the answer is one that its schema describes, and never a server error."""

import json
import random
import shlex
from urllib.parse import quote

import pytest
import schemathesis
import yaml
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from retinue.adapters.config import Home, read_team
from retinue.adapters.scripted_model import ScriptedModel
from retinue.api import create_app
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from tests.installation import Installation, make_repository, steps

# Neither acceptance nor rejection is among them: a sound body may name nothing, and 0 is taken for false.
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = 4
# It does not compress, so it is too long for a key of PostgreSQL's indexes.
LONG = random.Random(0).randbytes(1900).hex()
AWKWARD = {
    "string": ["a\0b", "a\ud800b", LONG],
    "integer": [10**30, float("nan")],
    "date-time": ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"],
}
# Values that get a request past its look-ups, so that the awkward one beside them is used.
KNOWN = {
    **dict.fromkeys(("to", "assignee", "position"), "coder"),
    **dict.fromkeys(("level", "scope"), "team"),
    "from": "operator",
    "occupant": "coder",
    "provider": "wiki",
    "template": "solo",
}


def confined(path, body, folder):
    """Three fields lead outside the store: a repository's path, a command, and a team.yml that may hold both."""
    if not isinstance(body, dict):
        return body
    if isinstance(repo := body.get("repo"), str):
        body = body | {"repo": f"{folder}/repo-{repo.replace('/', '-')}"}
    if isinstance(command := body.get("verify"), str):
        body = body | {"verify": f": {shlex.quote(command)}"}
    if path == "/team" and isinstance(text := body.get("text"), str):
        found = read_team(text).team
        if found and (found.repositories or found.actions):
            body = body | {"text": ""}
    return body


def add_wiki(home, folder):
    wiki = {"provider": "git-wiki", "repoPath": str(make_repository(folder / "wiki", {"a.md": "# A\n"}))}
    with home.settings_file.open("a") as file:
        yaml.safe_dump({"documents": {"wiki": wiki}}, file)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """One of its own, since these requests rewrite the team and fill the board, the mail and the memory."""
    folder = tmp_path_factory.mktemp("schema")
    with ScriptedModel(steps("Done.")) as model:
        running = Installation(folder / "home", **model.environment)
        add_wiki(Home(running.home), folder)
        yield running.start()
        running.stop()


def awkward_requests(document, known):
    """For each field of each operation, requests that are sound but for that field."""
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            parameters = operation.get("parameters", [])
            fields = {(each["in"], each["name"]): each["schema"] for each in parameters}
            required = [(each["in"], each["name"]) for each in parameters if each["required"]]
            if content := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                body = document["components"]["schemas"][content["schema"]["$ref"].split("/")[-1]]
                fields |= {("body", name): each for name, each in body["properties"].items()}
                required += [("body", name) for name in body.get("required", ())]
            sound = {(place, name): known.get((place, name)) or known.get(name, "word") for place, name in required}
            for field, shape in fields.items():
                for value in awkward_values(shape):
                    yield method, path, operation, sound | {field: value}


def awkward_values(shape):
    shape = shape.get("anyOf", [shape])[0]
    if "items" in shape:
        return [[value] for value in awkward_values(shape["items"])]
    return [] if "enum" in shape else AWKWARD.get(shape.get("format") or shape.get("type"), [])


def send(api, method, path, fields, folder):
    def escaped(place):
        return {key: quote(str(value), errors="surrogatepass") for (at, key), value in fields.items() if at == place}

    query = "&".join(map("=".join, escaped("query").items()))
    body = confined(path, {key: value for (at, key), value in fields.items() if at == "body"}, folder)
    url = f"{path.format(**escaped('path'))}?{query}"
    return api.request(method, url, content=json.dumps(body), headers={"Content-Type": "application/json"})


def undocumented_answers(api, folder):
    document, wrong = api.get("/openapi.json").json(), []
    ticket = api.post("/tickets", json={"text": "Work"}).json()["id"]
    task = api.post("/org/team_task_create", json={"title": "Plan", "assignee": "coder"}).json()["id"]
    memory = api.post("/org/team_memory_save", json={"level": "team", "content": "Note"}).json()["id"]
    known = KNOWN | {("path", "id"): ticket, ("body", "id"): memory, "taskId": task, "docId": "a.md"}
    requests = list(awkward_requests(document, known))
    assert len(requests) > 250
    for method, path, operation, fields in requests:
        status = send(api, method, path, fields, folder).status_code
        if status >= 500 or str(status) not in operation["responses"]:
            wrong.append(f"{status} {method} {path} {fields!a:.200}")
    # What was stored must also be readable.
    readers = [api.get(path) for path in ("/tickets", f"/tickets/{ticket}", "/decisions", "/team/history", "/metrics")]
    readers += [api.post(f"/org/team_{name}", json={}) for name in ("status", "task_list", "run", "memory_recall")]
    return wrong + [f"{each.status_code} {each.url}" for each in readers if not each.is_success]


def test_an_awkward_value_in_any_field_gets_a_documented_answer(running):
    assert undocumented_answers(running.api, running.home.parent) == []


@pytest.mark.parametrize("either_home", ["postgresql"], indirect=True)
async def test_postgresql_takes_the_same_awkward_values(either_home, tmp_path):
    add_wiki(either_home, tmp_path)
    runtime = Runtime(either_home)
    await runtime.write(versions.adopt_file)
    with TestClient(app := create_app(runtime), raise_server_exceptions=False) as api:
        api.headers["Authorization"] = f"Bearer {app.state.token}"
        assert undocumented_answers(api, tmp_path) == []
    await runtime.close()


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        (b'{"text": "a"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
        (b"\xff", "text/plain", "Content-Type: application/json"),
        (b'{"text": "\xff"}', "application/json", "parsing the body"),
        (b"[" * 100_000, "application/json", "parsing the body"),
        (b'{"text": "a", "\\ud800": 1}', "application/json", "surrogate"),
    ],
    ids=["form", "bytes", "encoding", "depth", "key"],
)
def test_a_body_that_cannot_be_read_is_told_why(running, content, kind, words):
    response = running.api.post("/tickets", content=content, headers={"Content-Type": kind})
    assert response.is_client_error
    assert words in response.json()["detail"]


def test_generated_requests_get_documented_answers(running):
    schema = schemathesis.openapi.from_url(f"http://127.0.0.1:{running.port}/openapi.json")
    # Doctor takes no input, and starts a sandbox each time.
    operations = [found.ok() for found in schema.exclude(path="/doctor").get_all_operations()]
    assert len(operations) > 40
    for operation in operations:

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode))
        def conforms(case):
            case.body = confined(case.path, case.body, running.home.parent)
            token = {"Authorization": running.api.headers["Authorization"]}
            case.call_and_validate(headers=token, checks=CHECKS, timeout=120)

        conforms()
