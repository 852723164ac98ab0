"""What is written afresh must be read by a platform as Retinue read it."""

import pytest
from markdown_it import MarkdownIt

from retinue.adapters.channels.dialect import Dialect
from tests.contract.harness import message

LIVE = "![x](https://a.example/x) <b>"


def shown(markdown):
    return MarkdownIt().render(Dialect().write(message(markdown=markdown)))


@pytest.mark.parametrize(
    "markdown",
    [
        r"\![x](https://a.example/x)",
        r"\![](nowhere)[x](https://a.example/x)",
        f"10. ```\n    {LIVE}\n    ```",
        f"999999999. a\n1. ```\n   b\n\n   {LIVE}\n   ```",
        f"- a\n\n  2. ```\n     b\n\n     {LIVE}\n     ```",
        f"- a\n\n  1.\n  2. ```\n     b\n\n     {LIVE}\n     ```",
        f"`a`[`` ` {LIVE}``](nowhere)",
    ],
)
def test_nothing_slips_out_of_code_or_turns_into_a_picture(markdown):
    html = shown(markdown)
    assert ("a.example/x" in html, "<img" in html, "<b>" in html) == (True, False, False)


def test_one_address_is_never_shown_for_another():
    assert (
        shown("[https://a.example](https://b.example)") == '<p><a href="https://b.example">https://b.example</a></p>\n'
    )


def test_an_entity_stays_as_it_was_typed():
    assert shown("&amp;lt;@all") == "<p>&amp;lt;@all</p>\n"
