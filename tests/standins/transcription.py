"""OpenAI's transcription API on loopback. A "recording" is the header of an Ogg file, and then its words as text."""

import json
import threading
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FORMATS = ("flac", "m4a", "mp3", "mp4", "mpeg", "mpga", "oga", "ogg", "wav", "webm")


def recording(words):
    return b"OggS" + words.encode()


class Transcription(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls = []
        """Each call's model, Authorization header and recording."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        body = BytesParser(policy=HTTP).parsebytes(head + self.rfile.read(int(self.headers["Content-Length"])))
        form = {part.get_param("name", header="content-disposition"): part for part in body.iter_parts()}
        data = form["file"].get_payload(decode=True)
        self.server.calls.append((form["model"].get_payload(), self.headers["Authorization"], data))
        known = form["file"].get_filename().endswith(FORMATS) and data.startswith((b"OggS", b"RIFF"))
        if known and self.path == "/v1/audio/transcriptions":
            usage = {"type": "tokens", "input_tokens": 14, "output_tokens": 6, "total_tokens": 20}
            status, answer = 200, {"text": data[4:].decode() if data.startswith(b"OggS") else "", "usage": usage}
        else:
            status, answer = 400, {"error": {"message": "Invalid file format.", "type": "invalid_request_error"}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass
