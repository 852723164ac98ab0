"""A proxy like Temporal Cloud's before a real server: TLS, a client certificate or API key, and no operator service."""

import select
import socket
import ssl
import threading
from contextlib import suppress

import trustme
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError, StreamClosedError

NAME = "temporal.test"
PERMISSION_DENIED, UNAUTHENTICATED = 7, 16


class TemporalFront:
    def __init__(self, server, folder, *, key=None, mutual=False, operator=True):
        self._upstream, self._key, self._operator = ("127.0.0.1", server.port), key, operator
        self.calls = []
        authority = trustme.CA()
        client = authority.issue_cert("client.test")
        authority.cert_pem.write_to_path(folder / "ca.pem")
        client.cert_chain_pems[0].write_to_path(folder / "client.pem")
        client.private_key_pem.write_to_path(folder / "client.key")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.set_alpn_protocols(["h2"])
        authority.issue_cert(NAME, "localhost").configure_cert(self._tls)
        if mutual:
            authority.configure_trust(self._tls)
            self._tls.verify_mode = ssl.CERT_REQUIRED
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay(self, plain):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError, ProtocolError),
            plain,
            self._tls.wrap_socket(plain, server_side=True) as secured,
            socket.create_connection(self._upstream) as upstream,
        ):
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            near, far = H2Connection(H2Configuration(client_side=False)), H2Connection()
            near.initiate_connection()
            far.initiate_connection()
            refused = set()
            while True:
                secured.sendall(near.data_to_send())
                upstream.sendall(far.data_to_send())
                ready = secured if secured.pending() else select.select([secured, upstream], [], [])[0][0]
                source, target = (near, far) if ready is secured else (far, near)
                if not (data := ready.recv(65536)):
                    return
                for event in source.receive_data(data):
                    if isinstance(event, events.DataReceived):
                        source.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                    if isinstance(event, events.RequestReceived) and (refusal := self._refusal(dict(event.headers))):
                        refused.add(event.stream_id)
                        near.send_headers(event.stream_id, refusal, end_stream=True)
                    if getattr(event, "stream_id", None) not in refused:
                        with suppress(StreamClosedError):
                            _pass_on(event, target)

    def _refusal(self, headers):
        self.calls.append(path := headers[b":path"].decode())
        if self._key and headers.get(b"authorization") != f"Bearer {self._key}".encode():
            status = UNAUTHENTICATED
        elif "OperatorService" in path and not self._operator:
            status = PERMISSION_DENIED
        else:
            return None
        grpc = [("grpc-status", str(status)), ("grpc-message", "Refused.")]
        return [(":status", "200"), ("content-type", "application/grpc"), *grpc]


def _pass_on(event, target):
    match event:
        case events.RequestReceived() | events.ResponseReceived() | events.TrailersReceived():
            target.send_headers(event.stream_id, event.headers, end_stream=bool(event.stream_ended))
        case events.DataReceived():
            target.send_data(event.stream_id, event.data, end_stream=bool(event.stream_ended))
        case events.StreamReset():
            target.reset_stream(event.stream_id, event.error_code)
