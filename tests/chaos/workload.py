"""The simulated people: they ask for work of every kind, follow it up, answer every card, and review and merge."""

import itertools
import time

from tests.chaos.checker import REQUEST, ending
from tests.chaos.records import Answer, Job

KINDS = (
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


class Workload:
    def __init__(self, world, random, speaking):
        """`speaking` is called after each thing that a person does."""
        self._world, self._random, self._speaking = world, random, speaking
        self._kinds = itertools.cycle(KINDS)
        self._cards = set()
        self.playing = []

    def begin(self):
        kind = next(self._kinds)
        position = "lead" if "delegat" in kind else "coder"
        platform = self._random.choice([each for each in self._world.platforms.values() if position in each.chats])
        job = Job(f"job-{len(self._world.jobs):04}", kind, platform.name)
        # With /new, a request that is taken in twice opens a second Ticket and cannot pass for a follow-up.
        job.thread = platform.ask(
            position, f"/new {job.name} ({kind}) repo:{'app' if 'pull request' in kind else 'none'}"
        )
        job.words.append(job.name)
        self._world.jobs.append(job)
        self.playing.append(self._play(job, impatient=self._random.random() < 0.5))
        self._speaking()

    def look(self, records):
        self._records = records
        for post in records.posts:
            if (post.platform, post.id) not in self._cards and (request := REQUEST.search(post.text)):
                self._cards.add((post.platform, post.id))
                self._answer(post, request[1])
        self.playing = [play for play in self.playing if next(play, "over") != "over"]

    def _answer(self, card, request):
        """Every copy of a card is answered, so the answers race. Before a denial, a stranger presses Allow."""
        allow = True
        if "Approve the action" in card.text:
            allow = "(denied action)" not in card.text
        elif "Did the action" in card.text:
            allow = any(run.job in card.text for run in self._records.runs)
        self._world.answers.append(Answer(request, card, allow, time.monotonic()))
        self._world.platforms[card.platform].answer(card, request, allow)
        self._speaking()

    def _play(self, job, impatient):
        """Yields whenever its person has to wait."""
        if job.kind == "follow-up":
            while not (ending(self._records, job) or (impatient and self._replied(job))):
                yield
            self._follow_up(job, self._world.platforms[job.platform], job.thread)
        if "pull request" in job.kind:
            yield from self._review(job)
        while ending(self._records, job) in (None, "waiting on a person"):
            yield

    def _review(self, job):
        while not (pull := self._pull(job)):
            yield
        if job.kind == "reviewed pull request":
            self._follow_up(job, self._world.github, f"github:{pull.number}")
            while f"Answered {job.words[-1]}" not in self._pull(job).body:
                yield
        self._world.github.standin.merge(pull.number)
        job.merged = True
        self._speaking()

    def _follow_up(self, job, platform, thread):
        job.words.append(job.name.replace("job", "more"))
        platform.say(thread, f"And also {job.words[-1]}")
        self._speaking()

    def _replied(self, job):
        return any(post.thread == job.thread for post in self._records.posts)

    def _pull(self, job):
        return next((pull for pull in self._records.pulls if job.name in pull.title), None)
