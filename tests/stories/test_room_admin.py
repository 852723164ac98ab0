"""The room's configuration, board, chart, memory and other pages for running a team, in real Chromium."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from retinue.adapters.scripted_model import Call
from tests.browser import link_for
from tests.installation import agent, by_position, delegate, eventually, person, report, squad, steps

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_two_owners_edit_the_configuration_and_nothing_is_lost(retinue, people, enter):
    team = squad(agent("coder"), agent("spare")) | {"policy": people.policy(rounds=3), "acl": {"delegationDepthMax": 3}}
    retinue.configure(**team)
    file = retinue.home / "team.yml"
    ann, bob = enter(link_for(retinue, f"telegram:{people.owner}")), enter()
    editor, verdict = ann.get_by_label("team.yml"), ann.locator("#verdict")

    def edit(page, old, new):
        box = page.get_by_label("team.yml")
        expect(box).to_have_value(re.compile(re.escape(old)))
        box.fill(box.input_value().replace(old, new))

    def apply(page):
        press(page, "Check")
        press(page, "Apply")
        expect(page.locator("#applied")).to_be_visible()

    ann.goto("settings")
    bob.goto("settings")
    lines = file.read_text().split("\n")
    assert ann.locator("#numbers").inner_text().split() == [str(number + 1) for number in range(len(lines))]
    edit(ann, "rounds: 3", "rounds: many")
    press(ann, "Check")
    verdict.get_by_role("link", name=f"Line {lines.index('  rounds: 3') + 1}").click()
    ann.keyboard.type("  rounds: 7")

    # Typing goes on while a check is under way, and the theme and the language change.
    held = []
    ann.route("**/room/settings", lambda route: held.append(route), times=1)
    press(ann, "Check")
    editor.press("Control+End")
    ann.keyboard.type("# Ann\n")
    eventually(lambda: ann.wait_for_timeout(50) or held)[0].continue_()
    expect(ann.locator("#configure")).not_to_have_attribute("aria-busy", "true")
    expect(ann.get_by_role("button", name="Apply")).to_have_count(0)
    for button, attribute, value in (
        ("Change the theme", "data-theme", "dark"),
        ("中文", "lang", "zh"),
        ("EN", "lang", "en"),
    ):
        press(ann, button)
        expect(ann.locator("html")).to_have_attribute(attribute, value)
    expect(editor).to_have_value(re.compile(r"rounds: 7[\s\S]*# Ann"))

    # She leaves, he applies, and she comes back.
    ann.get_by_role("link", name="Costs").click()
    edit(bob, "delegationDepthMax: 3", "delegationDepthMax: 5")
    apply(bob)
    ann.go_back()
    expect(verdict).to_contain_text("was applied while you were editing")
    expect(verdict.locator(".added")).to_have_text(["+  rounds: 7", "+# Ann"])
    ann.reload()
    expect(verdict).to_contain_text("What follows")
    file.write_text("policy: {half an")
    ann.get_by_role("button", name="Apply").dblclick()
    expect(verdict).to_contain_text("The file's unapplied edit is moved")
    press(ann, "Apply")
    kept = re.search(r"team.unapplied-\d+.yml", verdict.get_by_text("is kept in").inner_text())[0]
    assert (retinue.home / kept).read_text() == "policy: {half an"
    stored = yaml.safe_load(file.read_text())
    assert (stored["policy"]["rounds"], stored["acl"]["delegationDepthMax"]) == (7, 5)

    # Both change one line, and he applies between her review and her Apply.
    edit(ann, "rounds: 7", "rounds: 8")
    press(ann, "Check")
    expect(verdict).to_contain_text("What follows")
    edit(bob, "rounds: 7", "rounds: 9")
    apply(bob)
    press(ann, "Apply")
    expect(verdict).to_contain_text("Someone else changed these lines too")
    expect(editor).to_have_value(re.compile(r"rounds: 8[\s\S]*rounds: 9"))
    press(ann, "Discard")
    expect(editor).to_have_value(file.read_text())

    # Rolling back says what it moves, before and after.
    before = bob.locator("#standing").get_attribute("data-version")
    edit(bob, "positions:\n", "positions:\n- {id: extra, teamId: squad, occupant: {kind: agent, preset: coder}}\n")
    apply(bob)
    retinue.call("POST", "/org/team_task_create", title="Sweep up", assignee="extra")
    bob.locator(f"#version-{before} summary").click()
    bob.locator(f"#version-{before}").get_by_role("link", name="Roll back").click()
    expect(bob.locator(".consequences")).to_contain_text(re.compile(r"removed:\s+extra\s+Sweep up: .* passes to lead"))
    assert "extra" in file.read_text()
    press(bob, "Apply")
    expect(bob.locator("#verdict")).to_contain_text(re.compile(r"in force.\s+Sweep up: this task passes to lead"))

    ann.reload()
    editor.fill("")
    press(ann, "Check")
    expect(verdict).to_contain_text(re.compile(r"The text is empty[\s\S]*You will no longer be an owner"))
    press(ann, "Apply")
    form = {
        name: ann.locator(f"#configure [name={name}]").get_attribute("value") for name in ("proof", "version", "seal")
    }
    assert ann.request.post("settings", form=form).ok
    assert "spare" in file.read_text()
    ann.get_by_label("I mean to do this").check()
    press(ann, "Apply")
    expect(ann.get_by_text("You need a sign-in link")).to_be_visible()

    # Being put back does not bring the session back.
    retinue.configure(**team)
    assert ann.request.get("").status == 401


def test_the_board_plans_undoes_and_never_acts_on_the_wrong_task(retinue, people, enter):
    retinue.configure(**squad(person("designer", people.other)), names={"Dee": f"telegram:{people.other}"})
    for old in retinue.call("POST", "/org/team_task_list", all=True)[::-1]:
        retinue.api.post("/org/team_task_remove", json={"taskId": old["id"]})
    page, dee = enter(timezone_id="Asia/Shanghai"), enter(link_for(retinue, f"telegram:{people.other}"), **PHONE)

    def row(title, on=page):
        return on.locator(".planned", has=on.locator(".title", has_text=title))

    def tasks():
        return {task["title"]: task for task in retinue.call("POST", "/org/team_task_list", all=True)}

    page.goto("board")
    for title in "Sketch", "Paint", "Frame":
        page.get_by_label("Plan a task").fill(title)
        page.get_by_label("Position").select_option("designer")
        if title == "Frame":
            page.get_by_text("Deadline and dependencies").click()
            page.get_by_label("Deadline").fill("2031-03-04T09:30")
            page.get_by_role("checkbox", name="Paint").check()
        page.get_by_role("button", name="Add").dblclick()
        expect(row(title)).to_have_count(1)
        expect(page.get_by_label("Plan a task")).to_have_value("")
    expect(row("Frame")).to_contain_text(re.compile(r"Dee[\s\S]*Due Mar 4, 2031, 9:30.AM\s*Waits for\s*Paint"))
    assert tasks()["Frame"]["deadlineAt"] == "2031-03-04T09:30:00+08:00"

    row("Paint").locator(".title").click()
    page.get_by_role("checkbox", name="Frame").check()
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("“Frame” would then wait for itself")
    page.get_by_role("checkbox", name="Frame").uncheck()
    page.get_by_role("checkbox", name="Sketch").check()
    page.get_by_label("Deadline").fill("2020-01-01T00:00")
    press(page, "Save")
    expect(row("Paint")).to_contain_text(re.compile(r"Overdue since Jan 1, 2020.*\s*Waits for\s*Sketch"))

    # Dee loses a claim, since her page has not heard of it.
    dee.route("**/room/live*", lambda route: route.abort())
    dee.goto("board")
    assert dee.get_by_label("Plan a task").bounding_box()["width"] > 300
    press(row("Sketch"), "Claim")
    expect(row("Sketch")).to_contain_text("Claimed")
    row("Sketch", dee).get_by_role("button", name="Claim").tap()
    expect(dee.get_by_role("alert")).to_contain_text("changed by the operator, and is now claimed")

    # A second press in the same place finds no button, and the task keeps its row.
    spot = centre(row("Sketch").get_by_role("button", name="Done"))
    page.mouse.click(*spot)
    expect(row("Sketch").get_by_role("button", name="Done")).to_have_count(0)
    page.mouse.click(*spot)
    page.reload()
    press(row("Sketch"), "Undo")
    expect(row("Sketch")).to_contain_text("Claimed")

    # The list moves under a resting pointer.
    extra = [retinue.call("POST", "/org/team_task_create", title=title, assignee="lead") for title in ("Hang", "Dust")]
    expect(row("Dust")).to_be_visible()
    page.mouse.move(*(spot := centre(row("Hang").get_by_role("button", name="Done"))))
    retinue.call("POST", "/org/team_task_remove", taskId=extra[0]["id"])
    expect(row("Hang")).to_have_count(0)
    page.mouse.click(*spot)
    expect(row("Dust").get_by_role("alert")).to_contain_text("nothing was done")
    statuses = [tasks()[title]["status"] for title in ("Sketch", "Paint", "Frame", "Dust")]
    assert statuses == ["claimed", "open", "open", "open"]
    press(row("Dust"), "Cancel")
    expect(row("Dust")).to_contain_text("Cancelled")
    page.get_by_role("link", name="Ended").click()
    press(row("Dust"), "Undo")
    expect(page.locator("#tasks")).to_contain_text("No task has ended")


def test_memory_reaches_the_agents_and_the_chart_shows_who_is_stuck(retinue, model, people, enter):
    retinue.configure(
        org="org",
        nodes=[
            {"id": "org", "kind": "org", "orchestratorPosition": "head", "children": ["web", "data"]},
            {"id": "web", "kind": "team", "title": "Shop front", "orchestratorPosition": "foreman"},
            {"id": "data", "kind": "team"},
        ],
        positions=[
            *(agent(id, "orchestrator") for id in ("head", "foreman")),
            agent("coder", "absent", teamId="web"),
            person("engraver", people.other, teamId="web"),
            agent("analyst", teamId="data"),
            agent("lodger", teamId="data", restricted=True),
        ],
        names={"Dee": f"telegram:{people.other}"},
    )
    model.script = by_position(
        decide=lambda prompt: Call("decide", {"choice": "give_up", "guidance": "Hopeless."}),
        foreman=steps(delegate("coder", "Mend the checkout"), "Waiting."),
        analyst=steps(report("failed", "No data.")),
        lodger=steps("Done."),
    )
    page = enter()
    page.goto("memory")
    box = page.get_by_label("Something that later work should know")
    box.fill("  ")
    press(page, "Remember")
    expect(page.get_by_role("alert")).to_have_text("The memory is blank. Write what should be remembered.")
    for words, label in ("Never on a Friday", None), ("The checkout is fragile", "The team Shop front"):
        box.fill(words)
        if label:
            page.get_by_label("Who may recall it").select_option(label=label)
        press(page, "Remember")
        expect(page.locator(".entry").first).to_contain_text(words)
        expect(box).to_have_value("")

    blocked = retinue.ask("Look at the checkout", to="foreman")
    retinue.ended(retinue.ask("Count the checkout's users", to="analyst"), "failed")
    retinue.ended(retinue.ask("Is the checkout open on a Friday?", to="lodger"))
    retinue.request(blocked, "blocked")
    told = {
        position: ["Never on a" in prompt.instructions, "is fragile" in prompt.instructions]
        for prompt in model.prompts
        if not prompt.deciding
        for position in re.findall(r"You hold the position (\S+) ", prompt.instructions)
    }
    assert told == {"foreman": [True, True], "analyst": [True, False], "lodger": [False, False]}

    page.goto("org")
    for position, mood in ("coder", "stuck"), ("analyst", "failed"), ("foreman", "delegated"), ("lodger", "idle"):
        expect(page.locator(f".seat[title={position}]")).to_have_class(f"row seat {mood}")
    expect(page.locator("#stuck")).to_contain_text(re.compile(r"coder Mend the checkout\s+Blocked"))
    for query, found in (
        ("shop fr", "Shop front"),
        ("dee", "engraver · Dee"),
        ("analy", "Count the"),
        ("kout", "fragile"),
    ):
        page.goto(f"search?q={query}")
        expect(page.locator("main")).to_contain_text(found)
    expect(page.locator("main")).to_contain_text("Mend the checkout")

    # A member sees who her colleagues are and nothing of their work, and cannot delete what binds them all.
    dee = enter(link_for(retinue, f"telegram:{people.other}"), **PHONE)
    dee.evaluate("document.querySelector('main').style.height = '9000px'; scrollTo(0, 8000)")
    expect(dee.get_by_role("button", name="Menu")).to_be_in_viewport()
    dee.get_by_role("button", name="Menu").tap()
    dee.get_by_role("link", name="Organisation").tap()
    expect(dee.locator(".seat b")).to_have_text(["head", "foreman", "coder", "engraver"])
    expect(dee.locator(".seat[title=engraver]")).to_contain_text("Dee")
    assert dee.locator("#stuck, .load").count() == 0
    dee.goto("memory?q=frida")
    expect(dee.locator(".entry button")).to_have_count(0)
    forget = f"memory/{dee.locator('.entry').get_attribute('id')}/forget"
    assert (
        "not change it"
        in dee.request.post(forget, form={"proof": dee.locator("[name=proof]").first.input_value()}).text()
    )


@pytest.fixture
def resumed(retinue):
    yield
    retinue.api.post("/resume").raise_for_status()


def test_an_owner_gets_in_during_a_pause_and_past_a_broken_file(retinue, telegram, people, enter, resumed):
    retinue.ended(retinue.ask("A first question"))
    retinue.api.post("/pause").raise_for_status()
    telegram.say("Let me in", user=people.stranger)
    telegram.say("Work that must wait", user=people.owner)
    telegram.say("/room", user=people.owner)
    page = enter(re.search(r"http\S+", telegram.wait_for("signs you in", chat=people.owner).text)[0])
    assert retinue.call("GET", "/tickets?open=true") == []

    (retinue.home / "retinue.yml").write_text("chanels: [")
    expect(page.locator("#settings-fault")).to_contain_text("line 1")
    assert all(page.request.get(place).ok for place in ("chat", "board", "org", "health", "settings"))
    press(page, "Resume")
    telegram.wait_for("Done.", chat=people.owner)
    retinue.connect(telegram)
    expect(page.locator("#settings-fault")).to_have_count(0)

    expect(page.locator("#set-up")).to_contain_text("Add a repository")
    expect(page.locator("#set-up")).to_contain_text("retinue setup")
    press(page, "Hide")
    expect(page.locator("#set-up li")).to_have_count(0)

    page.goto("decisions")
    stranger = page.locator(".entry", has=page.get_by_title(f"telegram:{people.stranger}"))
    expect(stranger).to_contain_text(re.compile(r"A direct chat on Telegram[\s\S]*The sender is not on the team"))
    press(stranger, "Admit")
    expect(stranger.get_by_role("button")).to_have_count(0)
    assert f"telegram:{people.stranger}" in yaml.safe_load((retinue.home / "team.yml").read_text())["policy"]["allowed"]
    eventually(lambda: not [card for card in retinue.call("GET", "/inbox") if str(people.stranger) in card["text"]])
