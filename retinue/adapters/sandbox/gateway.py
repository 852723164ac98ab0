"""The process that stands outside one sandbox: it starts bubblewrap, serves the proxy and enforces the limits.

It starts in milliseconds, on the standard library alone, and a large download never holds up the worker.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from retinue.adapters.sandbox.limits import Monitor
from retinue.adapters.sandbox.proxy import Proxy


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_bytes())
    ours, theirs = socket.socketpair()
    with theirs:
        command = [*settings["command"], str(theirs.fileno())]
        sandbox = subprocess.Popen(command, env=settings["environment"], pass_fds=[theirs.fileno()])
    # The runner hands over a port on the sandbox's loopback, and the sandbox's /proc, before it runs any command.
    if descriptors := socket.recv_fds(ours, 1, 2)[1]:
        port, processes = descriptors
        proxy = Proxy(settings["domains"], settings["proxies"])
        threading.Thread(target=proxy.serve, args=[socket.socket(fileno=port)], daemon=True).start()
        threading.Thread(target=Monitor(processes, ours, **settings["limits"]).watch, daemon=True).start()
    os._exit(sandbox.wait())
