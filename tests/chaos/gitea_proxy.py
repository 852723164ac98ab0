"""A proxy before the real Gitea. It takes faults as the stand-ins do, and notes what Gitea accepted from the bot."""

import json
import re
import threading
from collections import defaultdict, deque

from tests.gitea_proxy import ReverseProxy, refusal
from tests.standins.uploads import form

OPERATIONS = {
    r"POST .*/git-receive-pack": "push",
    r"\w+ .*\.git/.*": "git",
    r"POST .*/issues/\d+/comments": "create_comment",
    r"PATCH .*/issues/comments/\d+": "edit_comment",
    r"GET .*/issues/\d+/comments": "list_comments",
    r"GET .*/issues/comments": "list_all_comments",
    r"POST .*/assets": "upload",
    r"POST .*/pulls": "create_pull",
    r"PATCH .*/pulls/\d+": "edit_pull",
    r".*": "other",
}


class GiteaProxy(ReverseProxy):
    def __init__(self, target, pushed):
        super().__init__(target)
        self.comments, self.pulls, self.uploads, self.seen = {}, [], [], set()
        """A comment is its issue's number and every body that it has had."""
        self._pushed, self._watcher = pushed, lambda operation: None
        self._faults, self._lock = defaultdict(deque), threading.Lock()

    def watch(self, watcher):
        self._watcher = watcher

    def fail_next(self, operation, status, retry_after=None):
        self._faults[operation].append(status)

    def drop_next_response(self, operation):
        self._faults[operation].append(None)

    def answer(self, method, target, headers, body):
        path = target.partition("?")[0]
        operation = next(name for pattern, name in OPERATIONS.items() if re.fullmatch(pattern, f"{method} {path}"))
        with self._lock:
            if operation != "git":
                self._watcher(operation)
            fault = self._faults[operation].popleft() if self._faults[operation] else False
        if fault:
            return refusal(fault)
        if operation == "push":
            self._pushed(body)
        answer = self.forward(method, target, headers, body)
        if answer.is_success:
            self._note(operation, path, answer, headers, body)
        return None if fault is None else answer

    def _note(self, operation, path, answer, headers, body):
        self.seen.add(operation)
        match operation:
            case "create_comment":
                self.comments[answer.json()["id"]] = int(path.split("/")[-2]), [answer.json()["body"]]
            case "edit_comment":
                self.comments[int(path.split("/")[-1])][1].append(json.loads(body)["body"])
            case "create_pull":
                self.pulls.append(answer.json())
            case "upload":
                self.uploads.append(form(headers["Content-Type"], body)["attachment"])
