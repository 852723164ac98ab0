"""The team room, used in real Chromium."""

import re
from pathlib import Path

import httpx
from playwright.sync_api import expect

from retinue.adapters.scripted_model import Call
from tests.browser import link_for
from tests.installation import agent, by_position, delegate, person, report, steps, ticket_in, write
from tests.stories import department

DEPLOY = Call("run_action", {"name": "deploy", "arguments": {"target": "staging"}})
PAGES = ("", "chat", "tickets", "board", "org", "memory", "costs", "decisions", "health", "settings")


def four_levels():
    """28 positions: a head, two groups of one department each, and five teams."""
    below = {"org": ["g0", "g1"], "g0": ["d0"], "g1": ["d1"], "d0": ["t0", "t1"], "d1": ["t2", "t3", "t4"]}
    below |= {f"t{number}": [] for number in range(5)}
    kinds = {"o": "org", "g": "bg", "d": "dept", "t": "team"}
    nodes = [
        {"id": id, "kind": kinds[id[0]], "orchestratorPosition": f"{id}-lead", "children": children}
        for id, children in below.items()
    ]
    members = [agent(f"coder-{number}", teamId=f"t{number % 5}") for number in range(18)]
    return {
        "org": "org",
        "nodes": nodes,
        "positions": [*(agent(f"{id}-lead", "orchestrator") for id in below), *members],
    }


def link_to_ticket(page, words):
    """Found by the request's words, since the page shows earlier requests until this one appears."""
    answers = page.locator(".remark.own", has_text=words).locator("xpath=following-sibling::*")
    return answers.get_by_role("link", name="Open the Ticket").last


def test_ask_watch_approve_and_read_the_result(retinue, model, deploy, repository, gate, enter):
    retinue.configure(
        actions=deploy.action(), repositories={"app": {"url": str(repository), "verify": "echo all well"}}
    )
    replies = steps(write("calc.py", department.FIXED), DEPLOY, "Fixed, and **deployed**.")
    model.script = lambda prompt: gate.hold(replies(prompt)) if prompt.step == 1 else replies(prompt)
    page = enter(retinue.run("room").stdout.strip())

    page.keyboard.press("c")
    page.keyboard.type("Fix add, then deploy")
    page.keyboard.press("Control+Enter")
    link_to_ticket(page, "Fix add, then deploy").click()
    ticket = page.url
    page.get_by_role("link", name="Transcript").click()
    expect(page.locator("details.call")).to_contain_text("write_file")
    page.get_by_label("Reply").fill("Half a thought")
    gate.opened.set()
    expect(page.locator("#state")).to_have_text("Needs approval")
    expect(page.get_by_label("Reply")).to_have_value("Half a thought")
    expect(page.get_by_label("Reply")).to_be_focused()

    page.get_by_role("link", name="Needs you").click()
    card = page.locator("#needs .request")
    expect(card).to_contain_text('arguments: {"target": "staging"}')
    expect(card).to_contain_text(re.compile(r"Denied in\s+\d+:\d\d"))
    assert deploy.runs == []
    card.get_by_role("button", name="Allow").click()
    expect(page.locator("#needs")).to_contain_text("Nothing needs you")

    page.goto("chat")
    expect(page.locator(".remark strong").last).to_have_text("deployed")
    page.goto(ticket)
    expect(page.locator("#result")).to_contain_text("Fixed, and deployed.")
    expect(page.locator("#proof:has(+ #result)")).to_contain_text("Passed: echo all well")
    expect(page.locator("#tab")).to_contain_text("all well")
    expect(page.locator("#facts")).to_contain_text(re.compile(r"Allow · you"))
    temporal = page.get_by_role("link", name="Open in the Temporal UI").get_attribute("href")
    assert temporal == f"{retinue.server['ui']}/namespaces/default/workflows/{ticket[-10:]}"
    page.get_by_role("link", name="Changes").click()
    expect(page.locator(".diff .added")).to_have_text("+    return a + b")
    assert deploy.runs == ["staging"]


def test_a_failed_ticket_is_retried_answered_and_stopped_in_place(retinue, model, gate, enter):
    def script(prompt):
        if prompt.deciding:
            return Call("decide", {"choice": "give_up", "guidance": "Hopeless."})
        question = Call("ask_person", {"question": "Which colour?"})
        return gate.hold("Late.") if prompt.step == 2 else steps(report("failed", "No luck."), question)(prompt)

    model.script = script
    id = retinue.ask()
    page = enter()
    page.goto(f"tickets/{id}")

    page.get_by_role("button", name="Retry").and_(page.locator("#heading button")).click()
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_role("alert")).to_contain_text("There is no text")
    page.get_by_label("Your answer").fill("Teal")
    page.get_by_role("button", name="Answer").click()
    gate.wait()
    page.get_by_role("button", name="Stop").click()

    expect(page.locator("#state")).to_have_text("Stopped")
    assert "answers: Teal" in model.prompts[-1].said("tool")[-1]


def test_a_member_sees_and_does_nothing_of_another_team(retinue, model, telegram, people, deploy, enter):
    retinue.configure(
        org="org",
        nodes=[
            {"id": "org", "kind": "org", "orchestratorPosition": "head", "children": ["web", "payroll"]},
            {"id": "web", "kind": "team", "orchestratorPosition": "web-lead"},
            {"id": "payroll", "kind": "team", "orchestratorPosition": "payroll-lead"},
        ],
        positions=[
            agent("head", "orchestrator"),
            person("web-lead", people.requester),
            person("designer", people.other, teamId="web"),
            agent("web-coder", teamId="web"),
            agent("payroll-lead", "orchestrator"),
            agent("payroll-coder", teamId="payroll"),
        ],
        routes=[{"channel": "telegram", "peerId": str(people.owner), "target": "web-coder"}],
        policy={"owners": [f"telegram:{people.owner}"]},
        actions=deploy.action(),
    )
    model.script = by_position(payroll_coder=steps(DEPLOY), web_coder=steps("Done."))
    hidden, ours = retinue.ask("Raise salaries", to="payroll-coder"), retinue.ask("Centre the logo", to="web-coder")
    approval = retinue.request(hidden, "action")
    retinue.call("POST", "/org/team_memory_save", level="team", teamId="payroll", content="Salaries rise in March")
    retinue.call("POST", "/org/team_task_create", title="Audit salaries", assignee="payroll-coder")
    task = retinue.ask("Redraw the icons", to="web-lead")
    telegram.say("Draft my resignation", user=people.owner)
    private = ticket_in(telegram.wait_for("On it", chat=people.owner))
    telegram.say("/room", user=people.requester, chat=people.group, mention=True)
    telegram.wait_for("in a direct chat", chat=people.group)

    pages = {}
    for user, sees_the_logo in (people.requester, True), (people.other, False):
        telegram.say("/room", user=user)
        link = re.search(r"http\S+", telegram.wait_for("signs you in", chat=user).text)[0]
        page = pages[user] = enter(link)
        if user == people.requester:
            page.get_by_label("Your report").fill("Which icons?")
            page.keyboard.press("Control+Enter")
            expect(page.get_by_label("Your report")).to_have_value("")
            page.get_by_label("Position").select_option("designer")
            page.get_by_role("button", name="Delegate").click()
            expect(page.locator("#needs")).to_contain_text("Nothing needs you")
        for place in (*PAGES, "tickets?position=payroll-coder", f"tickets/{private}", f"tickets/{private}/transcript"):
            page.goto(place)
            assert not re.search(rf"(?i)payroll-?(?!coder\")|salaries|resignation|{hidden}", page.inner_text("body"))
        for words in "salaries", "resignation", hidden, "payroll":
            page.goto(f"search?q={words}")
            assert page.locator("main a.row, main .entry").count() == 0
        page.goto("search?q=logo")
        assert page.locator(f"a[href$='{ours}']").count() == sees_the_logo
        for place in (
            f"tickets/{hidden}",
            f"tickets/{hidden}/transcript",
            f"tickets/{hidden}/changes",
            "org?node=payroll",
        ):
            assert page.request.get(place).status == 404
        form = {"proof": page.locator("[name=proof]").first.input_value(), "text": "allow", "version": "1", "on": "1"}
        places = f"tickets/{hidden}/stop", f"tickets/{hidden}/reply", f"requests/{approval['id']}"
        statuses = [page.request.post(place, form=form).status for place in (*places, "settings", "pause", "health")]
        assert statuses == [404, 404, 403, 403, 403, 403]

    expect(page.locator("#places .count")).to_have_text("1")
    assert [child["position"] for child in retinue.show(task)["children"]] == ["designer"]
    assert retinue.show(hidden)["requests"] == [approval]
    retinue.configure()
    for page in pages.values():
        expect(page.get_by_text("You need a sign-in link")).to_be_visible()


def test_nobody_gets_in_without_a_link_or_writes_from_another_workspace(retinue):
    link = link_for(retinue, "local:operator")
    assert re.search(r"Team room +http://127.0.0.1:\d+/room/enter#\S{32}", retinue.log.read_text())
    with httpx.Client(base_url=link.partition("enter#")[0], trust_env=False) as stranger:
        assert {stranger.get(place).status_code for place in (*PAGES, "live", "search?q=a")} == {401}
        assert stranger.post("enter", data={"code": link}, headers={"origin": "http://a.example"}).status_code == 403
        assert stranger.post("enter", data={"code": link}).status_code == 303
        proof = re.search(r'name="proof" value="(\w+)"', stranger.get("").text)[1]
        asking = {"key": "1", "text": "Forged"}

        assert stranger.get("", headers={"host": "a.example"}).status_code == 403
        assert "团队空间的地址" in stranger.get("", headers={"host": "a.example", "accept-language": "zh-CN"}).text
        assert stranger.post("chat", data=asking).status_code == 403
        other_port = {"origin": "http://127.0.0.1:8233"}
        assert stranger.post("chat", data=asking | {"proof": proof}, headers=other_port).status_code == 403
        assert "Forged" not in stranger.get("chat").text
        away = stranger.post("prefer", data={"proof": proof, "back": "//a.example", "theme": "dark"})
        assert away.headers["location"] == "/room/"

        session = dict(stranger.cookies)
        stranger.post("leave", data={"proof": proof})
        stranger.cookies = session
        assert stranger.get("").status_code == 401
        assert stranger.post("enter", data={"code": link}).status_code == 401


def test_script_tags_stay_text_in_every_field(retinue, model, telegram, people, repository, enter):
    def evil(field):
        return f"{field}\"'></textarea></title><script>alert(1)</script><img src=x onerror=alert(1)>"

    link = "[click](javascript:alert(1)) ![x](http://a.example/x.png)"
    retinue.configure(
        org="org",
        nodes=[{"id": "org", "kind": "org", "title": evil("node"), "orchestratorPosition": "lead"}],
        positions=[
            agent("lead", "orchestrator", title=evil("position")),
            agent("coder", teamId="org"),
            agent("spare", teamId="org"),
        ],
        repositories={"app": {"url": str(repository)}},
        policy=people.policy(),
    )
    check = "echo 'output<script>alert(1)</script>'; test -e second"
    model.script = by_position(
        decide=lambda prompt: Call("decide", {"choice": "revise", "guidance": evil("guidance")}),
        lead=steps(
            delegate("coder", evil("brief"), requirements=[evil("requirement")], verification=check),
            "Waiting.",
            Call("ask_person", {"question": evil("question"), "options": [evil("option")[:55]]}),
            f"{evil('result')} {link}",
        ),
        coder=steps(write("<script>alert(1)<.py", evil("code")), "Not yet.", write("second", ""), evil("report")),
    )
    telegram.say(evil("stranger"), user=people.stranger)
    page, seen = enter(), []

    def look(*places):
        for place in places:
            page.goto(place)
            seen.append(page.text_content("body"))
            assert page.locator("body :is(script, img:not([src^='/room/']), a[href^=javascript])").count() == 0

    page.get_by_label("What do you need?").fill(evil("request"))
    page.get_by_role("button", name="Ask Ctrl").click()
    root = link_to_ticket(page, evil("request")).get_attribute("href")
    retinue.request(root[-10:], "question")
    look("")
    page.get_by_label("Your answer").fill(evil("answer"))
    page.get_by_role("button", name="Answer", exact=True).click()
    child = f"tickets/{retinue.ended(root[-10:])['children'][0]['id']}"
    retinue.call("POST", "/org/team_task_create", title=evil("task"), assignee="coder")
    retinue.call("POST", "/org/team_memory_save", level="org", content=evil("memory"))
    look(*PAGES, root, f"{root}/transcript", child, f"{child}/transcript", f"{child}/changes")
    look(f"search?q={evil('query')}", f"tickets/{evil('id')}", f"tickets?state={evil('state')}")

    fields = "node position guidance brief requirement question option result code report stranger request"
    fields += " answer task memory"
    assert [field for field in fields.split() if evil(field)[:40] not in "".join(seen)] == []
    assert "output<script>" in "".join(seen)


def test_every_page_fits_a_desk_and_a_phone_in_mid_work(retinue, model, deploy, repository, gate, enter, pytestconfig):
    department.staff(
        retinue,
        repository,
        deploy.action() | {"deploy": {"run": ["./deploy.sh", "{target}"], "arguments": {"target": {}}}},
    )
    model.script, model.answers_as = department.script_for(gate), "gpt-4o"
    try:
        root = department.set_to_work(retinue)
    finally:
        model.answers_as = None
    leaf = retinue.show(retinue.show(root)["children"][0]["id"])["children"][0]["id"]
    places = {place or "home": place for place in PAGES} | {"search": "search?q=basket", "ticket": f"tickets/{root}"}
    places |= {"retried": f"tickets/{leaf}"} | {tab: f"tickets/{leaf}/{tab}" for tab in ("transcript", "changes")}
    screens = {
        "desk": {"viewport": {"width": 1360, "height": 860}},
        "phone": {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark", "locale": "zh-CN"},
    }
    for screen, options in screens.items():
        page = enter(**options)
        for name, place in places.items():
            assert page.goto(place).ok
            assert page.evaluate("document.documentElement.scrollWidth") == options["viewport"]["width"], name
            if folder := pytestconfig.getoption("--screenshots"):
                page.screenshot(path=Path(folder, f"{screen}-{name}.png"))
        page.goto("org")
        expect(page.locator(".seat")).to_have_count(8)
        expect(page.locator(".seat[title=data-coder]")).to_contain_text("Working" if screen == "desk" else "进行中")

    retinue.configure(**four_levels())
    page.set_viewport_size(screens["desk"]["viewport"])
    expect(page.locator(".seat")).to_have_count(28)
    assert page.locator(".chart").evaluate("chart => chart.scrollWidth - chart.clientWidth") == 0
    assert len({team.bounding_box()["y"] for team in page.locator(".leaves").first.locator(".unit").all()}) == 1
