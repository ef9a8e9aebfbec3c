"""A project that appends to a lake outside its checkout, run on one fresh checkout after another."""

import copy
import functools
import io
import itertools
import json
import os
import shlex
import shutil
import threading
from contextlib import redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pyarrow.parquet
import pytest
from support.repos import Result, target

from ubunye_ci import cli, platforms

LOAD = "shop/load/orders"
# Variables make the task fail, wait for its rivals, or die with its runner once a file has landed.
FAULTS = """
import glob, os, time
from ubunye.core import runs

def die(paths):
    os.kill(int(open(f"/proc/{os.getpgid(0)}/stat").read().rpartition(")")[2].split()[1]), 9)
    os.killpg(0, 9)

if os.environ.get("DIE"):
    runs.all_landed = die
"""
BODY = """
if meeting := os.environ.get("MEET"):
    open(f"{meeting}.{os.getpid()}", "w").close()
    for _ in range(12_000):
        if len(glob.glob(f"{meeting}.*")) >= int(os.environ["RIVALS"]):
            break
        time.sleep(0.01)
if (day := os.environ.get("FAIL_ON")) and day in str(self.config["CONFIG"]["transform"]):
    raise RuntimeError("a bad night")
print("transform ran")
"""
DATED = {"transform": {"params": {"day": "{{ dt | default('') }}"}}}


def count(folder):
    return sum(pyarrow.parquet.read_metadata(f).num_rows for f in folder.glob("**/part-*.parquet"))


def here(repo, *arguments, env=()):
    """As `repo.ci`, but in this process, which saves a second."""
    printed = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, mock.patch.dict(os.environ, env):
        patch.chdir(repo.root)
        patch.setattr(platforms, "enter", functools.cache(platforms.enter.__wrapped__))
        with redirect_stdout(printed), redirect_stderr(printed):
            code = cli.invoke(arguments)
    return Result(code, printed.getvalue(), "", repo.root / "ubunye-out")


class Week:
    def __init__(self, repo, store=None, env=None):
        self.repo, self.home = repo, repo.root.parent
        self.lake, self.store = (
            self.home / "lake",
            str(self.home / "store") if store is None else store,
        )
        self.env = {"UBUNYE_RUN_RECORDS": self.store, **(env or {})}
        self._numbers = itertools.count()
        self.task()

    def task(self, reads="data/orders.csv", body="", **outputs):
        outputs = outputs or {"result": target(str(self.lake), "append")}
        body = f"{BODY}\n{body}\nreturn dict.fromkeys({[*outputs]}, frame)"
        self.repo.task(LOAD, reads, header=FAULTS, body=body, CONFIG={**DATED, "outputs": outputs})

    def checkout(self):
        fresh = copy.copy(self.repo)
        fresh.root = shutil.copytree(self.repo.root, self.home / f"runner-{next(self._numbers)}")
        return fresh

    def run(self, *arguments, on=None, **env):
        runner, env = on or self.checkout(), {**self.env, **env}
        if "--in-process" in arguments:
            return here(runner, "run", *arguments, env=env)
        return runner.ci("run", *arguments, env=env)

    def race(self, rivals, *arguments):
        env = {**self.env, "MEET": str(self.home / "met"), "RIVALS": str(rivals)}
        runners = [self.checkout() for _ in range(rivals)]
        started = [runner.start("run", *arguments, env=env) for runner in runners]
        return [runner.finish(process) for runner, process in zip(runners, started, strict=True)]

    def settle(self, failed, flag):
        """Type the command that a failed run printed."""
        report = getattr(failed, "report", failed)
        lines = [line for f in report["findings"] for line in (f["snippet"] or "").splitlines()]
        (words,) = [words for words in map(shlex.split, lines) if flag in words]
        return here(self.repo, *words[1:], env=self.env)

    def count(self):
        return count(self.lake)


class Service:
    """A REST destination on loopback, from which rows cannot be taken back."""

    def __init__(self):
        self.rows, self.status, self.on_rows = [], 200, lambda: None
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if service.status == 200:
                    service.rows += sent["records"]
                    service.on_rows()
                self.send_response_only(service.status)
                self.end_headers()

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.output = {"format": "rest_api", "url": f"http://127.0.0.1:{self._server.server_port}"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
