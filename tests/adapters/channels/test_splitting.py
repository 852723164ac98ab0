from collections.abc import Callable

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.adapters.channels.splitting import split
from retinue.domain.chat import Block, Button, Message

ALLOW = (Button(label="Allow", token="a"),)


def size(message: Message) -> int:
    return sum(len(block.text) for block in message.blocks)


def within(limit: int) -> Callable[[Message], bool]:
    return lambda message: size(message) <= limit


def message(*blocks: tuple[str, str], buttons: tuple[Button, ...] = ()) -> Message:
    return Message(blocks=tuple(Block(kind=kind, text=text) for kind, text in blocks), buttons=buttons)


def texts(parts: list[Message]) -> list[str]:
    return [block.text for part in parts for block in part.blocks]


def test_a_message_that_fits_is_returned_whole():
    card = message(("title", "Deploy?"), ("code", "./deploy.sh"), buttons=ALLOW)
    assert split(card, within(100)) == [card]


def test_a_block_that_fits_a_message_of_its_own_is_not_cut():
    parts = split(message(("text", "a " * 30), ("code", "b " * 30), ("text", "c")), within(100))
    assert parts == [message(("text", "a " * 30)), message(("code", "b " * 30), ("text", "c"))]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("one two three four\n\nfive\nsix seven eight nine", "one two three four\n\n"),
        ("one two three four\nfive six seven eight nine", "one two three four\n"),
        ("one two three four five sixteenthousand", "one two three four five "),
    ],
)
def test_a_cut_prefers_a_paragraph_then_a_line_then_a_word(text, first):
    assert texts(split(message(("text", text)), within(32)))[0] == first


def test_a_title_stays_with_the_start_of_its_long_text():
    first, *_ = split(message(("title", "Done"), ("text", "word " * 100)), within(100))
    assert [block.kind for block in first.blocks] == ["title", "text"]


@pytest.mark.parametrize(
    ("opening", "inner", "closing"),
    [("```python", "~~~", "```"), ("````md", "```", "````"), ("~~~", "```", "~~~"), ("  ```sh", "", "  ```")],
)
def test_fenced_code_is_closed_before_a_cut_and_reopened_after_it(opening, inner, closing):
    code = [inner, *(f"  line({number})" for number in range(60))]
    parts = texts(split(message(("markdown", "\n".join([opening, *code, closing]))), within(150)))
    assert {(part.split("\n")[0], part.split("\n")[-1]) for part in parts} == {(opening, closing)}
    assert [line for part in parts for line in part.split("\n")[1:-1]] == code


def test_prose_after_a_fence_is_not_fenced():
    text = "```\ncode\n```\n\n" + "word " * 100
    assert "".join(texts(split(message(("markdown", text)), within(100)))) == text


def test_the_last_part_leaves_room_for_its_buttons():
    def fits(part: Message) -> bool:
        return size(part) <= (20 if part.buttons else 100)

    parts = split(message(("text", "word " * 35), buttons=ALLOW), fits)
    assert all(map(fits, parts))
    assert size(parts[0]) > 80
    assert parts[-1].buttons == ALLOW


def test_a_channel_that_takes_nothing_is_an_error_and_not_an_endless_loop():
    with pytest.raises(ValueError, match="takes no part"):
        split(message(("text", "hello")), lambda _: False)


@pytest.mark.parametrize("unit", ["x", "word ", "```\ncode\n```\n", "`"])
def test_a_megabyte_is_measured_only_a_few_times_over(unit):
    measured = 0

    def fits(part: Message) -> bool:
        nonlocal measured
        measured += size(part)
        return size(part) <= 4096

    parts = split(message(("markdown", unit * (1_000_000 // len(unit)))), fits)
    assert len(parts) < 300
    assert measured < 15_000_000


@settings(deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["title", "text", "code"]), st.text("ab \n`😀", max_size=200)), max_size=5),
    st.integers(1, 80),
)
def test_every_part_fits_no_text_is_lost_and_only_the_last_has_buttons(blocks, limit):
    parts = split(message(*blocks, buttons=ALLOW), within(limit))
    assert all(map(within(limit), parts))
    assert "".join(texts(parts)) == "".join(text for _, text in blocks)
    assert [part.buttons for part in parts] == [()] * (len(parts) - 1) + [ALLOW]


def test_a_message_that_is_tried_again_is_not_cut_again():
    measured = []

    def fits(part: Message) -> bool:
        measured.append(part)
        return size(part) <= 20

    first = split(message(("markdown", "word " * 100)), fits)
    measured.clear()
    assert split(message(("markdown", "word " * 100)), fits) == first
    assert len(measured) == 1
