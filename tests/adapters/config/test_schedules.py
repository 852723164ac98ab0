import pytest

from retinue.adapters.config import read_team


def checked(**keys):
    keys = {"cron": "0 9 * * *", "position": "coder", "text": "Report."} | keys
    return read_team("schedules:\n  daily:\n" + "".join(f"    {key}: {value!r}\n" for key, value in keys.items()))


@pytest.mark.parametrize("cron", ["*/5 9-17 * jul MON-fri", "0 0 29 2 7", "@every 30s", "@every  5m", "@every 2h"])
def test_a_schedule_has_five_fields_or_an_interval(cron):
    schedule = checked(cron=cron, post={"channel": "telegram", "peerId": -100}).require().schedules["daily"]
    assert schedule.cron == cron.replace("  ", " ")
    assert (schedule.timezone, schedule.catch_up_minutes, schedule.post.peer_id) == ("UTC", 1440, "-100")


@pytest.mark.parametrize(
    ("keys", "line", "words"),
    [
        ({"cron": "0 0 9 * * *"}, 3, "five fields"),
        ({"cron": "0 24 * * *"}, 3, "bad hour"),
        ({"cron": "0 9 31 2 mon"}, 3, "bad day-of-month"),
        ({"cron": "0 9 L * *"}, 3, "Name the days"),
        ({"cron": "0 9 * * 5l"}, 3, "Name the days"),
        ({"cron": "0 9 * * 1#2"}, 3, "Name the days"),
        ({"cron": "@every 0s"}, 3, "@every 30s"),
        ({"position": "codr"}, 4, "Did you mean 'coder'?"),
        ({"position": "team"}, 4, "is a node"),
        ({"timezone": "Berlin"}, 6, "IANA"),
        ({"repository": "app"}, 6, "no repository 'app'"),
        ({"post": {"channel": "telegram"}}, 6, "Add peerId"),
    ],
)
def test_a_fault_in_a_schedule_has_its_line_and_a_fix(keys, line, words):
    (problem,) = checked(**keys).problems
    assert problem.line == line
    assert words in str(problem)


def test_a_misspelt_cap_is_a_problem_because_ignoring_it_would_lift_the_cap():
    text = (
        "org: o\nnodes: [{id: o, kind: org}]\npositions: [{id: a, teamId: o, occupant: {kind: agent, preset: c}, %s}]"
    )
    assert read_team(text % "monthlyUsd: 2.5").require().positions[0].monthly_usd == 2.5
    assert "Did you mean 'monthlyUsd'?" in read_team(text % "monthly_usd: 2.5").problems[0].fix
