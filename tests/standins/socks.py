"""A SOCKS 5 proxy that wants a password, and takes every host's name to mean loopback."""

import socket
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


class Socks(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"socks5h://me:hunter%402@127.0.0.1:{self.server_address[1]}"
        self.asked = []
        self.carried = bytearray()
        self.refuses = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        self._field(after=1)
        self.wfile.write(b"\5\2")
        if (self._field(after=1), self._field()) != (b"me", b"hunter@2") or self.server.refuses:
            self.wfile.write(b"\1\1")
            return
        self.wfile.write(b"\1\0")
        host = self._field().decode() if self.rfile.read(4)[3] == 3 else socket.inet_ntoa(self.rfile.read(4))
        port = int.from_bytes(self.rfile.read(2))
        self.server.asked.append((host, port))
        with socket.create_connection(("127.0.0.1", port)) as onward:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            threading.Thread(target=_pipe, args=[self.request, onward, self.server.carried], daemon=True).start()
            _pipe(onward, self.request, self.server.carried)

    def _field(self, after=0):
        return self.rfile.read(self.rfile.read(after + 1)[after])


def _pipe(source, sink, carried):
    with suppress(OSError):
        while data := source.recv(65536):
            carried += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
