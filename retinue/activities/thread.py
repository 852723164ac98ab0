"""Evaluating a Thread's pending Triggers, oldest first and each in its own transaction."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from temporalio import activity

from retinue.activities.supervision import meter, metered
from retinue.adapters.channels.base import ChannelError
from retinue.adapters.executors.judge import judge
from retinue.adapters.models.voice import transcribe
from retinue.adapters.store import Outage, Transaction
from retinue.domain.assessment import Download, Need, Question, Transcribe
from retinue.domain.chat import Attachment, Trigger
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.plan import Pending
from retinue.domain.signals import THREAD_PREFIX
from retinue.domain.usage import OverBudget
from retinue.operations.intake import downloads, sends, voice
from retinue.operations.intake.evaluate import Judgement, evaluate, refuse
from retinue.operations.runtime import Result, Runtime
from retinue.operations.tickets import uploads
from retinue.operations.tickets.next_step import pending

ASSESSMENT_SECONDS = 120
TRANSCRIPTION_SECONDS = 60
DOWNLOAD_SECONDS = 60
MAX_CRASHES = 3

logger = logging.getLogger(__name__)


async def evaluate_thread(runtime: Runtime, workflow: str) -> Pending:
    """Evaluate the pending Triggers, up to the first that needs a model."""
    while True:
        if done := await _guarded(runtime, workflow, partial(_evaluate_next, workflow=workflow)):
            return done


async def assess(runtime: Runtime, workflow: str) -> None:
    """Put the next Trigger's question to a model, and decide with its answer."""
    if asked := await _guarded(runtime, workflow, _question):
        trigger, question, version = asked
        conclude: Callable[[Transaction], object]
        if isinstance(question, Transcribe):
            conclude = await _listen(runtime, trigger)
        elif isinstance(question, Download):
            conclude = partial(downloads.store, trigger=trigger, fetched=await _download(runtime, trigger, question))
        else:
            conclude = partial(evaluate, trigger=trigger, judgement=await _judge(runtime, question))

        def decide(tx: Transaction, first: Trigger | None) -> None:
            # Under a new policy the question may be another, so it is asked afresh.
            if tx.teams.version() == version and first == trigger:
                conclude(tx)

        await _guarded(runtime, workflow, decide)


async def _listen(runtime: Runtime, trigger: Trigger) -> Callable[[Transaction], None]:
    """Transcribe a message's voice notes, and return the operation that stores the outcome."""
    try:
        if not runtime.home.settings().models.voice:
            return partial(voice.unheard, trigger=trigger, reason="retinue.yml has no models.voice.")
        if activity.info().attempt > MAX_CRASHES:
            raise Blocked("The transcription kept crashing.")
        async with asyncio.timeout(TRANSCRIPTION_SECONDS):
            transcripts = []
            for note in trigger.recordings:
                data = await uploads.fetch(runtime, note, trigger.address)
                transcripts.append(await transcribe(runtime.home, meter(runtime, None, "eval"), note.name, data))
        return partial(voice.heard, trigger=trigger, transcripts=transcripts)
    except TimeoutError:
        reason = f"It took over {TRANSCRIPTION_SECONDS} s."
    except OverBudget as over:
        reason = f"The daily budget is used up: {over}."
    except (ChannelError, RetinueError) as error:
        reason = str(error)
    logger.warning("A voice note on %s was not transcribed. %s", trigger.address.channel, reason)
    return partial(voice.unheard, trigger=trigger, reason=reason)


async def _download(runtime: Runtime, trigger: Trigger, need: Download) -> dict[Attachment, bytes]:
    """As many of the files as come in time. The message goes on without the others."""
    fetched: dict[Attachment, bytes] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(DOWNLOAD_SECONDS):
            for file in need.files if activity.info().attempt <= MAX_CRASHES else ():
                try:
                    fetched[file] = await uploads.fetch(runtime, file, trigger.address)
                except (ChannelError, RetinueError) as error:
                    logger.warning("A file on %s was not fetched. %s", trigger.address.channel, error)
                if sum(map(len, fetched.values())) > uploads.MAX_FORM_MB * 2**20:
                    break
    return fetched


async def _judge(runtime: Runtime, question: Question) -> Judgement:
    if activity.info().attempt > MAX_CRASHES:
        return "the assessment kept crashing"
    try:
        async with asyncio.timeout(ASSESSMENT_SECONDS):
            model = metered(runtime, None, "eval", "lite")
            answer = await judge(model, "assess", question.answer, question.instructions, question.material)
    except TimeoutError:
        return f"the model did not answer in {ASSESSMENT_SECONDS} s"
    except OverBudget as over:
        return f"the daily budget is used up: {over}"
    except Blocked as error:
        return str(error)
    return answer or "the model's answer was unusable"


async def _guarded(
    runtime: Runtime, workflow: str, operation: Callable[[Transaction, Trigger | None], Result]
) -> Result | None:
    """Run an Eval operation on the next Trigger, and refuse that if it raises. It must not hold up the rest."""
    trigger: Trigger | None = None

    def on_the_next(tx: Transaction) -> Result:
        nonlocal trigger
        return operation(tx, trigger := _next(tx, workflow))

    def refuse_it(tx: Transaction, reason: str) -> None:
        # Another worker may have refused it meanwhile, and the next one has done nothing wrong.
        if (first := _next(tx, workflow)) and trigger and first.id == trigger.id:
            refuse(tx, first, reason)

    try:
        return await runtime.write(on_the_next)
    except Outage:
        raise
    except Exception as error:
        if not isinstance(error, RetinueError):
            logger.exception("A message on %s could not be evaluated", workflow)
        reason = str(error) if isinstance(error, RetinueError) else "Retinue failed on this message; see its log."
        await runtime.write(refuse_it, reason)
        return None


def _next(tx: Transaction, workflow: str) -> Trigger | None:
    return None if tx.paused else sends.next_whole(tx, workflow.removeprefix(THREAD_PREFIX))


def _evaluate_next(tx: Transaction, trigger: Trigger | None, workflow: str) -> Pending | None:
    if _question(tx, trigger):
        return pending(tx, workflow).but(assessment=True)
    if _next(tx, workflow):
        return None
    return pending(tx, workflow).but(next_part=sends.seconds_to_wait(tx, workflow.removeprefix(THREAD_PREFIX)))


def _question(tx: Transaction, trigger: Trigger | None) -> tuple[Trigger, Need, int] | None:
    """Evaluate a Trigger, unless it needs a model."""
    if trigger and (question := evaluate(tx, trigger)):
        return trigger, question, tx.teams.version()
    return None
