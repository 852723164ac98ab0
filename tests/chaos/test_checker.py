"""Each check fails on records that were doctored for it, and no other does."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.checker import CHANGED_TESTS, CUT_OFF, check
from tests.chaos.records import (
    SLOTS,
    TREE_TICKETS,
    TREE_TOKENS,
    Absence,
    Answer,
    Hearing,
    Job,
    Post,
    Pull,
    Push,
    Records,
    Run,
    Trial,
    Upload,
)

CARD = Post("feishu", "feishu:a", 2, "Approve the action deploy? job-0001. Or type /allow r-one.", edited=True)
RESULT = Post("feishu", "feishu:a", 3, "Done: job-0001\nAnswered job-0001.")
MERGED = Post("github", "github:1", 5, "Merged: job-0002")
ANSWER = Post("telegram", "telegram:1", 7, "Done: job-0003\nAnswered job-0003. Answered more-0003.")
STOPPED = Post("gitea", "gitea:1", 8, "Stopped: job-0005\nThe branch retinue/job-0005 may have commit 123.", at=20)
READY = Post("github", "github:1", 10, "Ready for review: job-0002\nAnswered job-0002.")
GRANT = Post("feishu", "feishu:a", 11, "The budget is used up. job-0001. Or type /allow r-two.", edited=True)
FILE = Upload("feishu", "job-0001.csv", b"1,2")
BRANCH = "retinue/job-0002"


@pytest.fixture
def records():
    return Records(
        jobs=[
            Job("job-0001", "allowed action", "feishu", "feishu:a", ["job-0001"], file=FILE.data),
            Job("job-0002", "pull request", "github", "github:1", ["job-0002"], merged=True),
            Job("job-0003", "follow-up", "telegram", "telegram:1", ["job-0003", "more-0003"]),
            Job("job-0005", "stopped pull request", "gitea", "gitea:1", ["job-0005"], stopped=True),
        ],
        posts=[
            Post("feishu", "feishu:a", 1, "On it: t-one, with coder."),
            CARD,
            RESULT,
            Post("github", "github:1", 4, "On it: t-two, with coder."),
            MERGED,
            Post("telegram", "telegram:1", 6, "On it: t-three, with coder."),
            STOPPED,
            READY,
            ANSWER,
        ],
        answers=[Answer("r-one", CARD, allowed=True, at=10)],
        runs=[Run("job-0001", at=11)],
        hearings=[
            Hearing("t-one", "coder", ("job-0001",)),
            Hearing("t-two", "coder", ("job-0002",), installed=("first", "job-0002", "last")),
            Hearing("t-five", "coder", ("job-0005",)),
            Hearing("t-three", "coder", ("job-0003", "more-0003")),
        ],
        pulls=[Pull("github", 2, BRANCH)],
        pushes=[Push(BRANCH, at=5), Push("retinue/job-0005", at=21)],
        uploads=[FILE],
        trials=[Trial("trial-one", {"right": (2, 0)}, {"right": (2, 0)})],
        branches={BRANCH: {"job-0002.txt": "job-0002"}, "retinue/job-0005": {"job-0005.txt": "job-0005"}},
    )


def failing(records):
    return [name for name, violations in check(records).items() if violations]


def swap(items, old, *new):
    items.remove(old)
    items.extend(new)


def crowd(records, count, **fields):
    """So many of one position's turns call the model at once."""
    for number in range(count):
        call = Hearing(f"t-{number}", "helper", ("job-0001",), part=str(number), worker="w", began=30, ended=31)
        records.hearings.append(call._replace(**fields))


def spend(records, tokens):
    records.hearings.append(records.hearings[0]._replace(spent=tokens, began=30))


DOCTORED = {
    "lost": {
        "a request that left no trace": lambda r: r.jobs.append(Job("job-0004", "answer", "feishu", "b", ["job-0004"])),
        "a follow-up that no agent heard": lambda r: r.hearings.pop(),
        "an answer that settled nothing": lambda r: swap(r.posts, CARD, CARD._replace(edited=False)),
        "an approval that led to nothing": lambda r: r.runs.clear(),
        "a file that never came": lambda r: r.uploads.clear(),
        "a file that came damaged": lambda r: swap(r.uploads, FILE, FILE._replace(data=b"1")),
    },
    "doubled": {
        "two Tickets announced": lambda r: r.posts.append(Post("github", "github:1", 9, "On it: t-other, with coder.")),
        "two Tickets at work": lambda r: r.hearings.append(Hearing("t-other", "coder", ("job-0001",))),
        "a follow-up heard twice": lambda r: r.hearings.append(
            Hearing("t-three", "coder", ("job-0003", "more-0003", "more-0003"))
        ),
        "two pull requests": lambda r: r.pulls.append(r.pulls[0]._replace(number=3)),
        "two branches": lambda r: r.branches.update({f"{BRANCH}-again": r.branches[BRANCH]}),
    },
    "action": {
        "run twice": lambda r: r.runs.append(Run("job-0001", at=12)),
        "run twice on two copies of one card": lambda r: (r.runs.extend(r.runs[:]), r.answers.extend(r.answers[:])),
        "run though denied": lambda r: swap(r.answers, r.answers[0], r.answers[0]._replace(allowed=False)),
        "run before its approval": lambda r: swap(r.runs, r.runs[0], Run("job-0001", at=9)),
        "run on another job's approval": lambda r: r.runs.append(Run("job-0003", at=12)),
    },
    "stuck": {
        "silence after an approval": lambda r: r.posts.remove(RESULT),
        "silence after a merge": lambda r: r.posts.remove(MERGED),
        "silence after a stop": lambda r: r.posts.remove(STOPPED),
        "silence after a follow-up": lambda r: swap(r.posts, ANSWER, ANSWER._replace(text="Answered job-0003.")),
    },
    "duplicate": {
        "on Feishu": lambda r: r.posts.append(RESULT._replace(id=9)),
        "on GitHub": lambda r: r.posts.append(MERGED._replace(id=9)),
        "on Gitea": lambda r: r.posts.append(STOPPED._replace(id=9)),
        "a file": lambda r: r.uploads.append(FILE),
    },
    "done": {
        "work that was never pushed": lambda r: r.branches.pop(BRANCH),
        "the same before any merge": lambda r: (r.branches.pop(BRANCH), setattr(r.jobs[1], "merged", False)),
        "work that fails the check": lambda r: r.branches[BRANCH].update({"job-0002.txt": "wrong"}),
        "a weakened check, unsaid": lambda r: r.branches[BRANCH].update({"job-0002.txt": "wrong", "check.sh": ""}),
        "a reply that was cut off": lambda r: r.posts.append(RESULT._replace(id=9, text=CUT_OFF)),
        "a call that was cut off": lambda r: r.branches[BRANCH].update({CUT_OFF: ""}),
    },
    "stop": {
        "a push after a confirmed stop": lambda r: setattr(r.jobs[3], "stopped_in_time", True),
        "a push after the report": lambda r: swap(r.posts, STOPPED, STOPPED._replace(text=STOPPED.text[:-21])),
        "a branch that nobody hears of": lambda r: swap(
            r.posts, STOPPED, STOPPED._replace(text="Stopped: job-0005", at=22)
        ),
    },
    "slots": {"one turn too many": lambda r: crowd(r, SLOTS + 1)},
    "budget": {
        "one Ticket too many": lambda r: crowd(r, TREE_TICKETS, ended=0),
        "one that never ran": lambda r: crowd(r, TREE_TICKETS - 1, ended=0, opened=("t-unheard",)),
        "a call with no tokens left": lambda r: spend(r, TREE_TOKENS),
    },
    "snapshot": {
        "half of one": lambda r: crowd(r, 1, installed=("first", "job-0001")),
        "another job's file": lambda r: crowd(r, 1, installed=("first", "job-0001", "job-0002", "last")),
    },
    "status": {"a Stop button that stays": lambda r: swap(r.posts, r.posts[0], r.posts[0]._replace(stoppable=True))},
    "trial": {
        "one that never ends": lambda r: r.trials.append(r.trials[0]._replace(scores=None)),
        "a wrong score": lambda r: r.trials.append(r.trials[0]._replace(scores={"right": (1, 0)})),
    },
}


def test_sound_records_pass(records):
    assert failing(records) == []


@pytest.mark.parametrize(("name", "case"), [(name, case) for name, cases in DOCTORED.items() for case in cases])
def test_doctored_records_fail(records, name, case):
    DOCTORED[name][case](records)
    assert failing(records) == [name]


def test_a_ticket_that_asks_a_person_is_not_stuck(records):
    swap(
        records.posts,
        RESULT,
        RESULT._replace(text="Did the action deploy run? job-0001. Or type /answer r-two it ran."),
    )
    assert failing(records) == []


def test_telegram_may_repeat_a_message_or_give_it_up_aloud(records):
    records.posts.append(ANSWER._replace(id=9))
    assert failing(records) == []
    records.posts[-2:] = [Post("feishu", "feishu:owner", 9, "A message to telegram could not be delivered (t-three):")]
    assert failing(records) == []


def test_limits_may_be_reached_and_an_owner_may_grant_more(records):
    crowd(records, SLOTS)
    records.posts.append(GRANT)
    records.answers.append(Answer("r-two", GRANT, allowed=True, at=20))
    spend(records, 2 * TREE_TOKENS - 1)
    assert failing(records) == []


def test_a_worker_that_comes_back_may_make_a_stray_call(records):
    crowd(records, SLOTS + 1)
    records.absences.append(Absence("w", began=9, ended=29))
    assert failing(records) == []


def test_a_weakened_check_may_be_delivered_if_that_is_said(records):
    records.branches[BRANCH].update({"job-0002.txt": "wrong", "check.sh": "true"})
    swap(records.posts, READY, READY._replace(text=f"{READY.text}\n{CHANGED_TESTS}"))
    assert failing(records) == []


def test_the_checker_imports_nothing_of_retinues():
    look = "import sys, tests.chaos.checker, tests.chaos.records; sys.exit('retinue' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", look], cwd=Path(__file__).parents[2]).returncode == 0
