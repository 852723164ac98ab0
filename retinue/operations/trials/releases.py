"""Finding a later release of the project among its own dependencies, where a candidate could read the solution.

That is common in Node, whose tools depend on many small packages. Python installs only one copy, which is the checkout.
"""

import re
import shlex

from retinue.domain.detection.files import Files, string
from retinue.operations.repositories.environments import Environment

RELEASE = r"(\d+)\.(\d+)\.(\d+)"


async def has_later_release(environment: Environment, commit: str) -> bool:
    """Whether the environment has installed the commit's own package, at a higher version."""
    text = await environment.commits.mirror.read(commit, "package.json", 1_000_000) or ""
    package = Files((), {"package.json": text}).json("package.json")
    if not ((name := string(package, "name")) and (own := re.match(RELEASE, string(package, "version")))):
        return False
    copies = shlex.quote(f"*/node_modules/{name}/package.json")
    found = await environment.check((f"""find . -path {copies} -exec grep -ho '"version": *"[^"]*' {{}} +""",), commit)
    versions = (each for result in found.results for each in re.findall(f'"{RELEASE}', result.output))
    return any([*map(int, each)] > [*map(int, own.groups())] for each in versions)
