"""What people send besides typed words: albums, voice notes and documents."""

import re

import yaml
from playwright.sync_api import expect

from retinue.adapters.scripted_model import Call
from tests.browser import link_for
from tests.documents import docx, pdf, xlsx
from tests.installation import agent, by_position, delegate, events, eventually, person, squad, steps, ticket_in
from tests.standins.transcription import Transcription, recording
from tests.stories.test_room_tickets import PHONE, look, press  # noqa: F401
from tests.stories.test_telegram import PNG

ASK = Call("ask_person", {"question": "Which colour?"})


def test_an_album_and_a_long_paste_are_each_one_request(retinue, model, telegram, people):
    log = "".join(f"line {number}\n" for number in range(600)).strip()
    # Paused, so that a slow machine cannot stretch a send beyond the wait for its next part.
    retinue.api.post("/pause")
    try:
        for chat in people.group, people.requester:
            for caption in "", "compare these", "":
                mention = bool(caption) and chat < 0
                telegram.say(caption, people.requester, chat, mention=mention, photo=PNG, media_group_id=f"g{chat}")
        for part in log[:4096], log[4096:]:
            telegram.say(part, people.other)
        telegram.wait_until_confirmed()
    finally:
        retinue.api.post("/resume")

    for chat in people.group, people.requester, people.other:
        telegram.wait_for("Answered:", chat=chat)
    assert sorted(str(prompt.body).count("data:image/png") for prompt in model.prompts) == [0, 3, 3]
    assert any(log in "".join(prompt.said("system", "user")) for prompt in model.prompts)


def test_a_picture_reaches_the_agent_though_its_download_is_turned_away_once(retinue, model, telegram, people):
    telegram.fail_next("download", 429, retry_after=1)
    telegram.say("What is this?", people.requester, photo=PNG)

    telegram.wait_for("Answered:", chat=people.requester)
    assert [str(prompt.body).count("data:image/png") for prompt in model.prompts] == [1]


def test_a_voice_note_answers_by_its_words_or_its_sender_is_asked_to_type(retinue, model, telegram, people):
    model.script = lambda prompt: f"Painted: {prompt.said('tool')[0]}" if prompt.step else ASK
    telegram.say("paint it", user=people.requester)
    card = telegram.wait_for("Which colour?", chat=people.requester)

    telegram.say("", user=people.requester, reply_to=card, voice=recording("Blue."))
    asked = telegram.wait_for("cannot listen to voice notes", chat=people.requester)
    telegram.say("red", user=people.requester, reply_to=asked)
    assert "red" in telegram.wait_for("Painted:", chat=people.requester).text

    with Transcription() as server:
        settings = yaml.safe_load((file := retinue.home / "retinue.yml").read_text())
        file.write_text(yaml.safe_dump(settings | {"models": {"voice": {"model": "whisper-1", "baseUrl": server.url}}}))
        telegram.say("", user=people.stranger, voice=recording("Let me in."))
        telegram.say("", user=people.other, voice=recording("Paint the shed."))
        card = telegram.wait_for("Which colour?", chat=people.other)
        for noise in b"static", recording(" "):
            telegram.say("", user=people.other, reply_to=card, voice=noise)
            asked = telegram.wait_for("could not make out", chat=people.other, after=asked)
        telegram.say("", user=people.other, reply_to=card, voice=recording("蓝色。"))
        result = telegram.wait_for("Painted:", chat=people.other)

    [admission] = (each for each in retinue.call("GET", "/inbox") if str(people.stranger) in each["text"])
    retinue.answer(admission, "deny")
    assert retinue.show(ticket_in(result))["title"] == "Paint the shed."
    assert "蓝色。" in result.text
    assert "voice.ogg" not in str([prompt.body for prompt in model.prompts])
    assert [call[:2] for call in server.calls] == [("whisper-1", "Bearer none")] * 4


def test_every_role_reads_a_whole_workbook_and_what_cannot_be_read_is_named(retinue, model, telegram, people):
    retinue.configure(policy=people.policy(), **squad(agent("helper", "assistant")))
    book = xlsx([["Region", "Total"], *([f"Shop {number}", number] for number in range(2500)), ["Last shop", 4242]])

    def lead(prompt):
        path = re.search(r"its text at (\S+)\.", "".join(prompt.said("user")))[1]
        return steps(Call("read_file", {"path": path, "offset": 2490}), delegate("helper"), "Waiting.", "Read.")(prompt)

    def helper(prompt):
        path = re.search(r"is at (\S+xlsx)\.", "".join(prompt.said("user")))[1]
        pages = [Call("read_attachment", {"path": path, "page": page}) for page in (1, 2)]
        return steps(pages, Call("read_attachment", {"path": "/etc/passwd"}), "Read.")(prompt)

    model.script = by_position(lead=lead, helper=helper)
    retinue.api.post("/pause")
    try:
        for caption, file in ("sum these", ("销售.xlsx", book)), ("", ("pay.pdf", pdf("Secret", locked=True))):
            telegram.say(caption, people.requester, document=file, media_group_id="files")
        telegram.wait_until_confirmed()
    finally:
        retinue.api.post("/resume")
    telegram.wait_for("Answered:", chat=people.requester)

    for position in "lead", "helper":
        last = [prompt for prompt in model.prompts if prompt.holds(position)][-1]
        assert "| Last shop | 4242 |" in "".join(last.said("tool"))
        assert "Could not read pay.pdf: It is encrypted" in "".join(last.said("user"))
    assert "FILE_NOT_FOUND" in last.said("tool")[-1]
    told = [sent for sent in telegram.sent if sent.chat == people.requester and "pay.pdf: It is encrypted" in sent.text]
    assert len(told) == 1


def test_the_command_line_and_the_api_take_files_which_outlive_the_workspace(retinue, model, tmp_path):
    (letter := tmp_path / "letter.docx").write_bytes(docx("Dear Wang"))
    (torn := tmp_path / "torn.xlsx").write_bytes(b"PK\3\4")
    again = Call("grep", {"pattern": "Dear|Kind", "path": "/attachments"})
    model.script = steps(ASK, again, "Done.")

    id = retinue.json("ask", "Answer this", "--file", letter, "--file", torn)["id"]
    retinue.request(id, "question")
    # As on a worker that has never had this Ticket.
    for file in retinue.home.glob(f"workspaces/*{id}/attachments/*"):
        file.unlink()
    sent = retinue.api.post("/files", params={"name": "../end.txt"}, content=b"Kind regards").json()
    retinue.call("POST", f"/tickets/{id}/reply", text="Blue, and end so", files=[sent])

    ticket = retinue.ended(id)
    assert all(words in model.prompts[-1].said("tool")[-1] for words in ("Dear Wang", "-end.txt:1:Kind regards"))
    assert str(events(ticket, "warning")).count("torn.xlsx: It is corrupt") == 1

    with (large := tmp_path / "large.bin").open("wb") as file:
        file.truncate(30 * 2**20 + 1)
    assert "large.bin is over 30 MB" in retinue.run("reply", id, "And this", "--file", large).stderr
    for files, code in ([sent] * 11, "FILES_TOO_LARGE"), ([sent | {"handle": "file1"}], "FILE_NOT_FOUND"):
        assert retinue.api.post("/tickets", json={"text": "Read", "files": files}).json()["code"] == code


def test_the_rooms_boxes_take_files_up_to_a_limit(retinue, model, enter, look):  # noqa: F811
    def file(name, data):
        return {"name": name, "mimeType": "application/octet-stream", "buffer": data}

    model.script = steps(ASK, "Done.")
    page = enter()
    page.goto(page.url.partition("/room")[0] + "/room/chat")
    box = page.locator("#ask")
    box.get_by_role("textbox").fill("Sum the sales")
    box.get_by_label("Attach files").set_input_files([file(f"{number}.txt", b"x") for number in range(11)])
    assert "Up to 10 files" in box.get_by_label("Attach files").evaluate("input => input.validationMessage")
    book, large = file("<b>销售.xlsx", xlsx([["North", 12]])), file("large.bin", bytes(2**21))
    box.get_by_label("Attach files").set_input_files([book, large])
    box.get_by_role("button", name="Ask").click()

    expect(page.locator(".remark.own").last).to_contain_text("Attached: <b>销售.xlsx, large.bin")
    expect(box.get_by_label("Attach files")).to_have_value("")
    look(page, "attached")
    [ticket] = eventually(lambda: retinue.call("GET", "/tickets?open=true"))
    retinue.request(ticket["id"], "question")
    page.goto(page.url.replace("/chat", f"/tickets/{ticket['id']}"))
    box = page.locator("form[action$='/reply']")
    box.evaluate("""form => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["teal"], "colour.txt"));
        form.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }""")
    box.get_by_role("button", name="Send").click()

    retinue.ended(ticket["id"])
    assert all(words in "".join(model.prompts[-1].said("user")) for words in ("| North | 12 |", '"teal"'))


def test_a_person_gets_a_tasks_files_and_hands_files_back(retinue, model, telegram, people):
    retinue.configure(policy=people.policy(), **squad(person("designer", people.other)))
    model.script = steps(delegate("designer", "Redraw it"), "Waiting.", "Here it is.")
    telegram.say("redraw this", people.requester, document=("old.txt", b"old logo"))
    card = telegram.wait_for("Attached: old.txt", chat=people.other)
    eventually(lambda: telegram.files_in(people.other) == {"old.txt": b"old logo"})

    telegram.say("", people.other, reply_to=card, document=("draft.txt", b"a draft"))
    eventually(lambda: telegram.files_in(people.requester) == {"draft.txt": b"a draft"})
    telegram.say("done", people.other, reply_to=card, document=("new.txt", b"new logo"))

    result = telegram.wait_for("Here it is.", chat=people.requester)
    eventually(lambda: telegram.files_in(people.requester) == {"draft.txt": b"a draft", "new.txt": b"new logo"})
    assert [file["name"] for file in retinue.show(ticket_in(result))["artifacts"]] == ["draft.txt", "new.txt"]
    assert "new logo" in "".join(model.prompts[-1].said("user"))


def test_an_answer_through_the_api_takes_files(retinue, people):
    retinue.configure(policy=people.policy(), **squad(person("designer", people.other)))
    answer = f"/requests/{retinue.request(id := retinue.ask('Redraw it', to='designer'), 'task')['id']}/answer"
    sent = retinue.api.post("/files", params={"name": "new.txt"}, content=b"new logo").json()
    refused = retinue.api.post(answer, json={"text": "done", "files": [sent | {"handle": "made-up"}]})
    assert (refused.is_client_error, "new.txt" in refused.text) == (True, True)

    retinue.api.post(answer, json={"text": "done: Redrawn", "files": [sent]}).raise_for_status()
    [file] = retinue.ended(id)["artifacts"]
    assert retinue.api.get(f"/tickets/{id}/files/{file['id']}").content == b"new logo"


def test_a_card_in_the_room_shows_and_takes_files(retinue, people, enter, look):  # noqa: F811
    retinue.configure(policy=people.policy(), **squad(person("designer", people.other)))
    sent = retinue.api.post("/files", params={"name": "old.txt"}, content=b"old logo").json()
    retinue.request(id := retinue.ask("Redraw it", to="designer", files=[sent]), "task")
    page = enter(link_for(retinue, f"telegram:{people.other}"), **PHONE)
    card = page.locator(".request.task")
    link = card.get_by_role("link", name="old.txt").get_attribute("href")
    assert page.request.get(link).body() == b"old logo"
    look(page, "task-files")

    def lose(route):
        route.fetch(max_redirects=0)
        route.abort()

    # The first response is lost, and the second file differs only in its bytes.
    page.route("**/room/requests/*", lose, times=1)
    for data, button in (b"one", "Ask back"), (b"two", "Ask back"), (b"end", "Done"):
        card.get_by_label("Attach files").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": data})
        press(card.get_by_role("button", name=button), "tap")
        expect(page.locator("form[aria-busy]")).to_have_count(0)

    files = retinue.ended(id)["artifacts"]
    assert [retinue.api.get(f"/tickets/{id}/files/{file['id']}").content for file in files] == [b"one", b"two", b"end"]
