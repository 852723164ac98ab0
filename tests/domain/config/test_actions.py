import pytest

from retinue.domain.config.actions import Action, Argument, argv, bind
from retinue.domain.errors import Refused

DEPLOY = Action(
    run=("./deploy.sh", "--to={stage}", "{note}", "{shift}", "${note}", "{other}"),
    arguments={
        "stage": Argument(choices=("staging", "production"), default="staging"),
        "note": Argument(),
        "shift": Argument(pattern="-?[0-9]+", default="0"),
    },
)


def test_defaults_are_filled_in_and_numbers_become_text():
    assert bind(DEPLOY, {"note": "修复 it", "shift": -2}) == {"stage": "staging", "note": "修复 it", "shift": "-2"}


def test_a_value_is_one_word_and_is_never_expanded_again():
    command = argv(DEPLOY, bind(DEPLOY, {"note": r"{stage}; \1 $HOME"}))
    assert command == ["./deploy.sh", "--to=staging", r"{stage}; \1 $HOME", "0", "${note}", "{other}"]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"note": None}, "note is missing"),
        ({"force": "yes"}, "'force' is not an argument"),
        ({"stage": "prod"}, "one of staging, production"),
        ({"shift": "1x"}, "must match"),
        ({"note": "x" * 501}, "longer than 500"),
        ({"note": "--force"}, "starts with '-'"),
        ({"note": " "}, "blank"),
        ({"note": ["a"]}, "one text or number"),
        *(({"note": f"a{unseen}b"}, "invisible") for unseen in "\n\x1b\u200b\u202e\u3164\ufe0f\U000e0041"),
    ],
)
def test_a_value_that_an_approver_could_misread_or_the_owner_did_not_allow_is_refused(arguments, fault):
    with pytest.raises(Refused, match=fault) as refusal:
        bind(DEPLOY, {"note": "fine"} | arguments)
    assert refusal.value.code == "ARGUMENTS_INVALID"
