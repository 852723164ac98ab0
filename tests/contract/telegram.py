import contextlib
import json
import time

from tests.contract.driver import Driver, Shown
from tests.standins.telegram import TelegramStandIn
from tests.standins.telegram_api import BOT

GROUP = -100


class TelegramDriver(Driver):
    capabilities = frozenset(
        {
            "uploads",
            "groups",
            "edits",
            "recovery",
            "direct chats",
            "buttons",
            "attachments",
            "acknowledgements",
            "webhooks",
        }
    )
    upload_limit = 50 * 2**20
    mentions = "@someone [x](tg://user?id=1002) @everyone"

    def __init__(self):
        self.tg = TelegramStandIn(rate_limit=False)
        self.skew = 0

    def running(self):
        return self.tg

    def options(self):
        return {"baseUrl": self.tg.url}

    def secrets(self):
        return {"TELEGRAM_BOT_TOKEN": self.tg.token}

    def issued(self):
        return [self.tg.token.partition(":")[2]]

    def shown(self):
        return [Shown(str(sent.id), sent.text, sent.styled("pre"), sent.live, sent.buttons) for sent in self.tg.sent]

    def mention(self, text):
        self.tg.say(text, chat=GROUP, mention=True, date=time.time() + self.skew)

    def mention_others(self, text):
        self.tg.say(f"@everyone {text}", chat=GROUP)
        name = BOT["first_name"]
        namesake = {"id": 1002, "is_bot": False, "first_name": name}
        entity = {"type": "text_mention", "offset": 0, "length": len(name), "user": namesake}
        self.tg.say(f"{name} {text}", chat=GROUP, entities=[entity])

    def garble(self):
        self.tg.push({"message": {"text": "no chat, id or date"}})

    def redeliver(self):
        self.tg.redeliver()

    def skew_clock(self, seconds):
        self.skew = seconds

    @contextlib.contextmanager
    def outage(self):
        self.tg.go_down()
        yield
        self.tg.go_down(False)

    def limit_next_send(self):
        self.tg.fail_next("sendMessage", 429, retry_after=1)

    def lose_next_response(self):
        self.tg.drop_next_response("sendMessage")

    def uploaded(self):
        return self.tg.api.uploaded

    def limit_next_upload(self):
        self.tg.fail_next("sendDocument", 429, retry_after=1)

    def lose_next_upload_response(self):
        self.tg.drop_next_response("sendDocument")

    def remove(self, address):
        self.tg.block(int(address.peer))

    def say_directly(self, text):
        self.tg.say(text)

    def press(self, label):
        return self.tg.press(self.tg.sent[-1], label)

    def mention_with_files(self, text, picture, quoted):
        earlier = self.tg.say("", user=1002, chat=GROUP, document=quoted)
        self.tg.say(text, chat=GROUP, mention=True, photo=picture, reply_to=earlier)

    def unacknowledged(self):
        return len(self.tg.api.pending)

    def webhook_options(self):
        return {"webhookUrl": f"{self.tg.url}/nowhere"}

    def webhook(self, text):
        with self.tg.api.changed:
            self.mention(text)
            update = self.tg.api.pending.pop()
        return {"X-Telegram-Bot-Api-Secret-Token": self.tg.api.webhook["secret_token"]}, json.dumps(update).encode()


DRIVER = TelegramDriver
