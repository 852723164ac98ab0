import contextlib

from tests.contract.driver import Driver, Shown
from tests.standins.slack import USER, SlackStandIn


class SlackDriver(Driver):
    capabilities = frozenset(
        {"uploads", "groups", "edits", "recovery", "direct chats", "buttons", "attachments", "acknowledgements"}
    )
    upload_limit = 1024 * 2**20
    mentions = "<@U0OTHER> <!channel> <!subteam^S1> @here [<!here>](https://a.example) &lt;!everyone&gt; [x](!here)"

    def __init__(self):
        self.slack = SlackStandIn()

    def running(self):
        return self.slack

    def options(self):
        return {"baseUrl": self.slack.url}

    def secrets(self):
        return self.slack.secrets()

    def issued(self):
        return self.slack.tickets

    def shown(self):
        return [Shown(sent.id, sent.text, sent.code, sent.notified, sent.buttons) for sent in self.slack.sent]

    def mention(self, text):
        self.slack.say(USER, text)

    def mention_others(self, text):
        for other in ("<!channel>", "<@U0BOT2|retinue>", "@retinue"):
            self.slack.say(USER, f"{other} {text}", mention=False)

    def garble(self):
        self.slack.event({"type": "message", "text": "no chat or date"})

    def redeliver(self):
        self.slack.redeliver()

    def skew_clock(self, seconds):
        self.slack.skew = seconds

    def give_up_redelivery(self):
        self.slack.unacknowledged.clear()

    @contextlib.contextmanager
    def outage(self):
        self.slack.go_down()
        yield
        self.slack.go_down(False)

    def limit_next_send(self):
        self.slack.faults["chat.postMessage"] = "limit"

    def lose_next_response(self):
        self.slack.faults["chat.postMessage"] = "lose"

    def uploaded(self):
        return self.slack.uploaded

    def limit_next_upload(self):
        self.slack.faults["files.completeUploadExternal"] = "limit"

    def lose_next_upload_response(self):
        self.slack.faults["files.completeUploadExternal"] = "lose"

    def remove(self, address):
        del self.slack.chats[address.peer]

    def say_directly(self, text):
        self.slack.say(USER, text, direct=True)

    def press(self, label):
        return self.slack.press(self.slack.sent[-1], label)

    def mention_with_files(self, text, picture, quoted):
        log, shot = self.slack.upload(*quoted, "text/plain"), self.slack.upload("shot.png", picture, "image/png")
        earlier = self.slack.say("U0OTHER", "", mention=False, subtype="file_share", files=[log])
        self.slack.say(USER, text, thread=earlier, subtype="file_share", files=[shot])

    def unacknowledged(self):
        return len(self.slack.unacknowledged)


DRIVER = SlackDriver
