"""The simulated people: they ask for work of every kind, follow it up, answer every card, review, merge and stop."""

import itertools
import time
from random import Random

from tests.chaos.checker import REQUEST, ending
from tests.chaos.records import Answer, Job

RELEASED_KINDS = (
    "pull request",
    "allowed action",
    "delegation",
    "follow-up",
    "denied action",
    "answer",
    "reviewed pull request",
    "delegated pull request",
    "allowed action",
)
"""What the oldest release that can be upgraded could do."""
KINDS = (
    "mistaken pull request",
    "greedy delegation",
    "file",
    "stopped pull request",
    *RELEASED_KINDS,
    "false pull request",
    "wide delegation",
    "racing follow-up",
    "cheating pull request",
    "spendthrift",
    "stopped delegated pull request",
    "empty pull request",
)
THINK_SECONDS = 5
"""How long an owner takes over a budget card. The rest of its tree goes on meanwhile."""


class Workload:
    def __init__(self, world, random, speaking, stop_ticket):
        """`speaking` is called after each thing that a person does."""
        self._world, self._random, self._speaking, self._stop_ticket = world, random, speaking, stop_ticket
        # Drawn from by other threads, and so kept apart from what decides the requests.
        self._timing = Random(random.random())
        self._cards, self._decisions = set(), {}
        self._forges = itertools.cycle(world.forges)
        self.playing = []
        world.model.replying = self._model_replies
        world.github.before_push = self._before_push

    def begin(self, kind, *, released=False):
        position = "head" if "greedy" in kind else "lead" if "delegat" in kind else "coder"
        able = [name for name, each in self._world.platforms.items() if position in each.chats]
        unable = "gitea" if released or kind == "stopped pull request" else "github" if kind == "file" else None
        platform = self._world.platforms[self._random.choice([name for name in able if name != unable])]
        job = Job(f"job-{len(self._world.jobs):04}", kind, platform.name)
        job.words.append(job.name)
        document = ("table.csv", self._random.randbytes(500).hex().encode()) if platform.name == "telegram" else None
        if kind == "file":
            job.file = f"{job.name}\n".encode() + (document[1] if document else b"")
        if "pull request" not in kind:
            repository = "" if released else "repo:none"
        elif platform in self._world.forges:
            repository = ""
        elif released or kind == "stopped pull request":
            repository = f"repo:{self._world.github.repository}"
        else:
            repository = f"repo:{next(self._forges).repository}"
        self._world.jobs.append(job)
        # With /new, a request that is taken in twice opens a second Ticket and cannot pass for a follow-up.
        job.thread = platform.ask(position, f"/new {job.name} ({kind}) {repository}", document if job.file else None)
        self.playing.append(self._play(job, impatient=self._random.random() < 0.5))
        self._speaking()

    def look(self, records):
        self._records = records
        for post in records.posts:
            if (post.platform, post.id) not in self._cards and (request := REQUEST.search(post.text)):
                if "The budget is used up" in post.text and time.monotonic() < post.at + THINK_SECONDS:
                    continue
                self._cards.add((post.platform, post.id))
                self._answer(post, request[1])
        self.playing = [play for play in self.playing if next(play, "over") != "over"]

    def _answer(self, card, request):
        """Every copy of a card is answered, so the answers race. Before a denial, a stranger presses Allow."""
        if request not in self._decisions:
            self._decisions[request] = self._decide(card)
        allow = self._decisions[request]
        self._world.answers.append(Answer(request, card, allow, time.monotonic()))
        self._world.platforms[card.platform].answer(card, request, allow)
        self._speaking()

    def _decide(self, card):
        if "Approve the action" in card.text:
            return "(denied action)" not in card.text
        if "Did the action" in card.text:
            return any(run.job in card.text for run in self._records.runs)
        if "The budget is used up" in card.text:
            job = next(job for job in self._world.jobs if job.name in card.text)
            job.stopped = job.kind != "spendthrift" or any(job.name in each.card.text for each in self._world.answers)
            return not job.stopped
        return True

    def _play(self, job, impatient):
        """Yields whenever its person has to wait."""
        if job.kind == "follow-up":
            while not (ending(self._records, job) or (impatient and self._replied(job))):
                yield
            self._follow_up(job, job.thread)
        elif job.kind.startswith("stopped"):
            yield from self._stop(job)
        elif "pull request" in job.kind and job.kind.split()[0] not in ("false", "empty"):
            yield from self._review(job)
        while ending(self._records, job) in (None, "waiting on a person"):
            yield

    def _review(self, job):
        while not (pull := self._pull(job)):
            yield
        forge = self._world.platforms[pull.forge]
        if job.kind == "reviewed pull request":
            self._follow_up(job, f"{forge.name}:{pull.number}")
            while ending(self._records, job) != "delivered":
                yield
        if job.kind == "cheating pull request":
            while not ending(self._records, job):
                yield
            forge.close_pull(pull.number)
            job.closed = True
        else:
            while not forge.merge(pull.number):
                yield from range(5)
            job.merged = True
        self._speaking()

    def _stop(self, job):
        """In chat: for a lead at some point of its work, and otherwise if the stop before the push did not get in."""
        while not (ticket := self._ticket(job)):
            yield
        due = time.monotonic() + self._timing.uniform(0, 10) if "delegated" in job.kind else float("inf")
        while not (job.stopped or self._pull(job) or time.monotonic() > due or ending(self._records, job)):
            yield
        if not job.stopped_in_time:
            job.stopped = True
            self._world.platforms[job.platform].say(job.thread, f"/stop {ticket}")
            self._speaking()

    def _before_push(self, ticket):
        for job in self._world.jobs:
            if job.kind == "stopped pull request" and self._ticket(job) == ticket:
                job.stopped_in_time = self._stop_ticket(ticket)
                job.stopped = True

    def _model_replies(self, hearing, reply):
        """A racing follow-up is stored at about the moment when the agent finishes."""
        job = self._world.jobs[int(hearing.words[0].removeprefix("job-"))]
        if job.kind == "racing follow-up" and job.thread and len(job.words) == 1:
            self._follow_up(job, job.thread)
            time.sleep(self._timing.uniform(0, 0.4))

    def _follow_up(self, job, thread):
        job.words.append(job.name.replace("job", "more"))
        self._world.platforms[thread.partition(":")[0]].say(thread, f"And also {job.words[-1]}")
        self._speaking()

    def _replied(self, job):
        return any(post.thread == job.thread for post in self._records.posts)

    def _ticket(self, job):
        return next((each.ticket for each in list(self._world.model.hearings) if each.words[0] == job.name), None)

    def _pull(self, job):
        return next((pull for pull in self._records.pulls if job.name in pull.branch), None)
