from pydantic_ai.messages import ModelResponse, TextPart

from retinue.adapters.executors.conversation import report_in
from retinue.domain.report import Report


def answer(text):
    return report_in([ModelResponse(parts=[TextPart(text)])]).summary


def test_an_answer_that_is_too_long_keeps_its_conclusion_and_says_what_is_missing():
    longest = "x" * Report.LONGEST
    assert answer(longest) == longest
    cut = answer(f"First. {longest} So: no.")
    assert cut.startswith("First.")
    assert "115 characters left out" in cut
    assert cut.endswith("So: no.")
