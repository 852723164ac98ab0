"""The repositories that the run works on. Their commands take long enough for a kill to land in them."""

from tests.installation import add_commit, make_repository

PREPARING, CHECKING = "0.51", "0.41"
"""How long each sleeps, which is also how the run finds it among a worker's processes."""

FILES = {
    ".gitignore": "deps/\n",
    "deps.lock": "0\n",
    "check.sh": f"""\
test -e deps/last || exit 1
sleep {CHECKING}
for file in job-*.txt more-*.txt; do
    test -e "$file" || continue
    read -r word < "$file"
    test "$word.txt" = "$file" || exit 1
done
""",
}
COMMANDS = {
    "prepare": f"cat deps.lock; rm -rf deps; mkdir deps; touch deps/first; sleep {PREPARING}; touch deps/last",
    "verify": "sh check.sh",
}

TASKS = ("apple", "pear")
TRIAL_VERIFY = 'for test in tests/*.sh; do sh "$test" || exit 1; done'


def with_history(folder):
    """A repository in which each of the `TASKS` was once a change, with its test."""
    make_repository(folder, {"tests/test_start.sh": "true\n"})
    for task in TASKS:
        add_commit(folder, {f"{task}.py": task, f"tests/test_{task}.sh": f"grep -qx {task} {task}.py\n"}, f"Add {task}")
    return folder
