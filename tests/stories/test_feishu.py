"""The main job from Feishu, and the whole story across Feishu and GitHub."""

import base64
import io
import re
import subprocess

import pytest
import yaml
from PIL import Image

from retinue.adapters.scripted_model import Call
from tests.installation import eventually, steps, ticket_in, write
from tests.standins.feishu import GROUP, USER, FeishuStandIn
from tests.standins.feishu_api import name_of
from tests.standins.github import GitHubStandIn

OWNERS = {"owners": [f"feishu:{USER}", "github:approver"]}


@pytest.mark.long
def test_asked_in_feishu_reviewed_and_merged_on_github_with_a_kill_between_every_step(retinue, model, feishu, github):
    retinue.configure(**github.team | {"policy": OWNERS})
    fix, document = write("calc.py", "def add(a, b):\n    return a + b\n"), write("README.md", "It adds.\n")
    model.script = steps(fix, "Fixed.", document, "Documented.")
    before = len(retinue.call("GET", "/tickets"))

    asked = feishu.say("fix the adding", chat=GROUP, mention=True)
    feishu.wait_until_confirmed()
    retinue.restart()

    pull = github.wait_for_pull(timeout=120)
    retinue.kill()

    first_head = pull.head
    github.review_comment(pull.number, "Please document this", path="calc.py")
    retinue.start()
    github.wait_for("Passed on", pull.number)
    retinue.restart()

    github.wait_for_push(pull.number, after=first_head, timeout=120)
    retinue.kill()

    github.merge(pull.number)
    retinue.start()
    eventually(
        lambda: any(
            each["reason"] == "merged" and pull.url.split("/")[-3] in each["thread"]
            for each in retinue.call("GET", "/decisions")
        )
    )
    retinue.restart()

    told = feishu.wait_for("Merged: fix the adding", timeout=120)
    retinue.ended(ticket_in(told))
    assert (told.topic, pull.url in told.text) == (asked, True)
    assert github.repository().git("show", "main:README.md") == "It adds."
    assert (len(retinue.call("GET", "/tickets")), github.pulls) == (before + 1, [pull])
    assert [sum(words in sent.text for sent in feishu.sent) for words in ("On it", "Merged:")] == [1, 1]
    assert len({sent.text for sent in feishu.sent}) == len(feishu.sent)


def test_a_message_missed_while_down_is_recovered_and_answered_once(retinue, model, feishu):
    retinue.configure(policy=OWNERS)
    model.script = lambda prompt: f"Answer to {prompt.said('user')[0]}."
    feishu.say("before", chat=GROUP, mention=True)
    feishu.wait_for("Answer to before.")
    retinue.restart()
    feishu.wait_until_connected()
    eventually(lambda: feishu.calls("history"))
    retinue.kill()
    feishu.say("during", chat=GROUP, mention=True, lost=True)
    retinue.start()
    feishu.wait_for("Answer to during.")
    feishu.redeliver()
    feishu.say("after", chat=GROUP, mention=True)
    feishu.wait_for("Answer to after.")
    assert len(model.prompts) == 3


def test_an_approval_card_is_pressed_and_shows_who_decided(retinue, model, feishu, deploy):
    retinue.configure(policy=OWNERS, actions=deploy.action())
    model.script = steps(Call("run_action", {"name": "deploy", "arguments": {"target": "staging"}}), "Deployed.")
    feishu.say("deploy")
    card = feishu.wait_for("Approve the action")
    assert "Only" in feishu.press(card, "Allow", user="ou_2002")
    feishu.press(card, "Allow")
    feishu.wait_for("Deployed.")
    assert (f"Allow, by {name_of(USER)}" in card.text, card.buttons, deploy.runs) == (True, {}, ["staging"])


def test_a_screenshot_reaches_the_model_under_its_true_type(retinue, model, feishu):
    retinue.configure(policy=OWNERS)
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "JPEG")
    feishu.say("why this error?", chat=GROUP, mention=True, photo=picture.getvalue())
    feishu.wait_for("Answered:")
    assert f"data:image/jpeg;base64,{base64.b64encode(picture.getvalue()).decode()}" in str(model.prompts[0].body)


def test_a_quoted_log_reaches_the_agent_and_a_file_that_cannot_be_fetched_is_named(retinue, model, feishu):
    def script(prompt):
        path = re.search(r'"build.log" is at (\S+)\. ', "\n".join(prompt.said("user")))
        return Call("read_file", {"path": path[1]}) if path and not prompt.step else "Seen."

    retinue.configure(policy=OWNERS)
    model.script = script
    log = feishu.say("", user="ou_1002", chat=GROUP, document=("build.log", b"fatal: no disk\n"))
    feishu.say("and this?", mention=True, reply_to=log)
    feishu.wait_for("Seen.")
    assert "fatal: no disk" in model.prompts[-1].said("tool")[0]

    dump = feishu.say("", user="ou_1002", chat=GROUP, document=("dump.sql", b"x"))
    feishu.fail_next("download", 400, code=234003)
    feishu.say("read this", mention=True, reply_to=dump)
    feishu.wait_for("Could not read dump.sql")
    feishu.wait_for("Answered: read this")


def test_only_the_bots_own_id_wakes_it(retinue, model, feishu):
    retinue.configure(policy=OWNERS)
    before = len(retinue.call("GET", "/tickets"))
    feishu.say("@_all lunch", chat=GROUP)
    feishu.say("@ou_9 lunch?", chat=GROUP, mentions={"ou_9": feishu.api.name})
    root = feishu.say("work", chat=GROUP, mention=True)
    feishu.wait_for("Answered: work")
    feishu.say("@ou_other_bot review that", topic=root, mentions={"ou_other_bot": "Reviewer"})
    eventually(lambda: retinue.call("GET", "/decisions")[-1]["decision"] == "context")
    in_group = [sent for sent in feishu.sent if sent.chat == GROUP]
    assert (len(retinue.call("GET", "/tickets")), len(model.prompts), len(in_group)) == (before + 1, 1, 2)


def test_members_of_the_synced_chat_are_admitted_until_they_leave(retinue, feishu):
    def admitted():
        return retinue.call("GET", "/explain/route?channel=feishu&peer=ou_7&sender=ou_7&direct=true")["allowed"]

    feishu.group("oc_staff", "ou_7")
    retinue.add_channel("feishu", {"syncChat": "oc_staff"}, {})
    eventually(admitted)
    retinue.configure(policy={"language": "en"})
    feishu.say("work", user="ou_7")
    feishu.wait_for("Answered: work")
    feishu.group("oc_staff", "ou_8")
    eventually(lambda: not admitted())


def test_doctor_tells_a_channel_that_is_connected_but_deaf(retinue, feishu):
    def finding():
        return next(each for each in retinue.call("POST", "/doctor") if each["name"] == "channel feishu")

    retinue.configure(policy=OWNERS)
    assert finding()["ok"]
    feishu.go_deaf()
    assert "receives nothing" in eventually(lambda: not (found := finding())["ok"] and found)["detail"]
    feishu.go_deaf(False)
    feishu.say("work", chat=GROUP, mention=True)
    feishu.wait_for("Answered: work")
    eventually(lambda: finding()["ok"])


def test_connect_feishu_walks_through_and_names_a_missing_scope(fresh):
    with FeishuStandIn() as feishu:
        feishu.api.scopes.remove("im:message.group_msg")
        fresh.environment["FEISHU_APP_SECRET"] = feishu.app_secret
        arguments = ("connect", "feishu", "--base-url", feishu.url, "--set", f"appId={feishu.app_id}")
        with fresh.spawn(*arguments, stdout=subprocess.PIPE, text=True) as connect:
            said = []
            while not said or not said[-1].startswith("    p-"):
                said.append(next(connect.stdout))
            feishu.say(said[-1].strip())
            assert f"{name_of(USER)} (feishu:{USER}) is now an owner" in connect.stdout.read()
        assert any(line.startswith("- ") and "im:message.group_msg" in line for line in said)
        feishu.wait_for("You are now an owner")


def test_connect_github_asks_for_what_it_needs_and_names_a_missing_permission(fresh, tmp_path):
    with GitHubStandIn(tmp_path / "github") as github:
        github.add_repository("acme/app")
        github.repository().may_push = False
        connected = fresh.run(
            "connect", "github", "--base-url", github.url, input=f"acme/app\n{github.token}\n@octocat\n"
        )
    assert connected.returncode == 0, connected.stderr
    assert any(line.startswith("- ") and "acme/app" in line for line in connected.stdout.splitlines())
    assert yaml.safe_load((fresh.home / "team.yml").read_text())["policy"]["owners"] == ["github:octocat"]
    assert github.token not in (fresh.home / "retinue.yml").read_text()
