import contextlib

from tests.contract.driver import Driver, Shown
from tests.standins.feishu import GROUP, FeishuStandIn
from tests.standins.feishu_events import TICKET


class FeishuDriver(Driver):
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
            "expiring tokens",
            "webhooks",
        }
    )
    upload_limit = 30 * 2**20
    mentions = '<at id=all></at> <at user_id="all">all</at> <AT id=ou_1002></AT>'

    def __init__(self):
        self.feishu = FeishuStandIn()

    def running(self):
        return self.feishu

    def options(self):
        return {"baseUrl": self.feishu.url, "appId": self.feishu.app_id, "pingSeconds": "0.5"}

    def secrets(self):
        return {
            "FEISHU_APP_SECRET": self.feishu.app_secret,
            "FEISHU_ENCRYPT_KEY": self.feishu.encrypt_key,
            "FEISHU_VERIFICATION_TOKEN": self.feishu.verification_token,
        }

    def issued(self):
        return [*self.feishu.api.tokens, TICKET]

    def shown(self):
        return [Shown(sent.id, sent.text, sent.code, sent.live, sent.buttons) for sent in self.feishu.sent]

    def mention(self, text):
        self.feishu.say(text, chat=GROUP, mention=True)

    def mention_others(self, text):
        self.feishu.say(f"@_all {text}", chat=GROUP)
        self.feishu.say(f"@ou_1002 {text}", chat=GROUP, mentions={"ou_1002": self.feishu.api.name})

    def garble(self):
        self.feishu.push(self.feishu.envelope("im.message.receive_v1", {"message": {"content": "no sender or id"}}))

    def redeliver(self):
        self.feishu.redeliver()

    def skew_clock(self, seconds):
        self.feishu.pass_time(seconds)

    def give_up_redelivery(self):
        self.feishu.give_up_redelivery()

    @contextlib.contextmanager
    def outage(self):
        self.feishu.go_deaf()
        yield
        self.feishu.go_deaf(False)

    def limit_next_send(self):
        self.feishu.fail_next("send", 429)

    def lose_next_response(self):
        self.feishu.drop_next_response("send")

    def uploaded(self):
        return self.feishu.api.uploaded

    def remove(self, address):
        self.feishu.recall(address.topic)

    def say_directly(self, text):
        self.feishu.say(text)

    def press(self, label):
        return self.feishu.press(self.feishu.sent[-1], label)

    def mention_with_files(self, text, picture, quoted):
        earlier = self.feishu.say("", user="ou_1002", chat=GROUP, document=quoted)
        self.feishu.say(text, mention=True, photo=picture, reply_to=earlier)

    def unacknowledged(self):
        return len(self.feishu.events.pending)

    def expire_tokens(self):
        self.feishu.pass_time(3 * 3600)

    def webhook_options(self):
        return {"webhook": "true"}

    def webhook(self, text):
        return self.feishu.webhook(self.feishu.event_of(self.feishu.say(text, chat=GROUP, mention=True, lost=True)))


DRIVER = FeishuDriver
