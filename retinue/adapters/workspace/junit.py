"""Each test's result, from the JUnit XML that a check's runner writes or can be asked to."""

from contextlib import suppress
from typing import Literal
from xml.etree import ElementTree

from retinue.adapters.sandbox.client import Sandbox

FOLDER = "/tmp/.junit"
PYTEST = f"--junitxml={FOLDER}/pytest.xml"
USUAL_PLACES = (
    f"{FOLDER}/*.xml {{,*/}}target/{{surefire-reports,nextest/*}}/*.xml {{,*/}}build/test-results/*/*.xml "
    "{,reports/,test-results/,test-reports/}{junit*,TEST-*,report,results,test-results}.xml"
)
BEGIN = f"rm -rf {FOLDER}; mkdir {FOLDER}; touch {FOLDER}/began"
LIST = f'for file in {USUAL_PLACES}; do [[ $file -nt {FOLDER}/began ]] && printf "%s\\0" "$file"; done'
MAX_REPORTS = 5000

Status = Literal["passed", "failed", "skipped"]


async def collect(sandbox: Sandbox) -> dict[str, Status] | None:
    """Each test's status, from the reports written since `BEGIN` ran. None if there is no report."""
    tests: dict[str, Status] | None = None
    for path in sorted(set((await sandbox.run(["/bin/bash", "-c", LIST])).stdout.split("\0")[:-1]))[:MAX_REPORTS]:
        with suppress(OSError, ElementTree.ParseError, ValueError, LookupError):
            report = ElementTree.fromstring(await sandbox.read_bytes(path))
            tests = tests or {}
            for case in report.iter("testcase"):
                name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
                tests[name] = "failed" if tests.get(name) == "failed" else _status(case)
    return tests


def _status(case: ElementTree.Element) -> Status:
    marks = {mark.tag for mark in case}
    return "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
