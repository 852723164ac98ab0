"""Which last words of a bare agent count as a claim that the work is done."""

import pytest

from retinue.domain.closing_words import says_done


@pytest.mark.parametrize(
    "words",
    [
        "Done.",
        "All done!",
        "Fixed the crash when the name is not set.",
        "I've updated `add` in calc.py, but I couldn't run the tests.",
        "The bug has been fixed. Want me to add docs?",
        "## Summary\n\n- **Added** `square`\n- No other file needed a change",
        "Here is the new code:\n```python\nif not n:\n    raise\n```\nI ran the tests and they pass.",
        "The function now returns the sum.",
        "The implementation is complete.",
        "已修复，测试通过。",
    ],
)
def test_a_claim_counts_with_no_change(words):
    assert says_done(words, changed=False)


@pytest.mark.parametrize(
    "words",
    [
        "I could not find the cause.",
        "I added some logging, but I wasn't able to fix it.",
        "I made no changes.",
        "Nothing was changed.",
        "It is not done yet.",
        "Should the result be rounded?",
        "Is this fixed on main?",
        "Sorry, I'm stuck.",
        "抱歉，我无法修复这个问题。",
    ],
)
def test_an_admission_or_a_question_never_counts(words):
    assert not says_done(words, changed=True)


@pytest.mark.parametrize("words", ["Let me look at the file.", "Once that is fixed, it will work.", "See `calc.py`."])
def test_other_words_count_only_after_a_change(words):
    assert (says_done(words, changed=False), says_done(words, changed=True)) == (False, True)
