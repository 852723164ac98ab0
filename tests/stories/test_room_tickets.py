"""Asking, replying and following a Ticket in real Chromium, as a hurried person on a poor connection would."""

import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from retinue.adapters.scripted_model import Call, Refusal, Slow
from tests.browser import link_for
from tests.installation import agent, events, eventually, person, report, shell, squad, steps, write
from tests.stories.conftest import SECRET

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
UNTIL_SEEN = "until [ -e /tmp/seen ]; do sleep 0.1; done"
ANSWER = """See [the guide](https://docs.example/a_(b)?x=1&y=2), https://plain.example/page. and
[https://bank.example](https://other.example), [this](https://bank.example@other.example) or [that](/room/settings).
![chart](https://pictures.example/c.png)

| Item | Count | Verdict |
|:--|--:|:-:|
| Internationalisation | 1,200 | Recommended |
"""


@pytest.fixture
def look(pytestconfig):
    """Checks that the page fits a desk and a phone, and with `--screenshots` saves both."""

    def look(page, name):
        own = page.viewport_size
        for screen, size in ("desk", {"width": 1360, "height": 860}), ("phone", PHONE["viewport"]):
            page.set_viewport_size(size)
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"], name
            if folder := pytestconfig.getoption("--screenshots"):
                page.screenshot(path=Path(folder, f"{screen}-{name}.png"), full_page=True)
        page.set_viewport_size(own)

    return look


def send_and_lose_the_response(page, form, words):
    def lose(route):
        route.fetch(max_redirects=0)
        route.abort()

    page.route(f"**{form.get_attribute('action')}", lambda r: lose(r) if r.request.method == "POST" else r.fallback())
    form.get_by_role("textbox").fill(words)
    form.locator("[data-default]").click()
    expect(form.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute_all()


def press(button, how="click"):
    """Press until the form is sent. For a moment after the page has moved, a press only says so."""
    sent = []
    button.page.on("request", lambda request: request.method == "POST" and sent.append(request))
    eventually(lambda: sent or getattr(button, how)() or button.page.wait_for_timeout(300) or sent)


def let_go(retinue, id):
    """Make the file that a command in the Ticket's sandbox waits for."""
    for folder in retinue.home.glob(f"*/*{id}*/tmp"):
        (folder / "seen").touch()


def messages(retinue, id):
    return [event["note"] for event in events(retinue.show(id), "message")]


def test_words_go_where_their_box_says_and_arrive_once(retinue, model, enter, look):
    model.script = lambda prompt: f"Reply {prompt.step} about {re.search(r'Job .|/[a-z/]+', prompt.said('user')[0])[0]}"
    before = {ticket["id"] for ticket in retinue.call("GET", "/tickets")}

    def opened():
        return {
            ticket["title"]: ticket["id"] for ticket in retinue.call("GET", "/tickets") if ticket["id"] not in before
        }

    page = enter()
    box = page.locator("#ask")
    expect(box).to_contain_text("A new request to coder")
    box.get_by_role("textbox").fill("Job A")
    box.get_by_role("button", name="Ask").dblclick()
    page.wait_for_url("**/chat")
    page.go_back()
    expect(box.get_by_role("textbox")).to_have_value("")
    page.go_forward()

    send_and_lose_the_response(page, box, "Job B")
    send_and_lose_the_response(page, box, "Job C")
    page.reload()
    expect(box.get_by_role("textbox")).to_have_value("Job C")
    for words in "Job C", "/etc/hosts is wrong", "/status is down":
        box.get_by_role("textbox").fill(words)
        box.get_by_role("button", name="Ask").click()
        expect(box.get_by_role("textbox")).to_have_value("")
    expect(page.locator(".remark .prose")).to_have_count(5)
    assert len(retinue.call("GET", "/tickets")) == len(before) + 5
    assert list(opened()) == ["Job A", "Job B", "Job C", "/etc/hosts is wrong", "/status is down"]

    under_a = page.locator(".remark", has_text="Reply 0 about Job A")
    under_a.get_by_text("Follow up").click()
    expect(under_a.locator(".goes")).to_have_text("Job A · Sets coder to work on it again")
    send_and_lose_the_response(page, under_a.locator("form"), "And in blue")
    look(page, "follow-up")
    press(under_a.get_by_role("button", name="Send"))
    expect(under_a.get_by_role("textbox")).to_be_hidden()
    expect(page.locator(".remark .prose").last).to_have_text("Reply 1 about Job A")
    expect(page.locator(".remark.own").last).to_contain_text(re.compile(r"Job A\s+And in blue"))
    assert [messages(retinue, id) for id in opened().values()] == [["And in blue"], [], [], [], []]


def test_a_reply_resumes_what_waits_or_says_what_is_still_needed(retinue, model, people, deploy, enter, look):
    retinue.configure(policy=people.policy(), actions=deploy.action())
    question = Call("ask_person", {"question": "Which **colour**?", "options": ["Teal", "Plum"]})
    action = Call("run_action", {"name": "deploy", "arguments": {"target": "staging"}})
    model.script = lambda prompt: Refusal(401, "No such key")
    id = retinue.ask()
    retinue.request(id, "blocked")
    page, other = enter(), enter(link_for(retinue, f"telegram:{people.owner}"), **PHONE)

    def send(page, words):
        page.get_by_label("Reply").fill(words)
        page.keyboard.press("Control+Enter")

    for each in page, other:
        each.goto(f"tickets/{id}")
    expect(page.locator("#reply")).to_contain_text("Tries again")
    send(page, "Wait, which key is that?")
    expect(page.locator("#kept")).to_contain_text("the work has not resumed")
    look(page, "blocked")
    assert "It still needs your choice" in retinue.call("POST", f"/tickets/{id}/reply", text="Hold on")["said"]

    model.script = steps(question, action, ANSWER)
    page.get_by_label("Reply").fill("Try the other key")
    send(other, "The key is in place now")
    card = page.locator(".request.question")
    expect(card.locator("strong")).to_have_text("colour")
    assert card.inner_text().count("Teal") == 1
    assert "The key is in place now" in "".join(model.prompts[-1].said("user"))
    # What was begun for the blockage is no answer to the question that has come since.
    page.reload()
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since you began")
    expect(page.locator("#reply")).to_contain_text("Answers the open question")
    look(page, "question")
    send(page, "How much has this cost?")
    expect(page.get_by_role("alert")).to_contain_text("tokens")
    send(page, "Teal")

    approval = retinue.request(id, "action")
    expect(other.locator("#reply")).to_contain_text("Kept for coder")
    send(other, "yes")
    expect(other.locator("#kept")).to_contain_text("Approve the action")
    assert (deploy.runs, retinue.show(id)["requests"]) == ([], [approval])
    press(other.get_by_role("button", name="Deny"), "tap")

    result = page.locator("#result")
    expect(result).to_contain_text("the guide (https://docs.example/a_(b)?x=1&y=2)")
    links = result.locator("a").evaluate_all("all => all.map(a => [a.textContent, a.getAttribute('href')])")
    places = "docs.example/a_(b)?x=1&y=2", "plain.example/page", "other.example", "pictures.example/c.png"
    assert links == [[f"https://{place}"] * 2 for place in places]
    assert result.locator("img").count() == 0
    expect(result.get_by_role("cell", name="1,200")).to_have_css("text-align", "right")
    expect(page.locator("#facts")).to_contain_text("Price unknown")
    look(page, "answer")


def test_no_tap_completes_a_task_without_a_report(retinue, people, enter, look):
    retinue.configure(**squad(person("designer", people.other)), policy=people.policy())
    id = retinue.ask("Redraw the icons", to="designer")
    retinue.request(id, "task")
    page, asker = enter(link_for(retinue, f"telegram:{people.other}"), **PHONE), enter()
    card = page.locator(".request.task")

    spot = card.get_by_role("button", name="Accept").bounding_box()
    card.get_by_role("button", name="Accept").dblclick()
    expect(card.get_by_role("button", name="You accepted")).to_be_disabled()
    for share in 0.05, 0.95:
        under = page.evaluate(
            "([x, y]) => document.elementFromPoint(x, y).textContent",
            [spot["x"] + share * spot["width"], spot["y"] + spot["height"] / 2],
        )
        assert under == "You accepted"
    press(card.get_by_role("button", name="Done"), "tap")
    expect(card.get_by_role("alert")).to_contain_text("Write what you did")

    card.get_by_role("textbox").fill("Which icons?")
    press(card.get_by_role("button", name="Ask back"), "tap")
    asker.goto(f"tickets/{id}")
    expect(asker.locator("#tab")).to_contain_text("Which icons?")
    expect(asker.locator("#reply")).to_contain_text("onto the task's card")
    asker.get_by_label("Reply").fill("Only the toolbar's")
    asker.get_by_role("button", name="Send").click()
    expect(card).to_contain_text("Only the toolbar's")
    look(page, "task")

    card.get_by_role("textbox").fill("Twelve are in the drive")
    press(card.get_by_role("button", name="Done"), "tap")
    assert retinue.ended(id)["result"] == "Twelve are in the drive"


def test_prepares_output_and_a_reply_show_before_they_end(retinue, model, repository, gate, enter):
    # A model of its own, as a fallback: Retinue may have stopped streaming from the one that other stories fail.
    (retinue.home / "presets").mkdir(exist_ok=True)
    (retinue.home / "presets" / "talker.yml").write_text(
        "instructions: Talk.\ntools: write\nfallback: [openai-chat:talker]\n"
    )
    prepare = f"echo fetching wheels; {UNTIL_SEEN}"
    retinue.configure(
        **squad(agent("coder", "talker")), repositories={"app": {"url": str(repository), "prepare": prepare}}
    )
    replies = steps(shell("true"), Slow(["First **this**.\nThen", shell("true")], lambda: gate.hold(None)), "Made.")
    model.script = lambda prompt: replies(prompt) if prompt.body["model"] == "talker" else Refusal(401, "Not here")
    printed, others = retinue.home.with_suffix(".printed"), set(retinue.home.glob("snapshots/*/"))
    with printed.open("w") as terminal:
        waiting = retinue.spawn("ask", "Talk", "--to", "coder", "--wait", stdout=subprocess.DEVNULL, stderr=terminal)
    try:
        page = enter()
        id = eventually(lambda: [t["id"] for t in retinue.call("GET", "/tickets?open=true") if t["title"] == "Talk"])[0]
        page.goto(f"tickets/{id}")
        expect(page.locator(".output pre")).to_contain_text("fetching wheels")
        eventually(lambda: "│ fetching wheels" in printed.read_text(), printed.read_text)
        # It runs in a snapshot's sandbox, and not the Ticket's.
        for snapshot in set(retinue.home.glob("snapshots/*/")) - others:
            for folder in snapshot.glob("**/tmp"):
                (folder / "seen").touch()

        expect(page.locator(".now strong")).to_have_text("this")
        eventually(lambda: "> First **this**." in printed.read_text(), printed.read_text)
        gate.opened.set()
        assert waiting.wait(120) == 0
    finally:
        waiting.kill()
    assert re.findall(r"(?m)^ +(> .*)", printed.read_text()) == ["> First **this**.", "> Then"]


def test_work_is_shown_as_it_comes_and_ends_with_its_warnings(retinue, model, repository, gate, enter, look):
    retinue.configure(**squad(agent("coder")), repositories={"app": {"url": str(repository)}})
    # The command goes on until the test has seen its output and made the file. It never spells the secret whole.
    command = (
        f"printf 'step 1\\n\\033[31mkey {SECRET[:9]}''{SECRET[9:]}\\033[0m\\n\\033]0;title\\a<b>half'; "
        f"{UNTIL_SEEN}; echo; echo step 2"
    )
    replies = steps(
        ["Let me **build** it.", shell(command)], report("failed", "No luck."), write("new.py", ""), "Made."
    )

    def script(prompt):
        if prompt.deciding:
            return Call("decide", {"choice": "revise", "guidance": "Once more."})
        return replies(prompt) if gate.opened.is_set() else Refusal(503, "Overloaded", retry_after=1)

    model.script = script
    printed = retinue.home.with_suffix(".printed")
    with printed.open("w") as terminal:
        waiting = retinue.spawn(
            "ask", "Build it", "--to", "coder", "--wait", stdout=subprocess.DEVNULL, stderr=terminal
        )
    try:
        page = enter()
        id = eventually(lambda: retinue.call("GET", "/tickets?open=true"))[0]["id"]
        expect(page.locator(f"a.row[href$='{id}']")).to_contain_text("Waiting for the model")
        page.goto(f"tickets/{id}")
        expect(page.locator("#model-wait")).to_contain_text("Overloaded")
        gate.opened.set()

        expect(page.locator(".now strong")).to_have_text("build")
        expect(page.locator(".output pre")).to_have_text("step 1\nkey [DEPLOY_TOKEN]\n\\x1b]0;title\\x07<b>half")
        expect(page.locator("#state")).to_have_text("Working")
        look(page, "at-work")
        eventually(lambda: "│ key [DEPLOY_TOKEN]" in printed.read_text(), printed.read_text)
        let_go(retinue, id)
        assert waiting.wait(120) == 0
    finally:
        waiting.kill()
    shown = re.findall(r"(?m)^ +([>│] .*)", printed.read_text())
    assert shown == [
        "> Let me **build** it.",
        *("│ step 1", "│ key [DEPLOY_TOKEN]", "│ \\x1b]0;title\\x07<b>half", "│ step 2", "│ [exit code 0]"),
    ]

    expect(page.locator("#state")).to_have_text("Done, with warnings")
    expect(page.locator("#tab > :first-child li.caution")).to_have_text("No check was set for this change.")
    expect(page.locator(".attempt > summary")).to_contain_text(["Attempt 1 Attempt failed: No luck.", "Attempt 2"])
    expect(page.locator(".attempt").last).to_contain_text("Once more.")
    page.get_by_label("Reply").fill("Thanks, check it again")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".attempt").nth(2)).to_contain_text(
        re.compile(r"Follow-up.*check it again.*Completed", re.DOTALL)
    )
    look(page, "warnings")
    page.get_by_role("link", name="Transcript").click()
    expect(page.locator("details.result").first).to_contain_text("key [DEPLOY_TOKEN]")
    assert SECRET not in page.content()


def test_the_chat_shows_where_a_request_stands_and_a_check_is_shown_as_it_runs(retinue, model, gate, enter, look):
    model.script = lambda prompt: gate.hold("Late.") if "Think" in prompt.said("user")[0] else "Done."
    page = enter()
    page.get_by_label("What do you need?").fill("Think it over")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".status")).to_contain_text("coder")
    look(page, "status")
    press(page.get_by_role("button", name="Stop"))
    expect(page.locator(".remark").last).to_contain_text("Stopped: Think it over")
    assert page.locator(".status").count() == 0
    expect(page.locator(".remark").last.get_by_text("Follow up")).to_be_hidden()

    id = retinue.ask(verify=f"API_KEY=k3y-of-its-own sh -c 'echo using $API_KEY; {UNTIL_SEEN}'")
    page.goto(f"tickets/{id}")
    expect(page.locator(".output pre")).to_have_text("using [API_KEY]")
    assert "k3y-of-its-own" not in page.inner_text(".now")
    let_go(retinue, id)
    expect(page.locator("#proof")).to_contain_text("Passed")
    expect(page.locator(".now")).to_have_count(0)
