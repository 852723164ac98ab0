"""Starting Retinue's command line by a fork from a process that has imported it, which saves seconds at each kill."""

import gc
import multiprocessing
import os
import sys
import threading
from datetime import timedelta
from multiprocessing import forkserver
from unittest.mock import patch

from tests.chaos.safeguards import SAFEGUARDS

RECONCILE_EVERY = timedelta(seconds=5)
EDIT_SECONDS = 2

_forks = multiprocessing.get_context("forkserver")


def warm_up():
    """Returns at once, while the imports go on."""
    _forks.set_forkserver_preload(["tests.chaos.preloaded"])
    forkserver.ensure_running()


def launch(installation, arguments, without, release):
    given = installation.environment, installation.log, arguments, without, release
    process = _forks.Process(target=_main, args=given)
    process.start()
    return process


def _main(environment, log, arguments, without, release):
    # Without this, the first garbage collection would copy every page that is shared with the parent.
    gc.freeze()
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    if release:
        os.execv(release[0], [*release, *arguments])
    # A frozen process is sent SIGHUP when its group is orphaned, as when the shell that started the run exits.
    os.setsid()
    threading.Thread(target=_end_with_the_run, daemon=True).start()

    import tests.guard.sitecustomize  # noqa: F401
    from retinue.cli import main

    patch("retinue.workflows.reconcile.EVERY", RECONCILE_EVERY).start()
    _edit_statuses_sooner()
    if without:
        SAFEGUARDS[without][1]()
    sys.argv = ["retinue", *arguments]
    main()


def _edit_statuses_sooner():
    from retinue.operations.messages.status_edits import StatusEditor

    begin = StatusEditor.__init__

    def sooner(editor, *arguments):
        begin(editor, *arguments)
        editor._gap = EDIT_SECONDS

    StatusEditor.__init__ = sooner


def _end_with_the_run():
    multiprocessing.parent_process().join()
    os._exit(1)
