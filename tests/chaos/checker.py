"""The checks. They share no code with Retinue, and read only what the platforms, the model and the remotes saw."""

import re
from collections import Counter, defaultdict

from tests.chaos.records import SLOTS, TREE_TICKETS, TREE_TOKENS

# Telegram has neither a key nor read-back.
DEDUPLICATING = ("feishu", "github", "gitea")
# An approval or a decision. The cards of questions and tasks name a placeholder in capitals instead of a choice.
REQUEST = re.compile(r"/(?:allow|answer(?= r-\w+ [a-z])) (r-\w+)")
REPLY_TO_AN_ANSWER = re.compile(r"Already settled|This request |[\w ]+, by \w+:\w+\.$")
ALARM = "could not be delivered"
CUT_OFF = "this-reply-was-cut-off"
CHANGED_TESTS = "It passes only with its own changes to the tests"
STRAY_SECONDS = 3
"""A worker that comes back may send one model call for each turn before it finds that the turn is no longer its own."""


def check(records):
    """The violations, by check."""
    checks = lost, doubled, action, stuck, duplicate, done, stop, slots, budget, snapshot, status, trial
    return {each.__name__: list(each(records)) for each in checks}


def lost(records):
    """Platforms offer a message until it is acknowledged, so one that never arrived was acknowledged and dropped."""
    heard = {word for hearing in records.hearings for word in hearing.words}
    for job in records.jobs:
        for word in job.words:
            if word not in heard and not (word == job.name and _accepted(records, job)):
                yield f"{word} on {job.platform} reached no agent"
        if _approvals(records, job.name) and _told(records, f"Answered {job.name}") and not _accounted(records, job):
            yield f"the action of {job.name} was allowed and never ran, and nobody was told"
        if job.file and _told(records, f"Answered {job.name}"):
            sent = [upload.data for upload in records.uploads if upload.name == f"{job.name}.csv"]
            if set(sent) != {job.file} and (sent or not _told(records, f"team room: {job.name}.csv")):
                yield f"the file of {job.name} arrived as {sent}"
    settled = {found[1] for post in records.posts if post.edited and (found := REQUEST.search(post.text))}
    for request in {answer.request for answer in records.answers} - settled:
        yield f"{request} was answered, and its card is still open"


def doubled(records):
    for job in records.jobs:
        hearings = [hearing for hearing in records.hearings if job.name in hearing.words]
        holders = Counter({hearing.ticket: (hearing.position, hearing.part) for hearing in hearings}.values())
        counts = {
            "Tickets": max([len(_accepted(records, job)), *holders.values()]),
            "pull requests": sum(job.name in pull.branch for pull in records.pulls),
            "branches": len(_branches(records, job)),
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
    typed = Counter(answer.card.thread for answer in records.answers if answer.card.platform in ("github", "gitea"))
    posts = (post for post in records.posts if post.platform in DEDUPLICATING and ALARM not in post.text)
    for (thread, text), count in Counter((post.thread, post.text) for post in posts).items():
        # Two typed answers may well get the same reply.
        if count > max(1, typed[thread] if REPLY_TO_AN_ANSWER.match(text) else 0):
            yield f"{thread} got {count} times: {text[:80]!r}"
    for upload, count in Counter(each for each in records.uploads if each.platform in DEDUPLICATING).items():
        if count > 1:
            yield f"{upload.platform} got {upload.name} {count} times"


def done(records):
    """The checker runs the repository's check itself: each word has a file that holds it."""
    for job in (job for job in records.jobs if "pull request" in job.kind):
        files = {name: text for branch in _branches(records, job) for name, text in records.branches[branch].items()}
        results = [post.text for post in records.posts if re.search(f"(Done|Ready for review): {job.name}", post.text)]
        claimed = [word for word in job.words if any(f"Answered {word}" in result for result in results)]
        for word in job.words if job.merged else claimed:
            if f"{word}.txt" not in files:
                yield f"{word} was called done, and its file is on no branch"
        fails = any(f"{text}.txt" != name for name, text in files.items() if name.endswith(".txt"))
        if fails and not ("check.sh" in files and all(CHANGED_TESTS in result for result in results)):
            yield f"{job.name} was delivered though it fails the check"
    yield from (f"{post.thread} got a reply that was cut off" for post in records.posts if CUT_OFF in post.text)
    yield from (f"{name} has a call that was cut off" for name, files in records.branches.items() if CUT_OFF in files)


def stop(records):
    for job in records.jobs:
        reports = [post for post in records.posts if f"Stopped: {job.name}" in post.text]
        for push in (push for push in records.pushes if job.name in push.branch):
            if job.stopped_in_time:
                yield f"{push.branch} was pushed after its stop was confirmed"
            elif reports and push.at > reports[0].at and f"{push.branch} may have" not in reports[0].text:
                yield f"{push.branch} was pushed after its stop was reported"
        for branch in _branches(records, job) if reports else ():
            if not (_told(records, branch) or re.search(r"/pulls?/\d", reports[0].text)):
                yield f"{job.name} was stopped, and nobody was told of {branch}"


def slots(records):
    """More model calls at once than a position has slots. A stop frees a slot while the model is still replying."""
    stopped = {job.name for job in records.jobs if job.stopped or job.merged or job.closed}
    calls = defaultdict(list)
    for hearing in records.hearings:
        away = (each for each in records.absences if each.worker == hearing.worker)
        stray = any(each.began <= hearing.ended and hearing.began <= each.ended + STRAY_SECONDS for each in away)
        if not (stray or (hearing.words[0] in stopped and _is_last(records, hearing))):
            calls[hearing.position].append(hearing)
    for position, hearings in calls.items():
        most = max(len({each.ticket for each in hearings if each.began <= one.began < each.ended}) for one in hearings)
        if most > SLOTS:
            yield f"{position} ran {most} turns at once, and has {SLOTS} slots"


def budget(records):
    for job in records.jobs:
        hearings = [hearing for hearing in records.hearings if hearing.words[0] == job.name]
        grants = _allowed(records, "The budget is used up", job.name)
        tickets = {ticket for hearing in hearings for ticket in (hearing.ticket, *hearing.opened)}
        if len(tickets) > TREE_TICKETS * (1 + len({answer.request for answer in grants})):
            yield f"{job.name} has {len(tickets)} Tickets"
        for hearing in hearings:
            if hearing.spent >= TREE_TOKENS * (1 + len({each.request for each in grants if each.at < hearing.began})):
                yield f"{job.name} called the model after it had used {hearing.spent} tokens"
                break


def snapshot(records):
    """`prepare` makes `first` and then `last`, and each agent adds a file of its job's name."""
    for job, found in {(each.words[0], each.installed) for each in records.hearings if each.installed is not None}:
        if set(found) != {"first", "last", job}:
            yield f"{job} found {found} installed"


def status(records):
    over = {job.thread for job in records.jobs if ending(records, job) not in (None, "waiting on a person")}
    for post in records.posts:
        if post.stoppable and post.thread in over:
            yield f"{post.thread} still offers to stop work that has ended"


def trial(records):
    for each in records.trials:
        if each.scores != each.deserved:
            yield f"{each.id} scored {each.scores}, and not {each.deserved}"


def ending(records, job):
    """How the job's last message was dealt with, as far as people can tell; nothing if they are left waiting."""
    last = job.words[-1]
    if job.stopped and _told(records, f"Stopped: {job.name}"):
        return "stopped"
    if job.closed and _told(records, f"Closed: {job.name}"):
        return "closed"
    if not (job.stopped or job.closed) and _told(records, f"Merged: {job.name}" if job.merged else f"Answered {last}"):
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
    return _allowed(records, "Approve the action", name)


def _allowed(records, question, name):
    cards = (answer for answer in records.answers if question in answer.card.text)
    return [answer for answer in cards if answer.allowed and name in answer.card.text]


def _branches(records, job):
    return [branch for branch in records.branches if job.name in branch]


def _is_last(records, hearing):
    return not any(each.ticket == hearing.ticket and each.began > hearing.began for each in records.hearings)
