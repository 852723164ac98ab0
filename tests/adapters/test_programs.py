import asyncio
import subprocess
from pathlib import Path

import pytest

from retinue.adapters import programs
from retinue.adapters.programs import ensure_sandbox, ensure_temporal
from retinue.domain.errors import Blocked


def put_temporal_on_path(folder: Path, server: str, monkeypatch: pytest.MonkeyPatch) -> Path:
    program = folder / "temporal"
    program.write_text(f"#!/bin/sh\necho 'temporal version 1.0.0 (Server {server}, UI 2.0.0)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    return program


def version(program: Path) -> str:
    return subprocess.check_output([program, "--version"], text=True)


async def test_a_program_on_the_path_is_used_when_its_version_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "cache"))
    program = put_temporal_on_path(tmp_path, f"{programs.TEMPORAL_SERVER}.2", monkeypatch)

    assert await ensure_temporal(pytest.fail) == program
    assert not (tmp_path / "cache").exists()


async def test_an_interrupted_install_is_redone_once_however_many_ask(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "cache"))
    put_temporal_on_path(tmp_path, "1.99.0", monkeypatch)
    half_written = tmp_path / f"cache/programs/temporalio-cli-{programs.TEMPORAL.pinned}/bin/temporal"
    half_written.parent.mkdir(parents=True)
    half_written.write_text("half")
    told = []

    found = await asyncio.gather(*(ensure_temporal(told.append) for _ in range(3)))

    assert set(found) == {half_written}
    assert f"Server {programs.TEMPORAL_SERVER}." in version(half_written)
    assert len(told) == 1
    assert await ensure_temporal(pytest.fail) == half_written


async def test_a_cache_that_cannot_be_written_names_the_fix(tmp_path, monkeypatch):
    put_temporal_on_path(tmp_path, "1.20.0", monkeypatch)
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "temporal"))

    with pytest.raises(Blocked, match=r"Could not install temporalio-cli .*RETINUE_CACHE moves it"):
        await ensure_temporal(print)


async def test_the_sandbox_programs_are_installed_only_once():
    first = await ensure_sandbox(print)

    assert await ensure_sandbox(pytest.fail) == first
    assert all(program.is_file() for program in (first.bubblewrap, *first.helpers))
