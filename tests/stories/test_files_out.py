"""Files that agents hand over: in a chat, on the command line, in the room, and up the tree."""

import json
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from PIL import Image
from playwright.sync_api import expect

from retinue.adapters.scripted_model import Call
from tests.browser import link_for
from tests.installation import (
    agent,
    by_position,
    delegate,
    events,
    eventually,
    report,
    shell,
    squad,
    steps,
    ticket_in,
    write,
)

TABLE = "region,total\n华东,3\n"
KEY = "ghp_" + "a1B2c3D4e5F6" * 3
SCRIPT = "<script>localStorage.ran = 1; alert(1)</script>"


def send(path):
    return Call("send_file", {"path": path})


def names(ticket):
    return [file["name"] for file in ticket["artifacts"]]


def test_files_follow_the_result_in_a_chat_and_only_those_of_the_workspace_can_be_sent(
    retinue, model, telegram, people
):
    refused = {
        "/etc/passwd": "outside your workspace",
        "../../etc/passwd": "outside your workspace",
        "link.csv": "outside your workspace",
        "through/passwd": "outside your workspace",
        "hard.csv": "No such file",
        str(retinue.home / "team.yml"): "No such file",
        "pipe": "Not a regular file",
        "/dev/zero": "Not a regular file",
        "old": "Is a directory",
        "nul\0.csv": "null",
        "empty.csv": "is empty",
        "huge.bin": "over 50 MB",
        ".env": "a key or a password",
        "settings.txt": "a key or a password",
        "notes.txt": "a key or a password",
    }
    odd = "-\u202egnp.a\nb?.txt"
    make = (
        "ln -s /etc/passwd link.csv; ln -s /etc through; ln /etc/passwd hard.csv; mkfifo pipe; mkdir old; "
        f"touch empty.csv; truncate -s 51M huge.bin; echo A=1 > .env; ln -s .env settings.txt; echo {KEY} > notes.txt; "
        f"echo draft > report.csv; echo older > old/report.csv; echo odd > '/tmp/{odd}'"
    )
    first = [
        [shell(make), *map(send, refused)],
        send("report.csv"),
        write("report.csv", TABLE),
        [send("report.csv"), send("./report.csv"), send("old/report.csv"), send(f"/tmp/{odd}")],
        report("answered", "Here are the totals."),
    ]
    model.script = steps(*first, "You are welcome.", send("report.csv"), "Here it is again.")
    telegram.fail_next("sendDocument", 429, retry_after=1)
    telegram.say("The totals as a CSV, please", user=people.requester)
    result = telegram.wait_for("Here are the totals.", chat=people.requester)
    ticket = retinue.ended(id := ticket_in(telegram.wait_for("t-", chat=people.requester)))

    assert "`send_file`" in model.prompts[0].instructions
    for reason, said in zip(refused.values(), model.prompts[1].said("tool")[1:], strict=True):
        assert said.startswith("FILE_NOT_SENT")
        assert reason in said
    wanted = {"report.csv": TABLE.encode(), "report-2.csv": b"older\n", "_gnp.a_b_.txt": b"odd\n"}
    eventually(lambda: telegram.files_in(people.requester) == wanted, lambda: telegram.files_in(people.requester))
    assert min(int(each.id) for each in telegram.api.uploaded if each.to == str(people.requester)) > result.id
    assert "team room" not in result.text
    table = ticket["artifacts"][0]
    assert (table["name"], table["mediaType"], table["size"], table["path"]) == ("report.csv", "text/csv", 22, None)
    assert retinue.api.get(f"/tickets/{id}/files/{table['id']}").content == TABLE.encode()
    assert retinue.api.get(f"/tickets/{id}/files/f-unknown").status_code == 404

    # A follow-up sends no file again unless the agent does, and an upload that is refused becomes a link.
    telegram.say("Thanks", user=people.requester, reply_to=result)
    telegram.wait_for("You are welcome.", chat=people.requester)
    telegram.fail_next("sendDocument", 400, description="Bad Request: not enough rights to send documents")
    telegram.say("I lost it", user=people.requester, reply_to=result)
    link = telegram.wait_for(f"/room/tickets/{id}#files", chat=people.requester)
    assert "report.csv (22 B)" in link.text
    assert telegram.files_in(people.requester) == wanted
    ticket = retinue.show(id)
    assert ["not enough rights" in event["note"] for event in events(ticket, "not uploaded")] == [True]
    assert (names(ticket), ticket["undelivered"]) == (list(wanted), [])


def test_a_file_that_the_agent_forgot_to_send_is_saved_and_overwrites_nothing(retinue, model, tmp_path):
    clutter = f"mkdir -p .cache node_modules/a; echo x | tee .cache/x node_modules/a/x; echo {KEY} > token.txt"
    many = "mkdir parts; for n in $(seq 12); do echo $n > parts/$n.txt; done; echo new > index.md"
    model.script = steps([write("report.csv", TABLE), shell(clutter)], "Done", shell(many), "Start at index.md.")
    asked = retinue.run("ask", "Give me that as a CSV", "--wait", "--json", cwd=tmp_path)
    ticket = json.loads(asked.stdout)
    [file] = ticket["artifacts"]
    assert (asked.returncode, Path(file["path"])) == (0, tmp_path / f"retinue-{ticket['id']}" / "report.csv")
    assert Path(file["path"]).read_text() == TABLE
    [unsent] = events(ticket, "file not sent")
    assert unsent["note"].endswith("a key or a password: token.txt")

    (tmp_path / "report.csv").write_text("mine")
    (tmp_path / "report-2.csv").symlink_to(tmp_path / "elsewhere")
    replied = retinue.run("reply", ticket["id"], "Split it up", "--wait", "--save-to", ".", cwd=tmp_path)
    assert f"Saved   {tmp_path / 'report-3.csv'} (22 B)" in replied.stdout
    assert ((tmp_path / "report.csv").read_text(), (tmp_path / "elsewhere").exists()) == ("mine", False)
    assert len(ZipFile(tmp_path / "files.zip").namelist()) == 12
    again = retinue.json("save", ticket["id"], "--to", tmp_path)
    assert [Path(each["path"]).name for each in again] == ["report-3.csv", "index.md", "files.zip"]


def test_childrens_files_go_with_the_leads_result_and_one_that_is_asked_about_goes_first(
    retinue, model, telegram, people
):
    retinue.configure(**squad(agent("east"), agent("west")), policy=people.policy())
    model.script = by_position(
        lead=steps([delegate("east"), delegate("west")], "Waiting.", "Both regions are in."),
        east=steps(write("report.csv", "east,1"), "Done"),
        west=steps(
            [write("draft.csv", "west,?"), send("draft.csv")],
            Call("ask_person", {"question": "Like this?"}),
            write("report.csv", "west,2"),
            "Done",
        ),
    )
    telegram.say("Totals for both regions", user=people.requester)
    question = telegram.wait_for("Like this?", chat=people.requester)
    assert telegram.files_in(people.requester) == {"draft.csv": b"west,?"}
    # It is the root that the requester may read.
    assert "draft.csv" in names(retinue.show(ticket_in(telegram.wait_for("t-", chat=people.requester))))
    telegram.say("Yes", user=people.requester, reply_to=question)
    telegram.wait_for("Both regions are in.", chat=people.requester)
    eventually(lambda: len(telegram.files_in(people.requester)) == 3)

    files = telegram.files_in(people.requester)
    assert {files["report.csv"], files["report-2.csv"]} == {b"east,1", b"west,2"}
    assert "send_file" not in model.prompts[-1].tools
    assert "west,2" in "".join(model.prompts[-1].said("user"))


def test_where_nothing_can_be_uploaded_the_result_links_to_the_room(retinue, model, github):
    patch = shell("sed -i 's/a - b/a + b/' calc.py; git diff > /tmp/fix.patch; git checkout calc.py")
    model.script = steps(patch, [send("/tmp/fix.patch"), send("calc.py")], report("answered", "Apply the patch."))
    number = github.open_issue("add subtracts", "Send me a patch", mention=True)
    result = github.wait_for("Apply the patch.")
    ticket = retinue.ended(ticket_in(result))
    assert "in the team room: fix.patch (" in result.text
    assert f"http://127.0.0.1:{retinue.port}/room/tickets/{ticket['id']}#files" in result.text
    assert (names(ticket), ticket["branch"]) == (["fix.patch", "calc.py"], None)
    assert [each.id for each in github.comments(number) if "team room" in each.text] == [result.id]


def test_the_room_shows_files_to_those_who_may_read_the_result_and_none_runs_script(retinue, model, people, enter):
    Image.new("RGB", (64, 48), "teal").save(picture := BytesIO(), "PNG")
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="30" onload="alert(1)">{SCRIPT}</svg>'
    hostile = {"page.html": SCRIPT, "plot.svg": drawing, "disguised.png": SCRIPT, "run.js": "localStorage.ran = 1"}
    make = [shell(f"echo {b64encode(picture.getvalue()).decode()} | base64 -d > chart.png")]
    model.script = steps([*make, *(write(*each) for each in hostile.items())], "The charts are ready.")
    page = enter(link_for(retinue, f"telegram:{people.requester}"))
    page.goto("chat")
    page.fill("textarea[name=text]", "Draw the charts")
    page.click(".composer button.primary")
    expect(page.locator("#remarks a[download]")).to_have_count(5)
    address = {link.get_attribute("download"): link.get_attribute("href") for link in page.locator("a[download]").all()}

    page.goto(address["chart.png"].partition("/files/")[0] + "#files")
    for name, width in ("chart.png", 64), ("plot.svg", 30):
        page.get_by_alt_text(name).scroll_into_view_if_needed()
        expect(page.get_by_alt_text(name)).to_have_js_property("naturalWidth", width)
    with page.expect_download() as download:
        page.click("a[download='chart.png']")
    assert download.value.path().read_bytes() == picture.getvalue()
    for name, text in hostile.items():
        with page.expect_download() as download:
            page.evaluate("address => { location.href = address }", address[name])
        assert (download.value.suggested_filename, download.value.path().read_text()) == (name, text)
    load = """src => new Promise(done => document.head.append(Object.assign(
        document.createElement("script"), {src, onload: () => done(true), onerror: () => done(false)})))"""
    assert page.evaluate(load, address["run.js"]) is False

    # Even a browser that showed them would run nothing.
    def shown_anyway(route):
        response = route.fetch()
        kind = "image/svg+xml" if route.request.url.endswith(address["plot.svg"]) else "text/html"
        route.fulfill(response=response, headers=response.headers | {"content-disposition": "", "content-type": kind})

    careless = page.context.new_page()
    careless.route("**/files/*", shown_anyway)
    for name in "page.html", "plot.svg":
        careless.goto(address[name])
        assert (careless.locator("script").count(), careless.evaluate("origin")) == (1, "null")
    assert page.evaluate("localStorage.ran") is None

    other = enter(link_for(retinue, f"telegram:{people.other}"))
    assert other.request.get(address["chart.png"]).status == 404
    other.context.clear_cookies()
    assert other.request.get(address["chart.png"]).status == 401
