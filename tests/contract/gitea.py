import contextlib
import tempfile

from tests.contract.driver import Driver, Shown
from tests.gitea import Gitea
from tests.gitea_proxy import Proxy
from tests.standins.uploads import Uploaded


class GiteaDriver(Driver):
    """The real server, behind a proxy that serves it under a sub-path and plays the faults."""

    capabilities = frozenset({"uploads", "groups", "edits", "recovery", "webhooks"})
    fixtures = ("gitea_server",)
    mentions = "@requester @acme/owners &#64;requester \\@requester a@b.co@requester"

    def __init__(self, server):
        self.server = server

    @contextlib.contextmanager
    def running(self):
        with tempfile.TemporaryDirectory() as folder, Proxy(self.server.url) as self.proxy:
            self.gitea = Gitea(self.server, folder)
            self.gitea.add_repository(files=False)
            self.number = self.gitea.open_issue("An old issue")
            self.proxy.backdate(self.gitea.issue(self.number).id)
            self.said = []
            yield

    def options(self):
        return self.gitea.options() | {"baseUrl": self.proxy.url, "pollSeconds": "0.05"}

    def secrets(self):
        return self.gitea.secrets()

    def shown(self):
        comments = self.gitea.comments(self.number)
        return [Shown(f"comment:{each.id}", each.text, each.code, self.gitea.mentioned()) for each in comments]

    def mention(self, text):
        self.said.append(self.gitea.comment(self.number, text, mention=True))

    def mention_others(self, text):
        self.gitea.comment(self.number, f"@acme/owners {text}")
        self.gitea.comment(self.number, f"@{self.gitea.login}.2 {text}")

    def garble(self):
        self.proxy.garbage.append({"body": "no id, author or date"})

    def redeliver(self):
        for comment in self.said:
            self.gitea.api("PATCH", f"/issues/comments/{comment.id}", body=comment.body + " ")

    def skew_clock(self, seconds):
        self.proxy.skew = seconds

    @contextlib.contextmanager
    def outage(self):
        self.proxy.down = True
        yield
        self.proxy.down = False

    def limit_next_send(self):
        self.proxy.faults.append(429)

    def lose_next_response(self):
        self.proxy.faults.append(None)

    def uploaded(self):
        return [
            Uploaded(f"comment:{comment['id']}", str(self.number), file["name"], self.gitea.download(file))
            for comment in self.gitea.api("GET", f"/issues/{self.number}/comments")
            for file in comment["assets"]
        ]

    def limit_next_upload(self):
        self.proxy.faults += [False, 429]

    def lose_next_upload_response(self):
        self.proxy.faults += [False, None]

    def remove(self, address):
        self.gitea.api("DELETE", f"/issues/{address.topic}")

    def webhook_options(self):
        return {"webhookSecretEnv": "GITEA_WEBHOOK_SECRET", "pollSeconds": "3600"}

    def webhook(self, text):
        self.gitea.send_webhooks(f"{self.proxy.origin}/webhooks")
        self.mention(text)
        return self.gitea.wait_until(lambda: self.proxy.deliveries, "a webhook")[-1]


DRIVER = GiteaDriver
