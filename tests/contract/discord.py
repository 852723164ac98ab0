import contextlib

from tests.contract.driver import Driver, Shown
from tests.contract.harness import PATIENCE
from tests.standins.discord import BOT, GROUP, USER, DiscordStandIn


class DiscordDriver(Driver):
    capabilities = frozenset({"uploads", "groups", "edits", "recovery", "direct chats", "buttons", "attachments"})
    upload_limit = 10 * 2**20
    mentions = "<@1002> <@!1002> <@&42> @everyone @here"

    def __init__(self):
        self.discord = DiscordStandIn()
        self.discord.press_seconds = PATIENCE

    def running(self):
        return self.discord

    def options(self):
        return {"baseUrl": self.discord.url}

    def secrets(self):
        return self.discord.secrets()

    def issued(self):
        return list(self.discord.interactions)

    def shown(self):
        return [Shown(sent.id, sent.text, sent.code, sent.notified, sent.buttons) for sent in self.discord.sent]

    def mention(self, text):
        self.discord.say(USER, text)

    def mention_others(self, text):
        self.discord.say(USER, f"@everyone {text}", mention=False, mention_everyone=True)
        self.discord.say(USER, f"<@1002> {text}", mention=False, mentions=[{"id": "1002", "username": BOT["username"]}])

    def garble(self):
        self.discord.push("MESSAGE_CREATE", {"content": "no id, chat or author"})

    def redeliver(self):
        self.discord.redeliver()

    def skew_clock(self, seconds):
        self.discord.skew = seconds

    def give_up_redelivery(self):
        self.discord.sessions.clear()

    @contextlib.contextmanager
    def outage(self):
        self.discord.down = True
        self.discord.disconnect()
        yield
        self.discord.down = False

    def limit_next_send(self):
        self.discord.faults["POST", "/messages"] = 429

    def lose_next_response(self):
        self.discord.faults["POST", "/messages"] = "lost"

    def uploaded(self):
        return self.discord.uploaded

    def remove(self, address):
        del self.discord.chats[GROUP]

    def say_directly(self, text):
        self.discord.say(USER, text, direct=True)

    def press(self, label):
        return self.discord.press(self.discord.sent[-1], label, USER)

    def mention_with_files(self, text, picture, quoted):
        earlier = self.discord.say("1002", "", mention=False, files=[(*quoted, "application/json; charset=utf-8")])
        self.discord.say(USER, text, files=[("image.png", picture, "image/png")], reply_to=earlier["id"])


DRIVER = DiscordDriver
