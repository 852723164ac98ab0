"""`service`: keep `retinue up` running, as a systemd service of the user's own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from retinue.adapters.machine import inherited
from retinue.cli.processes import PORT, Host, Port
from retinue.cli.terminal import say, warn
from retinue.domain.errors import Blocked

if TYPE_CHECKING:
    from retinue.adapters.config import Home

app = typer.Typer(help="Keep Retinue running after you log out or restart.", no_args_is_help=True)
NAME = "retinue.service"


@app.command()
def install(port: Port = PORT, host: Host = "127.0.0.1") -> None:
    """Write a systemd user service that runs `retinue up`, and start it. Run it again after moving or upgrading."""
    from retinue.adapters import server_file
    from retinue.adapters.config import Home
    from retinue.adapters.config.files import replace_text

    home, file = Home.locate(), _unit_file()
    _systemctl("daemon-reload")  # Nothing is written where it could not start.
    if not file.exists() and server_file.running(home):
        raise Blocked("Retinue is running already. Stop it with Ctrl-C, and run this again.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o600)  # A proxy's address may hold a password.
    replace_text(file, unit(home, ["up", "--port", str(port), "--host", host]))
    for arguments in ["daemon-reload"], ["enable", NAME], ["restart", NAME]:
        _systemctl(*arguments)
    say(f"Wrote {file} and started it. `retinue room` signs you in; `journalctl --user -u retinue` has its output.")
    if not (shutil.which("loginctl") and subprocess.run(["loginctl", "enable-linger"], check=False).returncode == 0):
        warn("It stops when you log out, until you run: sudo loginctl enable-linger $USER")
    if keys := [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL")) or name == "RETINUE_MODEL"]:
        warn(f"The service does not get this shell's {', '.join(keys)}. Put any that it needs in {home.env_file}.")


@app.command()
def uninstall() -> None:
    """Stop the service and remove it. The home is not touched."""
    if not (file := _unit_file()).exists():
        raise Blocked("No service is installed; `retinue service install` adds one.")
    _systemctl("disable", "--now", NAME)
    file.unlink()
    _systemctl("daemon-reload")
    say(f"Stopped it, and removed {file}.")


def unit(home: "Home", arguments: list[str]) -> str:
    """The unit's text. It keeps this shell's PATH, since the sandbox finds toolchains there."""
    from retinue.adapters.programs import cache_folder

    variables = inherited() | {"RETINUE_HOME": str(home.path), "RETINUE_CACHE": str(cache_folder())}
    command = [_quoted(sys.executable), *(_quoted(word).replace("$", "$$") for word in ["-m", "retinue", *arguments])]
    lines = [
        "[Unit]",
        "Description=Retinue",
        "StartLimitIntervalSec=0",
        "\n[Service]",
        f"ExecStart={' '.join(command)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        "Restart=always",
        "RestartSec=10",
        # Retinue ends its own sandboxes and Temporal, once the steps under way are stored.
        "KillMode=mixed",
        f"TimeoutStopSec={round(home.settings().worker.drain_seconds) + 30}",
        # Otherwise one command that runs out of memory would stop the whole service.
        "OOMPolicy=continue",
        "\n[Install]",
        "WantedBy=default.target",
    ]
    return "\n".join(lines) + "\n"


def _quoted(word: str) -> str:
    escaped = word.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"}))
    return f'"{escaped}"'


def _unit_file() -> Path:
    from platformdirs import user_config_path

    return user_config_path() / "systemd/user" / NAME


def _systemctl(*arguments: str) -> None:
    elsewhere = "Have your own supervisor run `retinue up`, or use Compose."
    if not shutil.which("systemctl"):
        raise Blocked(f"This machine has no systemd. {elsewhere}")
    done = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise Blocked(f"systemctl --user {arguments[0]} failed ({done.stderr.strip()}). {elsewhere}")
