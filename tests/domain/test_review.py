import pytest

from retinue.domain import diff
from retinue.domain.forge import LineComment
from retinue.domain.review import asks_for_review, is_bare

DIFF = """\
diff --git a/old name.py b/new name.py
--- a/old name.py\t
+++ b/new name.py\t
@@ -1,3 +1,4 @@
 one
-two
+++ b/forged.py
+@@ -1 +90 @@
 three
@@ -20 +21 @@
-last
\\ No newline at end of file
+end
diff --git a/gone.py b/gone.py
--- a/gone.py
+++ /dev/null
@@ -1 +0,0 @@
-all
"""


@pytest.mark.parametrize(
    ("text", "bare"),
    [
        ("review", True),
        ("/review", True),
        ("Review this PR please!", True),
        ("hey could u reveiw this?", True),
        ("mind reviewing?", True),
        ("PTAL", True),
        ("re-review pls", True),
        ("帮忙评审一下", True),
        ("请review一下", True),
        ("Pushed the fixes. Can you take another look?", False),
        ("can I get a quick review, mostly of the locking", False),
        ("do a security review", False),
        ("I'd like you to review this", True),
        ("Would you be able to review this?", True),
        ("Add a cache and update the docs\n\nreview this", False),
        ("review this\n\nIt adds a cache.\nRebase and fix the docs later.", False),
        ("review calc.py for races", False),
    ],
)
def test_a_request_for_a_review_is_known_however_it_is_put(text, bare):
    assert (asks_for_review(text), is_bare(text)) == (True, bare)


@pytest.mark.parametrize(
    "text",
    [
        "address the review comments",
        "Review comments are above, handle them",
        "fix what the review found",
        "review this and fix what you find",
        "take a look at the failing test",
        "add a preview button",
        "review.py crashes on empty input",
        "Review looks right, rename it",
        "Reviewing this I saw a typo in the README",
        "please review, fix any typos",
        "Review this. Fix whatever you find.",
        "fix the lint errors, review the imports too",
        "> review this\n\nrename the helper",
        "CI says:\n```\nerror: review required\n```",
        "按评审意见修改",
    ],
)
def test_a_request_for_work_is_not_one_for_a_review(text):
    assert not asks_for_review(text)


@pytest.mark.parametrize(
    ("given", "placed"),
    [
        ({"line": 2}, "new name.py:2"),
        ({"line": 4, "start_line": 1}, "new name.py:1-4"),
        ({"line": 21}, "new name.py:21"),
        ({"line": 21, "start_line": 4}, "new name.py:21"),
        ({"line": 21, "start_line": 4, "suggestion": "x"}, None),
        ({"line": 5}, None),
        ({"line": 90}, None),
        ({"line": 3, "path": "forged.py"}, None),
        ({"line": 1, "path": "gone.py"}, None),
    ],
)
def test_only_lines_that_the_diff_shows_take_a_comment(given, placed):
    comment = LineComment(**{"path": "new name.py", "text": "A finding.", **given})
    inside, outside = diff.place([comment], DIFF)
    assert ([each.place for each in inside], outside) == (([placed], []) if placed else ([], [comment]))
