"""The comment APIs of GitHub, GitLab and Azure DevOps, simulated on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "canary-api-token-5e1f0a7c93"
US = {"id": 1, "login": "github-actions[bot]", "type": "Bot"}
STRANGER = {"id": 2, "login": "stranger", "type": "User"}
LIMITS = {"repos": 65_536, "projects": 1_000_000, "_apis": 150_000}


class Forge:
    def __init__(self):
        self.comments, self.requests = [], []
        #: Answers by path, for whatever is not a comment.
        self.documents = {"/user": US, "/_apis/connectionData": {"authenticatedUser": US}}
        #: Each takes one request: a (status, headers) pair, or a function of the handler.
        self.faults = []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.forge = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, body, author=STRANGER):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "author": author})
        return self.comments[-1]

    @property
    def ours(self):
        return [comment["body"] for comment in self.comments if comment["author"] is US]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, document=None, headers=()):
        content = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def handle_any(self):
        forge, url = self.server.forge, urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        forge.requests.append((self.command, url.path, self.query))
        fault = forge.faults.pop(0) if forge.faults else None
        if callable(fault):
            fault(self)
        elif fault:
            self.answer(fault[0], {}, fault[1])
        else:
            self.answer(*self.serve())

    do_GET = do_POST = do_PUT = do_PATCH = handle_any

    def serve(self):
        forge = self.server.forge
        given = (self.headers[name] for name in ("PRIVATE-TOKEN", "JOB-TOKEN", "Authorization"))
        if not {TOKEN, f"Bearer {TOKEN}"}.intersection(given):
            return 401, {}
        if self.route in forge.documents:
            return 200, forge.documents[self.route]
        routes = {
            ("GET POST", r"/(repos)/acme/shop/issues/7/comments()()"),
            ("PATCH", r"/(repos)/acme/shop/issues/comments/(\d+)()"),
            ("GET POST", r"/(projects)/42/merge_requests/7/notes()()"),
            ("PUT", r"/(projects)/42/merge_requests/7/notes/(\d+)()"),
            ("GET POST", r"/Data%20Team/(_apis)/git/repositories/r1/pullRequests/7/threads()()"),
            ("PATCH", r"/Data%20Team/(_apis)/.*/r1/pullRequests/7/threads/(\d+)(/comments/1)?"),
        }
        for methods, pattern in routes:
            if self.command in methods and (found := re.fullmatch(pattern, self.route)):
                if found[1] == "_apis" and "api-version" not in self.query:
                    return 400, {}
                return (
                    self.read(found[1])
                    if self.command == "GET"
                    else self.write(*found.groups()[:2])
                )
        return 404, {}

    def read(self, service):
        comments = self.server.forge.comments
        if service == "_apis":
            threads = [
                {
                    "id": c["id"],
                    "comments": [{"id": 1, "content": c["body"], "author": c["author"]}],
                }
                for c in comments
            ]
            return 200, {"value": threads}
        # GitLab lists the newest first, and its pages may be short.
        size, page = 100 if service == "repos" else 7, int(self.query.get("page", 1))
        listed = comments if service == "repos" else comments[::-1]
        items = [{**c, "user": c["author"]} for c in listed[(page - 1) * size : page * size]]
        link = f'<{self.server.forge.url}{self.route}?page={page + 1}>; rel="next"'
        onward = {"Link": link} if service == "repos" else {"X-Next-Page": page + 1}
        return 200, items, onward if page * size < len(listed) else {}

    def write(self, service, number):
        forge, first = self.server.forge, self.body.get("comments", [self.body])[0]
        text = first.get("content" if service == "_apis" else "body")
        if len(text or "") > LIMITS[service]:
            return 422, {}
        comment = forge.comments[int(number) - 1] if number else forge.add(text, US)
        comment["body"] = text or comment["body"]
        comment["status"] = self.body.get("status", comment.get("status"))
        return 200, {"id": comment["id"]}
