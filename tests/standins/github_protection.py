"""Branch protection on the GitHub stand-in. git runs this file as the repository's proc-receive hook.

No other hook can choose the reason that git prints beside a rejected ref.
"""

import json
import shlex
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

PULL_REQUEST = "Changes must be made through a pull request."
SIGNATURES = "Commits must have verified signatures."


def set_rule(repository: Path, rule: str, pattern: str, on: bool) -> None:
    file, hook = repository / "protection.json", repository / "hooks" / "proc-receive"
    if not file.exists():
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-IS', __file__])}\n")
        hook.chmod(0o755)
        with (repository / "config").open("a") as config:
            config.write("[receive]\nprocReceiveRefs = refs/heads\n")
        file.write_text("[]")
    others = [each for each in json.loads(file.read_text()) if each != [rule, pattern]]
    file.write_text(json.dumps(others + [[rule, pattern]] * on))


def _broken(ref: str, commit: str) -> list[str]:
    rules = json.loads(Path("protection.json").read_text())
    apply = [rule for rule, pattern in rules if fnmatch(ref, f"refs/heads/{pattern}")]
    return [rule for rule in dict.fromkeys(apply) if rule != SIGNATURES or not _signed(commit)]


def _signed(commit: str) -> bool:
    """Whether every new commit has a signature. With `allowed_signers`, it must be by one of those keys."""
    new = _git("rev-list", commit, "--not", "--all").split()
    if Path("allowed_signers").exists():
        log = ("-c", "gpg.ssh.allowedSignersFile=allowed_signers", "log", "-1", "--format=%G?")
        return all(_git(*log, each).strip() == "G" for each in new)
    return all("\ngpgsig" in _git("cat-file", "commit", each).partition("\n\n")[0] for each in new)


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


def _read() -> list[str]:
    lines = []
    while size := int(sys.stdin.buffer.read(4), 16):
        lines.append(sys.stdin.buffer.read(size - 4).decode().strip())
    return lines


def _write(lines: list[str]) -> None:
    sys.stdout.buffer.write(b"".join(b"%04x%b" % (len(line) + 4, line) for line in map(str.encode, lines)) + b"0000")
    sys.stdout.buffer.flush()


def _receive() -> None:
    _read()
    _write(["version=1"])
    report = []
    for _, commit, ref in map(str.split, _read()):
        if broken := _broken(ref, commit):
            reasons = "".join(f"\n- {rule}" for rule in broken)
            print(f"error: GH006: Protected branch update failed for {ref}.\n{reasons}", file=sys.stderr)
            report.append(f"ng {ref} protected branch hook declined")
        else:
            report += [f"ok {ref}", "option fall-through"]
    _write(report)


if __name__ == "__main__":
    _receive()
