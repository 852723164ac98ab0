import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.adapters.channels.forge import rendering
from retinue.adapters.channels.forge.visible import visible
from retinue.domain.chat import Block, Message
from tests.contract.harness import message
from tests.standins.github_model import Written, closing

PIECES = [
    *(
        "@",
        "@a",
        "&#64;",
        "a",
        "Fixes",
        "fi",
        "xes",
        "closed:",
        " #1",
        "#",
        "1",
        "GH-1",
        "https://a.example/o/r/issues/1",
    ),
    *(
        "`",
        "``",
        "```",
        "~~~",
        "*",
        "**",
        "_",
        "\\",
        "|",
        "|-|",
        "!",
        "[",
        "]",
        "](x)",
        "](https://a.example/@a)",
        "]: ",
    ),
    *(
        "<",
        ">",
        "<!--",
        "-->",
        "<img src=x>",
        "&#10;",
        "&#13;",
        "\n",
        "\n\n",
        "\r",
        " ",
        "    ",
        "\t",
        "- ",
        "1. ",
        "> ",
    ),
    *("=", "\0", "www.", "[ ] "),
]
TRICKY = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def posted(message):
    body = rendering.body("gh", message, rendering.marker("key"))
    return Written(id=1, user="bot", body=body, created_at="", updated_at="")


@pytest.mark.parametrize(
    "hiding",
    [
        "<!-- SECRET -->",
        "a <!-- b\nSECRET --> c",
        "<!--\n\nSECRET\n\n```\nSECRET\n```\n",
        "<!-- a -- > SECRET -->",
        "<div><!--\n\nSECRET\n\n</div>",
        "![SECRET](https://a.example/SECRET.png 'SECRET')",
        "![a `SECRET` [SECRET]][r]\n\n[r]: x.png",
        '<img alt="a > SECRET" src=x>',
        '<div title="a\n\nSECRET\n\n">',
        '[a](https://a.example "SECRET")',
        "[](https://a.example/SECRET) [\u200b](https://a.example/SECRET) [a](javascript:SECRET)",
        '[unused]: https://a.example/SECRET "SECRET"',
        "[//]: # (SECRET)",
        "> - [x]: data:SECRET",
        "[^unused]: a SECRET\nSECRET\n\n    SECRET",
        "<div hidden>\n\n<div>a</div>\n\nSECRET\n\n</div>",
        "a <span style='display: none'>SECRET</span>",
        "<script>SECRET</script><video>SECRET</video>",
        "<?SECRET?> <![CDATA[SECRET]]> <!SECRET> <SECRET and more>",
        "```py SECRET\na\n```",
        "| a |\n|---|\n| b | SECRET |",
    ],
)
def test_hidden_text_is_left_out(hiding):
    shown = visible(f"Before\n\n{hiding}")
    assert shown.startswith("Before")
    assert "SECRET" not in shown


def test_characters_with_no_shape_are_left_out_of_words_and_code():
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "push")
    assert visible(f"a{tags}\u200b\u202e\ufe01\u3164&#8203;b `c{tags}`") == "ab `c`"


@pytest.mark.parametrize(
    "source",
    [
        "```html\n<!-- kept -->\n  <img alt='x'> &amp;\n\n[a]: b\n```",
        "Use `<!-- this -->` and ``a`b`` in __init__.py, if a < b && c > d.".replace("``a`b``", "`` a`b ``"),
        "# Steps\n\n1. Run\n\n   ```sh\n   make\n   ```\n2. See *this*\n   - [ ] and [that](https://a.example/?a=1&b=2)",
        "> quoted\n>\n> twice\n\n| a | b |\n| --- | --- |\n| 字 | 😀 |",
    ],
)
def test_what_shows_is_kept_as_it_was_written(source):
    assert visible(source) == source


def test_the_text_inside_html_that_shows_is_kept():
    assert visible("<details><summary>Log</summary>\n\nIt <b>broke</b>.\n\n</details>\n\nHelp") == (
        "Log\n\nIt broke.\n\n\n\nHelp"
    )


@settings(max_examples=600)
@given(st.lists(st.builds(Block, kind=st.sampled_from(["title", "text", "markdown", "code"]), text=TRICKY), max_size=3))
def test_no_text_mentions_closes_loads_an_image_or_hides_anything(blocks):
    comment = posted(Message(blocks=tuple(blocks)))
    assert (comment.mentions, comment.closes) == ([], [])
    assert ("<img" in comment.html, comment.html.count("<!--")) == (False, 1)
    assert comment.html.endswith("<p><sub>Automated by Retinue</sub></p>\n")


@settings(max_examples=300)
@given(TRICKY.filter(lambda text: "\0" not in text))
def test_a_text_block_reads_as_it_was_given(text):
    assert posted(message(text=text)).text.split() == text.split()


@given(TRICKY)
def test_no_title_closes_an_issue(text):
    assert closing(rendering.title(text)) == []


@pytest.mark.parametrize(
    "source",
    [
        "[@](x)someone",
        "[fi](x)xes #1",
        "https://a.example/fix #1",
        "fixes [it](https://a.example/o/r/issues/1)",
        "`a`[``b`@c``](x)",
        "# Fixes\n#1",
    ],
)
def test_halves_that_rendering_would_join_stay_harmless(source):
    comment = posted(message(markdown=source))
    assert (comment.mentions, comment.closes) == ([], [])


def test_a_models_markdown_keeps_its_form_and_ordinary_words_are_untouched():
    source = (
        "## Fixed\n\nI **fixed** the `@cache` in a_b.py; see [docs](https://a.example/@a_b).\n\n"
        "- [x] Mail me@a.example about #1\n  - nested\n\n```py\n@cache  # fixes #1\n```\n\n| a |\n| --- |\n| `b\\|c` |"
    )
    assert source in posted(message(markdown=source)).body


def test_an_image_becomes_its_description_and_an_open_fence_is_closed():
    comment = posted(message(markdown="![chart](https://a.example/leak)\n\n```\nopen", text="After"))
    assert (comment.text.split(), comment.code) == (["[image:", "chart]", "open", "After"], ["open"])
    assert "leak" not in comment.body
