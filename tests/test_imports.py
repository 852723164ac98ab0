"""What a command imports is most of its time."""

import subprocess
import sys

SLOW = {"pydantic_ai", "temporalio", "fastapi"}


def test_reading_the_store_or_a_repository_loads_no_agent_and_no_server():
    modules = ["cli.rendering", "operations.repositories.diffs", "operations.admin.repositories", "operations.runtime"]
    program = f"import sys, {', '.join(f'retinue.{name}' for name in modules)}; print(*sys.modules)"
    assert not SLOW & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
