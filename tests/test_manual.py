"""The manual's links lead somewhere, its examples load, and the commands that it names exist."""

import re
import subprocess
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import get_args
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from retinue.adapters.config import Home, read_settings, read_team
from retinue.adapters.config.presets import read_preset
from retinue.cli import app
from retinue.domain.signals import Signal

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


def name(page):
    return str(page.relative_to(ROOT))


@cache
def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page):
    return [span for block in blocks(page) for span in block.children or ()]


def anchors(page):
    """As GitHub makes them from headings, numbering repeats."""
    parsed, found = blocks(page), set()
    for opening, heading in pairwise(parsed):
        if opening.type == "heading_open":
            words = "".join(span.content for span in heading.children)
            anchor = slug = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                anchor = f"{slug}-{(repeats := repeats + 1)}"
            found.add(anchor)
    return found


def resolves(page, link):
    parts = urlsplit(unquote(link))
    if parts.scheme:
        return True
    target = page.parent / parts.path if parts.path else page
    return target.exists() and (not parts.fragment or target.suffix != ".md" or parts.fragment in anchors(target))


def examples(file):
    """An example says on its first line which file it is."""
    found = [
        pytest.param(block.content, id=f"{name(page)}:{block.map[0] + 1}")
        for page in PAGES
        for block in blocks(page)
        if block.type == "fence" and block.info == "yaml" and block.content.startswith(f"# {file}")
    ]
    assert found
    return found


def unknown_words(line):
    """Those of a `retinue …` command line that are no command or option of it."""
    command, words = get_command(app), line.split()
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z]+", words[0]):
        if words[0] not in command.commands:
            return [words[0]]
        command = command.commands[words.pop(0)]
    options = {"--help", *(option for each in command.params for option in (*each.opts, *each.secondary_opts))}
    return [word for word in re.findall(r"--[a-z-]+", " ".join(words)) if word not in options]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_relative_link_resolves(page):
    links = [link for span in spans(page) if (link := span.attrs.get("href") or span.attrs.get("src"))]
    assert [link for link in links if not resolves(page, link)] == []


def test_every_command_and_option_named_exists():
    code = [each.content for page in PAGES for each in (*blocks(page), *spans(page)) if each.tag == "code"]
    unquoted = re.sub(r'"[^"\n]*"', "", "\n".join(code))
    lines = set(re.findall(r"(?:^|(?:run|api|worker|&&) )retinue ([^\n#&|]+)", unquoted, re.MULTILINE))
    assert "up" in lines
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


@pytest.mark.parametrize("text", examples("team.yml"))
def test_a_team_example_loads(text, tmp_path):
    checked = read_team(text, Home(tmp_path).preset_ids())
    assert [*checked.problems, *checked.warnings] == []


@pytest.mark.parametrize("text", examples("retinue.yml"))
def test_a_settings_example_loads(text):
    assert read_settings(text) != read_settings("")


@pytest.mark.parametrize("text", examples("presets/"))
def test_a_preset_example_loads(text, tmp_path):
    (file := tmp_path / "role.yml").write_text(text, encoding="utf-8")
    assert read_preset(file).instructions


def test_the_readme_leads_to_every_page():
    def linked(page):
        links = filter(None, (span.attrs.get("href") for span in spans(page)))
        return {(page.parent / urlsplit(link).path).resolve() for link in links}

    assert set(ROOT.glob("docs/**/*.md")) <= linked(ROOT / "README.md") | linked(ROOT / "docs/platforms/README.md")


def test_every_message_in_troubleshooting_is_one_that_retinue_prints():
    source = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("retinue/**/*.py"))
    page = (ROOT / "docs/getting-started/troubleshooting.md").read_text(encoding="utf-8")
    messages = re.findall(r"^\| `([^`]+)` \|", page, re.MULTILINE)
    assert messages
    assert [message for message in messages if message not in source] == []


def test_the_signals_listed_are_those_that_workflows_take():
    page = (ROOT / "docs/operating/temporal-ui.md").read_text(encoding="utf-8")
    section = page.partition("## Signals")[2].partition("## ")[0]
    assert set(re.findall(r"`(\w+)`", section)) == set(get_args(Signal))


def test_help_loads_none_of_what_only_a_command_needs():
    loaded = "import sys, retinue.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", loaded], text=True).split()
    assert not {"asyncio", "pydantic", "sqlalchemy", "temporalio", "httpx"} & set(modules)
