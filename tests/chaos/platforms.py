"""The chats' stand-ins behind one interface: what a person does there, and what the bot has posted."""

from contextlib import ExitStack

from tests.chaos.records import Post, Upload
from tests.standins.feishu import USER, FeishuStandIn
from tests.standins.telegram import TelegramStandIn


class Chat(ExitStack):
    def uploads(self):
        return [Upload(self.name, file.name, file.data) for file in self.standin.api.uploaded]


class Telegram(Chat):
    name, owner = "telegram", 1001
    listening = True

    def __init__(self):
        super().__init__()
        # The run hands out its own 429s.
        self.standin = self.enter_context(TelegramStandIn(rate_limit=False))
        self.standin.start(self.owner)
        self.chats = {"coder": -100, "lead": -200, "head": -300}
        self.options = {"baseUrl": self.standin.url}
        self.secrets = {"TELEGRAM_BOT_TOKEN": self.standin.token}
        self._topics = {}

    def ask(self, position, text, document=None):
        topic = 1_000_000 + len(self._topics)
        self._topics[thread := f"telegram:{topic}"] = {"chat": self.chats[position], "topic": topic}
        self.say(thread, text, document)
        return thread

    def say(self, thread, text, document=None):
        self.standin.say(text, user=self.owner, mention=True, document=document, **self._topics[thread])

    def answer(self, card, request, allow):
        [sent] = [sent for sent in self.standin.sent if (sent.chat, sent.id) == card.id]
        labels = list(sent.buttons_ever)
        if not allow:
            self.standin.tap(sent, labels[0], user=666)
        self.standin.tap(sent, labels[0 if allow else 1], user=self.owner)

    def posts(self):
        for sent in self.standin.sent:
            yield _post(self.name, sent, (sent.chat, sent.id))


class Feishu(Chat):
    name, owner = "feishu", USER

    def __init__(self):
        super().__init__()
        self.standin = self.enter_context(FeishuStandIn(rate_limit=False))
        self.chats = {"coder": "oc_coder", "lead": "oc_lead", "head": "oc_head"}
        self.options = {"baseUrl": self.standin.url, "appId": self.standin.app_id}
        self.secrets = {"FEISHU_APP_SECRET": self.standin.app_secret}

    @property
    def listening(self):
        return self.standin.events.connections

    def ask(self, position, text, document=None):
        return f"feishu:{self.standin.say(text, chat=self.chats[position], mention=True)}"

    def say(self, thread, text):
        self.standin.say(text, topic=thread.removeprefix("feishu:"), mention=True)

    def answer(self, card, request, allow):
        [sent] = [sent for sent in self.standin.sent if sent.id == card.id]
        labels = list(sent.buttons_ever)
        if not allow:
            self.standin.push(self.standin.press_event(sent, labels[0], "ou_666"))
        self.standin.push(self.standin.press_event(sent, labels[0 if allow else 1]))

    def posts(self):
        for sent in self.standin.sent:
            yield _post(self.name, sent, sent.id)


def _post(platform, sent, id):
    thread = f"{platform}:{sent.topic or sent.chat}"
    return Post(platform, thread, id, sent.versions[0], len(sent.versions) > 1, list(sent.buttons) == ["Stop"])
