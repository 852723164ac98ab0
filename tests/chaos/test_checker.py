"""Each check fails on records that were doctored for it, and no other does."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.checker import check
from tests.chaos.records import Answer, Hearing, Job, Post, Pull, Records, Run

CARD = Post("feishu", "feishu:a", 2, "Approve the action deploy? job-0001. Or type /allow r-one.", edited=True)
RESULT = Post("feishu", "feishu:a", 3, "Done: job-0001\nAnswered job-0001.")
MERGED = Post("github", "github:1", 5, "Merged: job-0002")
ANSWER = Post("telegram", "telegram:1", 7, "Done: job-0003\nAnswered job-0003. Answered more-0003.")


@pytest.fixture
def records():
    return Records(
        jobs=[
            Job("job-0001", "allowed action", "feishu", "feishu:a", ["job-0001"]),
            Job("job-0002", "pull request", "github", "github:1", ["job-0002"], merged=True),
            Job("job-0003", "follow-up", "telegram", "telegram:1", ["job-0003", "more-0003"]),
        ],
        posts=[
            Post("feishu", "feishu:a", 1, "On it: t-one, with coder."),
            CARD,
            RESULT,
            Post("github", "github:1", 4, "On it: t-two, with coder."),
            MERGED,
            Post("telegram", "telegram:1", 6, "On it: t-three, with coder."),
            ANSWER,
        ],
        answers=[Answer("r-one", CARD, allowed=True, at=10)],
        runs=[Run("job-0001", at=11)],
        hearings=[
            Hearing("t-one", "coder", ("job-0001",)),
            Hearing("t-two", "coder", ("job-0002",)),
            Hearing("t-three", "coder", ("job-0003", "more-0003")),
        ],
        pulls=[Pull(2, "job-0002 (pull request)", "Answered job-0002.", "retinue/two")],
        branches={"retinue/two": ["job-0002.txt"]},
    )


def failing(records):
    return [name for name, violations in check(records).items() if violations]


def swap(items, old, *new):
    items.remove(old)
    items.extend(new)


DOCTORED = {
    "lost": {
        "a request that left no trace": lambda r: r.jobs.append(Job("job-0004", "answer", "feishu", "b", ["job-0004"])),
        "a follow-up that no agent heard": lambda r: r.hearings.pop(),
        "an answer that settled nothing": lambda r: swap(r.posts, CARD, CARD._replace(edited=False)),
        "an approval that led to nothing": lambda r: r.runs.clear(),
        "work that was never pushed": lambda r: r.branches.clear(),
    },
    "doubled": {
        "two Tickets announced": lambda r: r.posts.append(Post("github", "github:1", 9, "On it: t-other, with coder.")),
        "two Tickets at work": lambda r: r.hearings.append(Hearing("t-other", "coder", ("job-0001",))),
        "a follow-up heard twice": lambda r: r.hearings.append(
            Hearing("t-three", "coder", ("job-0003", "more-0003", "more-0003"))
        ),
        "two pull requests": lambda r: r.pulls.append(r.pulls[0]._replace(number=3)),
        "two branches": lambda r: r.branches.update(other=["job-0002.txt"]),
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
        "silence after a follow-up": lambda r: swap(r.posts, ANSWER, ANSWER._replace(text="Answered job-0003.")),
    },
    "duplicate": {
        "on Feishu": lambda r: r.posts.append(RESULT._replace(id=9)),
        "on GitHub": lambda r: r.posts.append(MERGED._replace(id=9)),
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


def test_the_checker_imports_nothing_of_retinues():
    look = "import sys, tests.chaos.checker, tests.chaos.records; sys.exit('retinue' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", look], cwd=Path(__file__).parents[2]).returncode == 0
