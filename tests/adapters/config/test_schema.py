import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from retinue.adapters.config import TEMPLATES, json_schema, read_team, template
from tests.adapters.config.test_organising import SHARED, TEAM
from tests.adapters.config.test_team import REPOSITORY, SAMPLES

VALIDATOR = Draft202012Validator(json_schema())
VALID = [
    *("", TEAM, SHARED, "policy:\nroles: {coder: {visibility: '', memory: }, analyst: }"),
    "policy: {mode: off, rounds: '2', workingHours: {timezone: UTC, days: [Monday], end: 17:30}}",
    *map(template, TEMPLATES),
    *(path.read_text(encoding="utf-8") for path in (*SAMPLES, *sorted(REPOSITORY.glob("examples/*/team.yml")))),
    *re.findall(
        r"```yaml\n(# team.yml.*?)```", (REPOSITORY / "docs/reference/configuration.md").read_text("utf-8"), re.DOTALL
    ),
]


def test_the_schema_is_one():
    Draft202012Validator.check_schema(json_schema())


@pytest.mark.parametrize("text", VALID, ids=range(len(VALID)))
def test_the_schema_accepts_what_retinue_accepts(text):
    assert read_team(text).ok
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "polcy: {}",
        "policy: {mode: always}",
        "policy: {heartbeatMinutes: 0}",
        "policy: {rounds: many}",
        "nodes: [{id: a}]",
        "positions: [{id: a, occupant: {kind: human, im: {channel: telegram}}}]",
        "repositories: {app: {verify: make}}",
        "schedules: {daily: {cron: '0 9 * * *', text: Report}}",
    ],
)
def test_the_schema_marks_a_wrong_shape(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
