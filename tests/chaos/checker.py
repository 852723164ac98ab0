"""The five checks. They share no code with Retinue, and read only what the stand-ins and the git remote hold."""

import re
from collections import Counter

# Telegram has neither a key nor read-back.
DEDUPLICATING = ("feishu", "github")
# An approval or a decision. The cards of questions and tasks name a placeholder in capitals instead of a choice.
REQUEST = re.compile(r"/(?:allow|answer(?= r-\w+ [a-z])) (r-\w+)")
REPLY_TO_AN_ANSWER = re.compile(r"Already settled|This request |[\w ]+, by \w+:\w+\.$")
ALARM = "could not be delivered"


def check(records):
    """The violations, by check."""
    return {each.__name__: list(each(records)) for each in (lost, doubled, action, stuck, duplicate)}


def lost(records):
    """Platforms offer a message until it is acknowledged, so one that never arrived was acknowledged and dropped."""
    heard = {word for hearing in records.hearings for word in hearing.words}
    for job in records.jobs:
        for word in job.words:
            if word not in heard and not (word == job.name and _accepted(records, job)):
                yield f"{word} on {job.platform} reached no agent"
        if _approvals(records, job.name) and _told(records, f"Answered {job.name}") and not _accounted(records, job):
            yield f"the action of {job.name} was allowed and never ran, and nobody was told"
        if "pull request" in job.kind:
            pushed = {file for files in records.branches.values() for file in files}
            for word in job.words:
                if f"{word}.txt" not in pushed and (job.merged or _told(records, f"Answered {word}")):
                    yield f"the file for {word} is on no branch"
    settled = {found[1] for post in records.posts if post.edited and (found := REQUEST.search(post.text))}
    for request in {answer.request for answer in records.answers} - settled:
        yield f"{request} was answered, and its card is still open"


def doubled(records):
    for job in records.jobs:
        hearings = [hearing for hearing in records.hearings if job.name in hearing.words]
        holders = Counter(position for position, _ in {(hearing.position, hearing.ticket) for hearing in hearings})
        counts = {
            "Tickets": max([len(_accepted(records, job)), *holders.values()]),
            "pull requests": sum(job.name in pull.title for pull in records.pulls),
            "branches": sum(f"{job.name}.txt" in files for files in records.branches.values()),
            "copies of a follow-up": max(
                (hearing.words.count(word) for hearing in hearings for word in job.words[1:]), default=0
            ),
        }
        yield from (f"{job.name} has {count} {what}" for what, count in counts.items() if count > 1)


def action(records):
    for name in {run.job for run in records.runs}:
        times = sorted(run.at for run in records.runs if run.job == name)
        for count, at in enumerate(times, 1):
            if count > (approvals := len({answer.request for answer in _approvals(records, name) if answer.at < at})):
                yield f"the action of {name} ran {count} time(s) on {approvals} approval(s)"


def stuck(records):
    for job in records.jobs:
        started = _accepted(records, job) or any(job.name in hearing.words for hearing in records.hearings)
        if started and not ending(records, job):
            yield f"{job.name} ({job.kind}, on {job.platform}) has not ended, and no card asks anyone"


def duplicate(records):
    typed = Counter(answer.card.thread for answer in records.answers if answer.card.platform == "github")
    posts = (post for post in records.posts if post.platform in DEDUPLICATING and ALARM not in post.text)
    for (thread, text), count in Counter((post.thread, post.text) for post in posts).items():
        # Two typed answers may well get the same reply.
        if count > max(1, typed[thread] if REPLY_TO_AN_ANSWER.match(text) else 0):
            yield f"{thread} got {count} times: {text[:80]!r}"


def ending(records, job):
    """How the job's last message was dealt with, as far as people can tell; nothing if they are left waiting."""
    last = job.words[-1]
    if _told(records, f"Merged: {job.name}" if job.merged else f"Answered {last}"):
        return "delivered"
    if _told(records, f"Failed: {job.name}"):
        return "failed with a reason"
    answered = {answer.request for answer in records.answers}
    cards = (REQUEST.search(post.text) for post in records.posts if job.name in post.text and not post.edited)
    if any(card and card[1] not in answered for card in cards):
        return "waiting on a person"
    # After two sends with unknown outcomes, a platform that cannot deduplicate gets no third.
    tickets = {hearing.ticket for hearing in records.hearings if last in hearing.words}
    alarms = (post.text for post in records.posts if ALARM in post.text)
    if job.platform not in DEDUPLICATING and any(ticket in alarm for alarm in alarms for ticket in tickets):
        return "undelivered, and the owners told"
    return None


def _told(records, words):
    return any(words in post.text for post in records.posts)


def _accepted(records, job):
    posts = (post for post in records.posts if post.thread == job.thread)
    return {found[1] for post in posts if (found := re.match(r"On it: (t-\w+)", post.text))}


def _accounted(records, job):
    doubts = (post for post in records.posts if re.search("Did the action|did not run|may have run", post.text))
    ran = any(run.job == job.name for run in records.runs)
    return ran or any(post.thread == job.thread or job.name in post.text for post in doubts)


def _approvals(records, name):
    cards = (answer for answer in records.answers if "Approve the action" in answer.card.text)
    return [answer for answer in cards if answer.allowed and name in answer.card.text]
