import time

import pytest

from retinue.domain.report import Wording
from retinue.domain.text.commit_messages import Convention, inert, written_for
from retinue.domain.text.descriptions import in_template, template_among
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import LastReport


def subject(request, summary, commits=(), **words):
    ticket = Ticket.model_construct(title=request, report=LastReport(summary=summary, wording=Wording(**words)))
    return written_for(ticket, ["src/calc.py"], Convention.of(commits))


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("Fixes #12 for @acme/all", "Fixes issue #12 for acme/all"),
        (
            "closes: acme/app#3, resolve https://x.example/1",
            "closes issue acme/app#3, resolve issue https://x.example/1",
        ),
        ("感谢@alice，_fixes #1_", "感谢alice，_fixes issue #1_"),
        ("Reopens !4", "Reopens issue !4"),
        ("fix the mail to a@b.example", "fix the mail to a@b.example"),
        ("Tidy [ci [skip ci] skip] clo\0ses #1", "Tidy closes issue #1"),
        ("Tidy\n\nSigned-off-by: Boss <b@example.com>\n co-authored-by: X\nTicket: t-other", "Tidy"),
    ],
)
def test_a_commit_closes_notifies_skips_and_forges_nothing(text, safe):
    assert inert(text) == safe


@pytest.mark.parametrize(
    ("request_", "summary", "wanted"),
    [
        ("hey, could you please tidy the imports?", "Done.", "Tidy the imports"),
        ("hey, could you tidy?", "Done! I sorted the imports in calc.py.", "Sort the imports in calc.py"),
        ("it's broken", "## Summary\n\nA long story.", "It's broken"),
        ("help", "All tests pass now.", "Update calc.py"),
        ("请修复加法", "修复了 add 的符号错误。原来是减法。", "修复了 add 的符号错误"),
        ("x", f"Made `add` return the sum, since it {'really ' * 9}subtracted.", "Make `add` return the sum"),
        ("please fix this", "Task completed successfully.", "Update calc.py"),
        ("fix it", "I found the problem. The loop ended early.", "Update calc.py"),
        ("why does it fail?", "I've successfully implemented the requested changes.", "Update calc.py"),
        ("fix #12", "The bug was in `nth`: it was off by one. I fixed the index in `nth`.", "Fix the index in `nth`"),
        ("x", "## Summary\n\n- **Added** a `strict` flag to `loads`\n- More", "Add a `strict` flag to `loads`"),
    ],
)
def test_an_agent_that_writes_no_message_still_gives_a_subject_about_the_change(request_, summary, wanted):
    assert subject(request_, summary) == wanted


def test_conventional_commits_are_followed_only_where_most_commits_do():
    typed, plain = [("fix(cli): a", False)] * 3, [("Tidy", False)]
    assert subject("add halve", "", typed + plain) == "feat: add halve"
    assert subject("add halve", "", typed + plain * 3) == "Add halve"


@pytest.mark.parametrize(
    ("paths", "found"),
    [
        (["a.md", ".github/PULL_REQUEST_TEMPLATE.md"], ".github/PULL_REQUEST_TEMPLATE.md"),
        ([".github/pull_request_template.md", ".gitea/pull_request_template.md"], ".gitea/pull_request_template.md"),
        ([".github/PULL_REQUEST_TEMPLATE/one.md"], ".github/PULL_REQUEST_TEMPLATE/one.md"),
        ([".github/PULL_REQUEST_TEMPLATE/one.md", ".github/PULL_REQUEST_TEMPLATE/two.md"], None),
        (["vendor/x/.github/pull_request_template.md"], None),
    ],
)
def test_the_template_is_the_one_that_the_forge_offers(paths, found):
    assert template_among(paths) == found


def test_a_template_reads_the_same_however_it_was_saved():
    template = "---\nname: Change\n---\n### Description\n<!-- Say\nwhat -->\n\n### Tests\n- [ ] Added"
    saved = "\ufeff" + template.replace("\n", "\r\n")
    wanted = "### Description\n\nIt adds.\n\n### Tests\n- [ ] Added"
    assert [in_template("It adds.", each) for each in (template, saved)] == [wanted, wanted]


def test_a_subject_begins_in_lower_case_where_most_do():
    commits = [(each, False) for each in ("remove slsa provenance", "svg logo", "use uv")]
    assert [subject("", "", commits, commit=each) for each in ("Add halve", "URLs may be long")] == [
        "add halve",
        "URLs may be long",
    ]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("```text\nAdd halve\n\nIt halves.\n```", "Add halve\n\nIt halves."),
        ('"Add halve."', "Add halve"),
        (f"Add halve. {'It halves a number. ' * 20}", f"Add halve\n\n{'It halves a number. ' * 20}".strip()),
    ],
)
def test_a_careless_message_is_given_a_subject_and_a_body(given, wanted):
    assert subject("", "", commit=given) == wanted


@pytest.mark.parametrize(
    "text", ["<!--" * 25_000, f"# a{' ' * 100_000}b", "a" + "\n" * 100_000 + "b", "fix-" * 25_000], ids=range(4)
)
def test_long_text_is_read_quickly(text):
    began = time.process_time()
    in_template(text, "## Summary")
    inert(text)
    assert time.process_time() - began < 2
