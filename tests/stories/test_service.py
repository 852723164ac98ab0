"""`retinue service`, beside a `systemctl` that only notes its calls."""

import shutil
import subprocess

import pytest


@pytest.fixture
def systemd(fresh, tmp_path):
    (programs := tmp_path / "systemd").mkdir()
    for name in "systemctl", "loginctl":
        (programs / name).write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n[ ! -e {tmp_path}/broken ]\n')
        (programs / name).chmod(0o755)
    fresh.environment |= {
        "PATH": f"{programs}:{fresh.environment['PATH']}",
        "XDG_CONFIG_HOME": str(tmp_path / "config"),
    }
    return tmp_path / "config/systemd/user/retinue.service"


def test_the_service_keeps_the_machines_settings_and_no_key(fresh, systemd, tmp_path):
    fresh.environment["https_proxy"] = 'http://me:p%40"ss@127.0.0.1:9'
    installed = fresh.run("service", "install", "--port", "7471")
    unit = systemd.read_text()
    assert '"-m" "retinue" "up" "--port" "7471"' in unit
    assert f'Environment="RETINUE_HOME={fresh.home}"' in unit
    assert r'Environment="https_proxy=http://me:p%%40\"ss@127.0.0.1:9"' in unit
    assert ("OPENAI_API_KEY" in unit, "OPENAI_API_KEY" in installed.stderr) == (False, True)
    if shutil.which("systemd-analyze"):
        verified = subprocess.run(["systemd-analyze", "verify", systemd], capture_output=True, text=True, check=True)
        assert "retinue.service" not in verified.stderr  # It only warns of a line that it does not understand.
    assert systemd.stat().st_mode & 0o077 == 0
    assert "--user enable retinue.service\n--user restart retinue.service" in (tmp_path / "calls").read_text()
    assert (fresh.run("service", "uninstall").returncode, systemd.exists()) == (0, False)


def test_without_a_users_systemd_nothing_is_written(fresh, systemd, tmp_path):
    (tmp_path / "broken").touch()
    assert "your own supervisor" in fresh.run("service", "install").stderr
    assert not systemd.exists()
