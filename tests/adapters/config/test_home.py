import os
from pathlib import Path

import pytest

from retinue.adapters.config import Home, read_settings, read_text, template
from retinue.domain.errors import Blocked, RetinueError


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    home.seed()
    return home


def test_the_home_is_absolute_wherever_the_variable_points(monkeypatch):
    monkeypatch.setenv("RETINUE_HOME", "here")
    assert Home.locate().path == Path.cwd() / "here"


def test_seeding_makes_a_private_home_restores_presets_and_keeps_edits(home):
    (home.path / "presets/coder.yml").write_text("instructions: Mine.")
    (home.path / "presets/analyst.yml").unlink()
    assert home.preset("analyst").tools == "read"
    home.seed()
    assert home.path.stat().st_mode & 0o777 == 0o700
    assert home.preset("orgos-coder").instructions == "Mine."
    assert (home.path / "presets/analyst.yml").exists()


def test_only_the_coder_may_write(home):
    tools = {preset.id: preset.tools for preset in map(home.preset, home.preset_ids()) if not preset.agent}
    assert tools == {
        "analyst": "read",
        "assistant": "none",
        "coder": "write",
        "orchestrator": "read",
        "reviewer": "run",
    }


@pytest.mark.parametrize("id", ["writer", "../outside"])
def test_an_unknown_preset_blocks_and_names_the_file_to_create(home, id):
    (home.path / "outside.yml").write_text("instructions: No.")
    with pytest.raises(Blocked, match=f"Create .*presets/{id}.yml"):
        home.preset(id)


def test_a_broken_preset_blocks_with_its_line(home):
    (home.path / "presets/coder.yml").write_text("instructions: Mine.\ntool: write")
    with pytest.raises(Blocked, match=r"line 2.*Did you mean 'tools'"):
        home.preset("coder")


def test_the_process_wins_over_the_env_file_which_is_read_as_written(home, monkeypatch):
    home.env_file.write_bytes("\ufeffTEST_A=${HOME}\r\nTEST_B=file\r\nTEST_C=file\r\n".encode())
    monkeypatch.setenv("TEST_B", "process")
    monkeypatch.setenv("TEST_C", "")
    assert [home.secret(f"TEST_{name}") for name in "ABC"] == ["${HOME}", "process", "file"]
    assert "TEST_A" not in os.environ


@pytest.mark.parametrize("line", ["B: hunter2", "set B=hunter2", 'B="hunter2', "B=“hunter2”", "B=hunter2\u200b"])
def test_a_line_of_the_env_file_that_would_be_misread_is_named_and_not_quoted(home, line):
    home.env_file.write_text(f"A=1\n\n{line}\n")
    with pytest.raises(Blocked, match=r"Line 3 of .*\.env") as error:
        home.secret("B")
    assert "hunter2" not in str(error.value)


def test_a_missing_secret_blocks_until_it_is_set(home):
    home.env_file.write_text("# Keys\nTEST_OTHER=1")
    with pytest.raises(Blocked, match=r"TEST_KEY is not set.*\.env"):
        home.secret("TEST_KEY")
    home.set_secret("TEST_KEY", "old")
    home.set_secret("TEST_KEY", "it's #1 \\ $x")
    assert (home.secret("TEST_KEY"), home.secret("TEST_OTHER")) == ("it's #1 \\ $x", "1")
    assert home.env_file.stat().st_mode & 0o777 == 0o600


def test_a_linked_team_file_is_replaced_where_it_lives(home, tmp_path):
    home.team_file.symlink_to(tmp_path / "kept.yml")
    home.write_team(template("solo"))
    assert read_text(tmp_path / "kept.yml") == template("solo")


def test_setting_a_channel_keeps_comments_and_its_other_options(home):
    assert home.settings().worker.max_turns == 8
    home.settings_file.write_text("# Mine.\nchannels:\n  telegram:\n    chat: 007  # Bond\n")
    home.set_channel("telegram", {"tokenEnv": "BOT", "port": 80})
    home.set_channel("second", {"provider": "telegram"})
    channels = home.settings().channels
    assert channels["telegram"].options == {"chat": "007", "tokenEnv": "BOT", "port": "80"}
    assert channels["telegram"].provider == channels["second"].provider == "telegram"
    assert read_text(home.settings_file).count("#") == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("channels: {telegram: {token: hunter2}}", "tokenEnv"),
        ("channels: {telegram: {webhook: {signingSecret: hunter2}}}", "signingSecretEnv"),
        ("channels: {telegram: {tokenEnv: '1:hunter2'}}", "not the name of an environment variable"),
        ("database: {url: 'postgresql://me:hunter2@db'}", "urlEnv"),
        ("channels: {local: }", "belongs to the operator"),
        ("channels: {telegram: hunter2}", "must be a mapping"),
        ("worker: {maxTurns: 0}", "1 or more"),
    ],
)
def test_bad_settings_name_the_fix_and_repeat_no_secret(text, words):
    with pytest.raises(RetinueError, match=words) as error:
        read_settings(text)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "Cannot read"), ("a\n组长".encode("gbk"), r"not UTF-8 text \(line 2\)"), (b"#" * 10_000_001, "10 MB")],
    ids=["missing", "encoding", "size"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, words):
    if content:
        (tmp_path / "team.yml").write_bytes(content)
    with pytest.raises(RetinueError, match=words):
        read_text(tmp_path / "team.yml")
