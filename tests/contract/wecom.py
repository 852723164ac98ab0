import contextlib

from markdown_it import MarkdownIt

from retinue.adapters.channels.wecom.rendering import message_id
from tests.contract.driver import Driver, Shown
from tests.standins.wecom import USER, WeComStandIn


class WeComDriver(Driver):
    capabilities = frozenset({"uploads", "groups", "direct chats", "buttons", "attachments"})
    upload_limit = 20 * 2**20
    mentions = "<@LiSi> <@all> &lt;@all>"

    def __init__(self):
        self.wecom = WeComStandIn()

    def running(self):
        return self.wecom

    def options(self):
        return {key: value for key, value in self.wecom.options().items() if key != "provider"}

    def secrets(self):
        return self.wecom.secrets()

    def shown(self):
        def code(text):
            return [token.content.removesuffix("\n") for token in MarkdownIt().parse(text) if token.type == "fence"]

        # WeCom has no id for a sent message, so the channel makes one of its text.
        return [
            Shown(message_id(sent.text), sent.text, code(sent.text), sent.notified, sent.buttons)
            for sent in self.wecom.sent
        ]

    def mention(self, text):
        self.wecom.say(USER, text)

    def mention_others(self, text):
        # A mention of a namesake is never passed on.
        self.wecom.post(USER, self.wecom.text(f"@所有人 {text}"))

    def garble(self):
        self.wecom.push({"cmd": "aibot_msg_callback", "headers": {"req_id": "1"}, "body": {"msgtype": "text"}})

    def redeliver(self):
        """WeCom offers nothing twice."""

    def skew_clock(self, seconds):
        self.wecom.skew = seconds

    @contextlib.contextmanager
    def outage(self):
        self.wecom.down = True
        self.wecom.disconnect()
        yield
        self.wecom.down = False

    def limit_next_send(self):
        self.wecom.send_faults.append(45009)

    def lose_next_response(self):
        self.wecom.send_faults.append("lose")

    def uploaded(self):
        return self.wecom.uploaded

    def remove(self, address):
        self.wecom.chats.remove((address.peer, address.direct))

    def say_directly(self, text):
        self.wecom.say(USER, text, direct=True)

    def press(self, label):
        return self.wecom.press(self.wecom.sent[-1], label, USER)

    def mention_with_files(self, text, picture, quoted):
        name, data = quoted
        self.wecom.say(USER, text, picture=picture, quote=self.wecom.file(data, name))


DRIVER = WeComDriver
