"""The proof: each check on the work beside the same check on the base. No model is involved."""

from collections.abc import Iterator, Mapping
from typing import Literal

from retinue.domain.checks import CheckResult
from retinue.domain.text.phrases import phrase
from retinue.domain.values import Language, Value, clip

MAX_STORED, MAX_NAMED = 200, 5

Result = Literal["passed", "failed"]
Verdict = Literal["pass", "conditional", "fail"]


class Run(Value):
    """One check on one commit."""

    result: CheckResult
    tests: Mapping[str, Literal["passed", "failed", "skipped"]] | None = None
    """Each test by its name, if the runner wrote JUnit XML."""
    flaky: bool = False
    """Whether it passed after failing on the same files."""

    @property
    def outcome(self) -> Result:
        return "passed" if self.result.passed else "failed"

    def after(self, earlier: "Run | None") -> "Run":
        """This run, marked as flaky if it passes and the earlier run of the same files failed or was flaky."""
        return self.but(flaky=bool(self.result.passed and earlier and (earlier.flaky or not earlier.result.passed)))

    def having(self, *results: str) -> set[str]:
        return {name for name, result in (self.tests or {}).items() if result in results}

    @property
    def failures(self) -> set[str]:
        """This run's failing tests, or else its exit code. A person who accepts the run accepts these."""
        failed = self.having("failed") or {f"exit code {self.result.exit_code}"}
        return set() if self.result.passed else {f"{self.result.command}\n{name}" for name in failed}


class CheckProof(Value):
    command: str
    work: Result
    base: Result | None = None
    """The result on the base. None if that was not run, because the check passes and no test has changed."""
    flaky: bool = False
    """Whether it failed, and then passed on the same files."""
    accepted: bool = False
    """Whether it fails only as the base does, and a person has accepted that."""
    excused: bool = False
    """Whether it fails only as the base does, in tests that a Trial does not count."""
    fixed: tuple[str, ...] = ()
    newly_failing: tuple[str, ...] = ()
    failing_before: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """Tests that ran on the base, and now do not."""
    gone: tuple[str, ...] = ()

    @classmethod
    def of(cls, work: Run, base: Run | None) -> "CheckProof":
        proof = cls(command=work.result.command, work=work.outcome, base=base and base.outcome, flaky=work.flaky)
        if not (base and base.tests):
            return proof
        failed, failing = base.having("failed"), work.having("failed")
        # A run that fails before any test starts says nothing of which there are.
        complete = work.result.passed or work.having("passed")
        lists = {
            "fixed": failed & work.having("passed"),
            "newly_failing": failing - failed,
            "failing_before": failing & failed,
            "skipped": base.having("passed", "failed") & work.having("skipped"),
            # A module that could not be imported is listed as a test only while that lasts.
            "gone": {name for name in base.tests.keys() - (work.tests or {}).keys() if complete and "::" in name},
        }
        return proof.but(**{key: tuple(sorted(names)[:MAX_STORED]) for key, names in lists.items()})


class Review(Value):
    ticket: str
    position: str
    verdict: Verdict
    current: bool
    """Whether the work is unchanged since the review."""


class Proof(Value):
    commit: str | None = None
    """The commit that was checked. A delivery has the same files in another commit."""
    base: str | None = None
    checks: tuple[CheckProof, ...] = ()
    tests_changed: tuple[str, ...] = ()
    """The changed test files, and changed files that decide how tests run."""
    original_tests: Result | None = None
    """The result of the work with those files unchanged. None if none has changed, or the work fails anyway."""
    new_tests_without_change: Result | None = None
    """The result of the work's tests on the base. None if there are none, or the result is unclear."""
    reviews: tuple[Review, ...] = ()


def lines(language: Language, proof: Proof) -> list[str]:
    """The proof as sentences. Anything that should make a reader careful comes first."""
    return [sentence for sentence, _ in graded(language, proof)]


def graded(language: Language, proof: Proof) -> Iterator[tuple[str, bool]]:
    """Each sentence of the proof, and whether it speaks for the work."""

    def named(names: tuple[str, ...]) -> str:
        more = [phrase(language, "and more", count=len(names) - MAX_NAMED)] if len(names) > MAX_NAMED else []
        return ", ".join([*(clip(name, 150) for name in names[:MAX_NAMED]), *more])

    if proof.original_tests == "failed":
        yield phrase(language, "original failed", files=named(proof.tests_changed)), False
    for review in proof.reviews:
        verdict, key = phrase(language, f"verdict {review.verdict}"), "review" if review.current else "earlier review"
        yield phrase(language, key, who=review.position, verdict=verdict), review.current and review.verdict == "pass"
    for check in proof.checks:
        allowed = "accepted" if check.accepted else "excused" if check.excused else None
        how = "flaky" if check.flaky else allowed or f"{check.work} after {check.base}"
        yield phrase(language, f"proof {how}", command=clip(check.command, 300)), how.startswith("passed")
        for key in ("newly_failing", "failing_before", "skipped", "gone", "fixed"):
            if names := getattr(check, key):
                yield phrase(language, f"tests {key}", names=named(names)), key == "fixed"
    telling = proof.new_tests_without_change == "failed"
    if proof.tests_changed and proof.original_tests != "failed":
        key = "original passed" if proof.original_tests else "tests changed"
        yield phrase(language, key, files=named(proof.tests_changed)), telling and key == "original passed"
    if proof.new_tests_without_change:
        yield phrase(language, f"new tests {proof.new_tests_without_change}"), telling
