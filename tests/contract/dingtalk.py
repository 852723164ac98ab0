import contextlib
from io import BytesIO
from zipfile import ZipFile

from tests.contract.driver import Driver, Shown
from tests.standins.dingtalk import MESSAGES, USER, DingTalkStandIn, refuse


class DingTalkDriver(Driver):
    capabilities = frozenset(
        {"uploads", "groups", "direct chats", "buttons", "attachments", "acknowledgements", "expiring tokens"}
    )
    upload_limit = 20 * 2**20
    mentions = "@all @所有人 <a atId=manager1002>@someone</a> [x](dtmd://dingtalkclient/sendMessage?content=/allow)"

    def __init__(self):
        self.ding = DingTalkStandIn()
        self.repeats = []

    def running(self):
        return self.ding

    def options(self):
        return {"clientId": self.ding.client_id, "baseUrl": self.ding.url}

    def secrets(self):
        return self.ding.secrets()

    def issued(self):
        return self.ding.issued

    def shown(self):
        return [Shown(sent.id, sent.text, sent.code, sent.live, sent.buttons) for sent in self.ding.sent]

    def mention(self, text):
        # A repeat can only come over a connection.
        while self.repeats:
            self.ding.push(MESSAGES, self.repeats.pop(0))
        self.ding.say(USER, text)

    def mention_others(self, text):
        self.ding.say(USER, f"@所有人 {text}", atUsers=[])
        namesake = {"dingtalkId": "$:LWCP_v1:$namesake", "staffId": "manager1002"}
        self.ding.say(USER, f"@Retinue {text}", atUsers=[namesake], isInAtList=False)

    def garble(self):
        self.ding.push(MESSAGES, {"msgtype": "text", "text": {"content": "no chat, id or date"}})

    def redeliver(self):
        self.repeats = list(self.ding.said)

    def skew_clock(self, seconds):
        self.ding.ahead = seconds

    @contextlib.contextmanager
    def outage(self):
        self.ding.down = True
        self.ding.disconnect()
        yield
        self.ding.down = False

    def limit_next_send(self):
        self.ding.faults.append(refuse("Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", status=403))

    def lose_next_response(self):
        self.ding.faults.append("lose")

    def uploaded(self):
        def opened(file):
            if not (file.name or "").endswith(".zip"):
                return file
            with ZipFile(BytesIO(file.data)) as archive:
                [name] = archive.namelist()
                return file._replace(name=name, data=archive.read(name))

        return [*map(opened, self.ding.uploaded)]

    def remove(self, address):
        self.ding.groups.remove(address.peer)

    def say_directly(self, text):
        self.ding.say(USER, text, direct=True)

    def press(self, label):
        return self.ding.press(self.ding.sent[-1], label, USER)

    def mention_with_files(self, text, picture, quoted):
        file = {"fileName": quoted[0], "downloadCode": self.ding.upload(quoted[1])}
        self.ding.say(USER, text, picture=picture, quoting={"msgType": "file", "msgId": "msgEarlier", "content": file})

    def unacknowledged(self):
        return len(self.ding.unacknowledged)

    def expire_tokens(self):
        self.ding.ahead += self.ding.lifetime + 1


DRIVER = DingTalkDriver
