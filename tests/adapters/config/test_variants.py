"""The same file as other editors and keyboards write it: it reads the same, or is refused with its line and a fix."""

import pytest

from retinue.adapters.config import read_settings, read_team, read_text, with_identity, with_occupant, with_route
from retinue.adapters.config.editing import with_channel
from retinue.domain.config.team import Occupant
from retinue.domain.errors import RetinueError

TEAM = """\
# Ours
org: acme
nodes:
  - {id: acme, kind: org, orchestratorPosition: lead}
positions:
  - id: lead
    occupant: {kind: human, im: {channel: telegram, userId: 01001}}
  - id: dev
    title: “Dev”
    teamId: acme
    restricted: true
    occupant: {kind: agent, preset: coder}
routes:
  - {channel: telegram, peerId: -100123, target: dev, open: false}
acl:
  memberConcurrencyMax: 4
policy:
  owners: ["telegram:1001"]
  mode: "off"
  budget: {usd: 2.5, tokens: 500000}
repositories:
  app:
    url: ../app
    verify: pytest -q
"""
SETTINGS = """\
# Ours
models:
  pro: "deepseek:deepseek-chat"
channels:
  telegram:
    provider: telegram
temporal: {address: "127.0.0.1:7233", tls: false}
worker:
  maxTurns: 4
"""
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "tabs after colons": lambda text: text.replace(": ", ":\t"),
    "indented whole": lambda text: "".join(f"  {line}" for line in text.splitlines(keepends=True)),
    "markers": lambda text: f"---\n{text}...\n",
}


def changed_lines(before, after):
    return [line for line in before.splitlines(keepends=True) if line not in after.splitlines(keepends=True)]


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_however_a_file_is_saved_it_reads_the_same_and_an_edit_keeps_its_other_lines(save):
    assert read_team(save(TEAM)).require() == read_team(TEAM).require()
    for edit, rewritten in (
        (lambda text: with_identity(text, "allowed", "github:octocat"), 0),
        (lambda text: with_identity(text, "owners", "github:octocat"), 1),
        (lambda text: with_route(text, "telegram", "007", "lead"), 0),
        (lambda text: with_occupant(text, "dev", Occupant(kind="agent", preset="analyst")), 1),
    ):
        assert read_team(edit(save(TEAM))).require() == read_team(edit(TEAM)).require() != read_team(TEAM).require()
        assert len(changed_lines(save(TEAM), edit(save(TEAM)))) == rewritten

    assert read_settings(save(SETTINGS)) == read_settings(SETTINGS)
    for name in "telegram", "second":
        connected = with_channel(save(SETTINGS), name, {"provider": "telegram", "chats": ["007", "no"]})
        assert read_settings(connected).channels[name].options == {"chats": ["007", "no"]}
        assert len(changed_lines(save(SETTINGS), connected)) <= (name == "telegram")


def test_a_first_channel_is_written_a_key_to_a_line():
    written = with_channel("", "github", {"provider": "github", "repositories": ["acme/app"]})
    assert written == "channels:\n  github:\n    provider: github\n    repositories:\n      - acme/app\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("true", word) for word in ('"true"', "True", "yes", "on")),
        *(("false", word) for word in ("'false'", "FALSE", "no", "off")),
        (": 4", ': "4"'),
        (": 4", ": 04"),
        ("500000", "500_000"),
        ('"off"', "off"),
        ("01001", '"01001"'),
    ],
)
def test_another_spelling_of_a_value_reads_the_same(old, new):
    assert read_team(TEAM.replace(old, new)).require() == read_team(TEAM).require()
    assert read_settings(SETTINGS.replace(old, new)) == read_settings(SETTINGS)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ('"telegram:1001"', "“telegram:1001”", 18, "curly quotes"),
        ("pytest -q", "‘pytest -q’", 24, "curly quotes"),
        ("  app:", "  “app”:", 22, "curly quotes"),
        ("pytest -q", "pytest\u00a0-q", 24, "no-break space"),
        ("01001", '"\u202a01001"', 7, "invisible"),
        ("01001", '"01001 "', 7, "Remove the space"),
        ("01001", "０1001", 7, "fullwidth digit zero"),
        ("-100123", "\u2212100123", 14, "minus sign"),
        ('"telegram:1001"', "telegram:1，telegram:2", 18, "fullwidth comma"),
        ('"telegram:1001"', '"telegram:1,telegram:2"', 18, "its own item"),
        ("../app", '"..\\app"', 23, "single quotes"),
        ("“Dev”", '"a\\0"', 9, "control character"),
        ("2.5", "2,5", 20, "without commas"),
        ("open: false", "open:true", 14, "with a space"),
        ("500000", "500.000", 20, "Write 500000 or 500."),
        ("Max: 4", f"Max: {10**20}", 16, "100000 or less"),
        ("dev", "d" * 201, 8, "200 characters"),
        ("telegram, peerId", "Telegram, peerId", 14, "Write telegram."),
        ("kind: org", "kind: Org", 4, "Did you mean 'org'?"),
        ('"off"', "no", 19, "off, observe or auto"),
        ("routes:", "Routes:", 13, "Did you mean 'routes'?"),
        ("restricted", "restriced", 11, "Did you mean 'restricted'?"),
        ("memberConcurrencyMax", "member_concurrency_max", 16, "Did you mean 'memberConcurrencyMax'?"),
        ("    verify", "verify", 24, "belongs in a repository"),
        ("  member", "\u00a0\u00a0member", 16, "no-break space"),
        ("    url: ../app", "    url: ../app\n    url: ../other", 24, "already set on line 23"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_slip_in_a_team_file_is_refused_with_its_line_and_fix(old, new, line, words):
    problems = read_team(TEAM.replace(old, new)).problems
    assert {problem.line for problem in problems} == {line}
    assert any(words in str(problem) for problem in problems)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("telegram:1001", "github:@octocat", "without @"), ("pytest -q", "pytest -k “a b”", "straight ones")],
)
def test_what_may_be_meant_is_only_a_warning(old, new, words):
    checked = read_team(TEAM.replace(old, new))
    assert (checked.ok, [words in str(warning) for warning in checked.warnings]) == (True, [True])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"deepseek:deepseek-chat"', "“deepseek:deepseek-chat”", "line 3.*curly quotes"),
        ("provider: telegram", "provider: Telegram", "line 6.*Write telegram"),
        ("telegram:\n    provider: telegram", "GitHub:", "line 5.*Write github"),
        ("maxTurns", "MaxTurns", "line 9.*Did you mean 'maxTurns'"),
    ],
)
def test_a_slip_in_the_settings_is_refused_with_its_line_and_fix(old, new, words):
    with pytest.raises(RetinueError, match=words):
        read_settings(SETTINGS.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_refused_with_or_without_its_mark(tmp_path, encoding):
    (tmp_path / ".env").write_text("KEY=value\n", encoding)
    with pytest.raises(RetinueError, match="Save it with the encoding UTF-8"):
        read_text(tmp_path / ".env")
