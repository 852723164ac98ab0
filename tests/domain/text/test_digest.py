import pytest

from retinue.domain.text.digest import Digest, Metric, digest, fold


@pytest.mark.parametrize("headings", [("Conclusion", "METRICS", "Verification:"), ("结论", "指标", "验证")])
def test_sections_are_read_in_either_language(headings):
    report = "Hi.\n## {}\nFixed.\n\n## Next steps\nNone.\n## {}\n- **tests**: 12\n* 用时：1:30\nprose\n## {}\nok\n"
    assert digest(report.format(*headings)) == Digest(
        conclusion="Fixed.",
        metrics=(Metric(name="tests", value="12"), Metric(name="用时", value="1:30")),
        verification="ok",
    )


@pytest.mark.parametrize("report", ["\n  Fixed.\nMore.", "## Summary\nFixed.", "Fixed.\n## Conclusion\n"])
def test_without_a_conclusion_the_first_line_of_text_stands_in(report):
    assert digest(report).conclusion == "Fixed."


def test_long_sections_are_cut_with_the_ellipsis_counted():
    cut = digest(f"## Conclusion\n{'a' * 201}\n## Verification\n{'b' * 401}")
    assert (cut.conclusion, cut.verification) == ("a" * 199 + "…", "b" * 399 + "…")


def test_a_heading_in_pasted_output_starts_no_section():
    assert "clean" in digest("## Verification\n```\n## main\nclean\n```").verification


def test_an_empty_report_has_an_empty_digest():
    assert digest("") == Digest(conclusion="")


def test_folding_numbers_conclusions_sums_numbers_and_joins_the_rest():
    first = digest("Fixed.\n## Metrics\nusd: 0.1\nrows: 1,200\ntime: 3\n## Verification\nok")
    second = digest("Shipped.\n## Metrics\nusd: 0.2\nrows: -5\ntime: 2 s")
    assert fold([first, second]) == Digest(
        conclusion="1. Fixed.; 2. Shipped.",
        metrics=digest("## Metrics\nusd: 0.3\nrows: 1195\ntime: 3 / 2 s").metrics,
        verification="1 of 2 carried verification",
    )


def test_folding_takes_twenty_children_and_the_count_of_the_rest_survives_the_cut():
    folded = fold([digest("A long conclusion.\n## Metrics\nn: 1")] * 23)
    assert len(folded.conclusion) == 200
    assert folded.conclusion.endswith("… (+3 more)")
    assert (folded.metrics, folded.verification) == ((Metric(name="n", value="20"),), "")
    assert fold([]) == Digest(conclusion="")
