"""An S3 server on loopback (moto), behind a front that can fail, stall or throttle."""

import http.client
import re
import subprocess
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.tools import oracle

_CODES = {403: "AccessDenied", 500: "InternalError", 503: "SlowDown"}


@contextmanager
def moto():
    command = [oracle("moto") / "moto_server", "-H", "127.0.0.1", "-p", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            port = int(next(filter(None, ports))[1])
            reader = threading.Thread(target=server.stderr.read, daemon=True)
            reader.start()
            yield port
        finally:
            server.kill()


class Bucket:
    """A new bucket. `fault(method, path)` gives a status, "stall" or None for each request."""

    def __init__(self, port):
        self._port, self._name = port, f"records-{uuid.uuid4().hex[:12]}"
        self.url, self.fault = f"s3://{self._name}/runs", lambda method, path: None
        self.closing = threading.Event()
        self._front = ThreadingHTTPServer(("127.0.0.1", 0), _Front)
        self._front.bucket, self._front.handle_error = self, lambda *_: None
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._front.server_port}",
            "AWS_ACCESS_KEY_ID": "dummy-key-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
            "NO_PROXY": "127.0.0.1",
        }
        self.ask("PUT", f"/{self._name}")

    def __enter__(self):
        threading.Thread(target=self._front.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._front.shutdown()
        self._front.server_close()

    def ask(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        connection.request(method, path, body, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.getheaders(), answer.read()

    def keys(self):
        return re.findall(r"<Key>runs/(.*?)</Key>", self.ask("GET", f"/{self._name}")[2].decode())


class _Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def serve(self):
        bucket = self.server.bucket
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        fault = bucket.fault(self.command, self.path)
        if fault == "stall":
            bucket.closing.wait()
            return
        if fault:
            code = _CODES[fault]
            content = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
            status, headers = fault, [("Content-Length", len(content))]
        else:
            sent = {key: value for key, value in self.headers.items() if key.lower() != "expect"}
            status, headers, content = bucket.ask(self.command, self.path, body, sent)
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_PUT = do_HEAD = serve
