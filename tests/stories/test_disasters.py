"""The disk under the store and Temporal fills up."""

import errno
import subprocess
from pathlib import Path

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import RETINUE, Installation, eventually, shell, steps
from tests.standins.telegram import TelegramStandIn

CHATS = 8
# The working folder stays the one that the mount hides.
MOUNT = 'mount -t tmpfs -o size=$SIZE small "$RETINUE_HOME" && cp -R . "$RETINUE_HOME" && exec "$@"'


class OnASmallDisk(Installation):
    """Its home is a filesystem that only it has mounted, which needs no root."""

    def spawn(self, *arguments, **streams):
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh", *RETINUE, *arguments]
        return subprocess.Popen(command, cwd=self.home, env=self.environment, stdin=subprocess.DEVNULL, **streams)

    def fill(self):
        filler = Path(f"/proc/{self.process.pid}/root{self.home}/filler")
        with filler.open("wb", buffering=0) as file, pytest.raises(OSError, check=lambda e: e.errno == errno.ENOSPC):
            file.writelines(iter(lambda: bytes(4096), None))
        return filler


@pytest.fixture
def cramped(tmp_path, model, request):
    with TelegramStandIn() as telegram:
        retinue = OnASmallDisk(tmp_path / "home", SIZE=getattr(request, "param", "64m"), **model.environment)
        retinue.connect(telegram)
        (retinue.home / ".env").write_text(f"TELEGRAM_BOT_TOKEN={telegram.token}\nRETINUE_API_TOKEN=a-token\n")
        yield retinue.start(), telegram
        retinue.kill()


def test_a_full_disk_loses_nothing_acknowledged_and_work_goes_on_once_there_is_room(cramped, model, gate):
    retinue, telegram = cramped
    retinue.configure(policy={"owners": ["telegram:1001"]})

    def script(prompt):
        match task := prompt.said("user")[0].splitlines()[0]:
            case "Waiting":
                return steps(Call("ask_person", {"question": "Go on?"}), "Answer to Waiting.")(prompt)
            case "Running":
                gate.hold(None)
        return f"Answer to {task}."

    model.script = script
    stored = {task: retinue.ask(task) for task in ("Waiting", "Running")}
    question = retinue.request(stored["Waiting"], "question")
    gate.wait()

    filler = retinue.fill()
    gate.opened.set()
    # A file's last block, or a log that is being reused, may have room for a little more.
    while (reply := retinue.api.post("/tickets", json={"text": (task := f"Task {len(stored)}")})).is_success:
        stored[task] = reply.json()["id"]
    for chat in range(CHATS):
        telegram.say(f"/new Chat {chat}\n{'Together these fit in no gap. ' * 100}")
    connections = len(telegram.calls("deleteWebhook"))
    eventually(lambda: len(telegram.calls("deleteWebhook")) > connections, "the listener to fail and come back")
    assert (reply.status_code, bool(telegram.api.pending)) == (503, True)

    filler.unlink()

    retinue.answer(question, "Yes")
    for task, id in stored.items():
        ticket = retinue.ended(id)
        assert (ticket["result"], ticket["attempt"]) == (f"Answer to {task}.", 0)
    for chat in range(CHATS):
        telegram.wait_for(f"Answer to Chat {chat}.", timeout=120)
    assert len(retinue.call("GET", "/tickets")) == len(stored) + CHATS


@pytest.mark.parametrize("cramped", ["700m"], indirect=True)
def test_a_prepare_that_fills_the_disk_is_stopped_before_retinue_is_and_uses_no_attempt(cramped, model, repository):
    retinue, _ = cramped
    home = Path(f"/proc/{retinue.process.pid}/root{retinue.home}")
    (home / "filler").write_bytes(bytes(350_000_000))
    model.script = steps(shell("touch new"), "Added.")
    prepare = "for n in $(seq 40); do head -c 5000000 /dev/zero > ~/$n; sleep 0.1; done"
    id = retinue.ask(repo=str(repository), prepare=prepare, verify="test -e ~/40")

    request = retinue.request(id, "blocked")
    assert "disk that holds Retinue's home is full" in request["text"]
    assert not list(home.glob("snapshots/*/"))
    (home / "filler").unlink()
    retinue.answer(request, "retry")

    ticket = retinue.ended(id)
    assert (ticket["attempt"], ticket["files"]) == (0, ["new"])
