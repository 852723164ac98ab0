import asyncio
import contextlib

from tests.contract.driver import Driver, Shown
from tests.contract.harness import served
from tests.standins.whatsapp import ACCOUNT_ID, USER, WhatsAppStandIn


class InProcess(WhatsAppStandIn):
    async def post(self, headers, body):
        for channel, inlet, loop in served[-1:]:
            with contextlib.suppress(OSError):  # The API would answer 500.
                await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(channel.webhook(headers, body, inlet), loop))
                return True
        return False


class WhatsAppDriver(Driver):
    """It speaks in a direct chat, since a group takes no buttons. Groups have tests of their own."""

    capabilities = frozenset(
        {"uploads", "recovery", "direct chats", "buttons", "attachments", "acknowledgements", "webhooks"}
    )
    upload_limit = 100 * 2**20
    mentions = "@15550101002 @all"

    def __init__(self):
        self.wa = InProcess("https://retinue.invalid/webhooks/chat")

    def running(self):
        return self.wa

    def options(self):
        return {key: value for key, value in self.wa.options().items() if key != "provider"} | {"pingSeconds": 0.1}

    def secrets(self):
        return self.wa.secrets()

    def shown(self):
        return [Shown(sent.id, sent.text, sent.code, sent.notified, sent.buttons) for sent in self.wa.sent]

    def mention(self, text):
        self.wa.say(USER, text, direct=True)

    say_directly = mention

    def mention_others(self, text):
        self.wa.push(messages=[self.wa.message(USER, f"{who} {text}", direct=False) for who in self.mentions.split()])

    def garble(self):
        self.wa.push(messages=[{"text": "no sender, id or time"}])

    def redeliver(self):
        self.wa.pending.extend(self.wa.taken)

    def skew_clock(self, seconds):
        self.wa.skew = seconds

    @contextlib.contextmanager
    def outage(self):
        self.wa.down = True
        yield
        self.wa.down = False

    def limit_next_send(self):
        self.wa.faults.append(130429)

    def lose_next_response(self):
        self.wa.faults.append("lose")

    def uploaded(self):
        return self.wa.uploaded

    def remove(self, address):
        self.wa.gone.add(address.peer)

    def press(self, label):
        card = self.wa.sent[-1]
        self.wa.press(card, label, USER)
        return self.wa.wait_until(lambda: self.wa.sent[-1] is not card and self.wa.sent[-1].text, "the notice")

    def mention_with_files(self, text, picture, quoted):
        name, data = quoted
        earlier = self.wa.say(USER, None, direct=True, document=self.wa.upload(data, "application/json", filename=name))
        image = self.wa.upload(picture, "image/png", caption=text)
        self.wa.say(USER, None, direct=True, image=image, context={"from": USER, "id": earlier})

    def unacknowledged(self):
        return len(self.wa.pending)

    def webhook_options(self):
        return {}

    def webhook(self, text):
        return self.wa.signed([{"id": ACCOUNT_ID, "changes": [self.wa.change(messages=[self.wa.message(USER, text)])]}])


DRIVER = WhatsAppDriver
