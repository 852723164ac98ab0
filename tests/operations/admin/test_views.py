import subprocess
import sys

from retinue.operations.admin import track_record
from retinue.operations.admin.metrics import metrics
from retinue.operations.intake import answers
from retinue.operations.tools.catalog import AskPerson, RunAction

QUESTION = AskPerson, {"question": "Which?"}


def test_listing_tickets_loads_no_model_library():
    """It would triple the time of `retinue tickets`."""
    program = "import sys, retinue.cli.rendering; sys.exit('pydantic_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_metrics_count_what_tickets_wait_on_and_the_kinds_of_open_request(desk):
    for call in QUESTION, QUESTION, (RunAction, {"name": "deploy", "arguments": {"target": "staging"}}):
        desk.turn(desk.hear("/new Work"), call)
    desk.turn(desk.hear("/new Work"), says="No key.", state="blocked")

    shown = {line for line in desk.do(metrics).decode().splitlines() if not line.endswith(" 0.0")}

    assert {line for line in shown if line.startswith(("retinue_tickets_waiting", "retinue_requests"))} == {
        'retinue_tickets_waiting{on="answer"} 2.0',
        'retinue_tickets_waiting{on="approval"} 1.0',
        'retinue_tickets_waiting{on="blocked"} 1.0',
        'retinue_requests{kind="question"} 3.0',
        'retinue_requests{kind="approval"} 1.0',
    }


def test_the_report_reads_only_the_latest_requests_that_have_ended(desk, monkeypatch):
    monkeypatch.setattr(track_record, "MAX_REQUESTS", 2)
    for asks in False, True, False:
        id = desk.hear("/new Work")
        if asks:
            desk.turn(id, QUESTION)
            desk.do(answers.answer, desk.inbox[0].id, "telegram:1", "That one")
        desk.turn(id, says="Done.", state="answered")
    desk.hear("/new Work that is still open")

    [record] = desk.do(track_record.track_record, 1)

    assert (record.requests, record.interruptions) == (2, 0.5)
    assert len(desk.do(lambda tx: tx.events.of_requests(0, 2, ["opened"]))) == 2
