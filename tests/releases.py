"""Earlier releases of Retinue, from this repository's history."""

import subprocess
import sys
from pathlib import Path

RELEASED = ["d4ec8a2"]


def install(release, folder):
    """Returns the release's command. It has an environment of its own, since its dependencies were not today's."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "-C", Path(__file__).parents[1], "archive", release])
    subprocess.run(["tar", "-xC", folder], input=archive, check=True)
    sync = [
        "uv",
        "sync",
        "--quiet",
        "--no-dev",
        "--extra=postgres",
        "--no-compile-bytecode",
        "--python",
        sys.executable,
    ]
    subprocess.run(["env", "-u", "UV_PROJECT_ENVIRONMENT", *sync], cwd=folder, check=True)
    return [folder / ".venv/bin/retinue"]
