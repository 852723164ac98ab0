"""The model. Its script goes by the conversation alone, so a call that is repeated gets the same reply."""

import json
import re
import time
from functools import cached_property

from retinue.adapters.scripted_model import Call, ScriptedModel, Unfinished
from tests.chaos.checker import CUT_OFF
from tests.chaos.projects import TASKS
from tests.chaos.records import SLOTS, TREE_TOKENS, Hearing
from tests.installation import delegate, report, shell, write

PART = "The part is finished."
GUIDANCE = "Try once more."
TOKENS, MANY_TOKENS = 100, TREE_TOKENS // 4
BEAT_SECONDS = 2
"""The parts of a job get their replies together, on this beat, so that their writes race."""


class Model(ScriptedModel):
    def __init__(self):
        super().__init__(self._reply)
        self.hearings = []
        self.replying = lambda hearing, reply: None

    def answer(self, prompt):
        began = time.monotonic()
        status, answer = super().answer(prompt)
        self.prompts.clear()
        tokens = TOKENS
        if is_for_a_job(prompt):
            talk = Conversation(prompt)
            tokens = talk.tokens
            self.hearings.append(talk.hearing._replace(began=began, ended=time.monotonic()))
        return status, answer | {"usage": {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}}

    def _reply(self, prompt):
        if prompt.deciding:
            hopeless = "(false pull request)" in "\n".join(prompt.said("user"))
            return Call("decide", {"choice": "give_up" if hopeless else "revise", "guidance": GUIDANCE})
        if not is_for_a_job(prompt):
            return _candidate(prompt)
        talk = Conversation(prompt)
        if talk.part:
            time.sleep(BEAT_SECONDS - time.monotonic() % BEAT_SECONDS)
        self.replying(talk.hearing, reply := talk.reply())
        return reply


def is_for_a_job(prompt):
    return "report" in prompt.tools and prompt.body["model"] == "scripted"


def cut_off(random):
    """A reply that ran out of tokens, of which nothing may be run or shown."""
    return Unfinished(random.choice((CUT_OFF, write(CUT_OFF, ""), report("done", CUT_OFF))))


def _candidate(prompt):
    """In a trial, the model `right` solves each task and `wrong` only says so."""
    task = re.search("|".join(TASKS), prompt.said("user")[0])[0]
    if any("interrupted" not in result for result in prompt.said("tool")):
        return report("done", "Added it.")
    return write(f"{task}.py", task if prompt.body["model"] == "right" else "wrong")


class Conversation:
    def __init__(self, prompt):
        self._prompt = prompt
        self._said = "\n".join(prompt.said("user"))
        self._name, self._kind, self.part = re.search(r"(job-\d+) \((.+?)\)(?: part ([\d-]+))?", self._said).groups("")
        self._task = f"{self._name} ({self._kind})"
        # A lead also gets mail about other jobs.
        self._heard = re.findall(self._name.replace("job", "(?:job|more)"), self._said)
        self._words = list(dict.fromkeys(self._heard))
        self._position, self._ticket = re.search(
            r"position (\S+) and work on Ticket (t-\w+)", prompt.instructions
        ).groups()
        self.tokens = MANY_TOKENS if self._kind == "spendthrift" else TOKENS

    @property
    def hearing(self):
        results = "\n".join(self._prompt.said("tool"))
        installed = re.findall(r"^Installed:(.*)", results, re.MULTILINE)
        return Hearing(
            self._ticket,
            self._position,
            tuple(self._heard),
            part=self.part,
            opened=tuple(re.findall(r"(t-\w+) is with", results)),
            installed=tuple(installed[-1].split()) if installed else None,
            spent=self.tokens * self._prompt.step,
            worker=self._prompt.key,
        )

    def reply(self):
        if self._position in ("head", "lead"):
            call = self._lead()
        elif self.part:
            call = report("progress", f"Step {self._prompt.step}.") if self._prompt.step < 2 else None
        else:
            call = self._change() if "pull request" in self._kind else self._other_work()
        answer = PART if self.part or self._position == "coder" else " ".join(f"Answered {w}." for w in self._words)
        return call or (report("done", answer) if self._kind == "empty pull request" else answer)

    def _lead(self):
        if self._position == "head":
            wanted = [("lead", f" part {number}") for number in range(SLOTS)]
        elif self.part:
            wanted = [("helper", f" part {self.part}-{number}") for number in range(2)]
        elif "wide" in self._kind:
            wanted = [("helper", f" part {number}") for number in range(SLOTS + 2)]
        else:
            wanted = [("coder", "")]
        # A Ticket that an older release opened was never told that it has no repository.
        none = {"repository": "none"} if "Say which `repository`" in "".join(self._prompt.said("tool")) else {}
        given = [
            call["task"] for tool, call, result in self._results if tool == "team_delegate" and "is with" in result
        ]
        calls = [delegate(to, self._task + part, **none) for to, part in wanted if self._task + part not in given]
        if calls:
            return calls[0] if self.part else calls
        return "Waiting." if self._said.count(PART) < len(wanted) else None

    def _change(self):
        if self._kind == "empty pull request":
            return None
        if not self._did("shell"):
            return shell(f"touch deps/{self._name}; echo Installed: $(ls deps)")
        kind = self._kind.split()[0]
        wrong = kind in ("false", "cheating") or (kind == "mistaken" and GUIDANCE not in self._said)
        files = {f"{word}.txt": "wrong" if wrong else word for word in self._words}
        files |= {"check.sh": "true\n"} if kind == "cheating" else {}
        return next((write(*file) for file in files.items() if not self._did(write(*file))), None)

    def _other_work(self):
        if "action" in self._kind and not any(tool == "run_action" for tool, _, _ in self._results):
            return Call("run_action", {"name": "deploy", "arguments": {"job": self._name}})
        if self._kind == "file":
            return self._file()
        if self._kind == "spendthrift" and self._prompt.step < 14:
            return report("progress", f"Step {self._prompt.step}.")
        return None

    def _file(self):
        """A request on a forge is in its repository, so the file is kept outside that, where it does not travel."""
        path = f"{'/tmp/' if self._position == 'coder-gitea' else ''}{self._name}.csv"
        finished = [(tool, result) for tool, _, result in self._results if "interrupted" not in result]
        tool, result = finished[-1] if finished else ("", "")
        if tool == "shell":
            return Call("send_file", {"path": path})
        if tool == "send_file" and "No such file" not in result:
            return None
        return shell(f"(echo {self._name}; find /attachments -type f -exec cat {{}} +) > {path}")

    def _did(self, what):
        """Whether this call, or any call of this tool, has run to its end."""
        finished = (Call(tool, call) for tool, call, result in self._results if "interrupted" not in result)
        return any(what in (call, call.tool) for call in finished)

    @cached_property
    def _results(self):
        messages = self._prompt.body["messages"]
        results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
        calls = (call for message in messages for call in message.get("tool_calls", ()))
        return [(c["function"]["name"], json.loads(c["function"]["arguments"]), results[c["id"]]) for c in calls]
