"""A real HTTP server on loopback that answers as it is told to."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Collector:
    """`answers` are used in turn, and the last repeats: (status, headers, body), or a word."""

    def __init__(self, *answers):
        self.answers, self.requests = list(answers) or [(200, {}, b"{}")], []
        self.closing = threading.Event()

    def __enter__(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                collector.requests.append((self.path, self.headers, body))
                answers = collector.answers
                with suppress(OSError):
                    collector.answer(self, answers.pop(0) if answers[1:] else answers[0])

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def answer(self, handler, answer):
        handler.close_connection = isinstance(answer, str)
        if answer == "stall":
            self.closing.wait()
        elif answer == "trickle":
            handler.connection.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not self.closing.wait(0.05):
                handler.connection.sendall(b"x")
        elif answer == "flood":
            handler.connection.sendall(b"HTTP/1.1 500 No\r\n\r\n")
            while not self.closing.is_set():
                handler.connection.sendall(b"x" * 65536)
        elif answer != "hang up":
            status, headers, body = answer
            handler.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(body)

    def bodies(self, path):
        return [json.loads(body) for asked, _, body in self.requests if asked == path]

    @property
    def variables(self):
        return {"OPENLINEAGE_URL": self.url, "OTEL_EXPORTER_OTLP_ENDPOINT": self.url}
