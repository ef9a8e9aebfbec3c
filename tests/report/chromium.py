"""Debian's Chromium, headless, driven through its DevTools pipe."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from support.tools import debian_package, program

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Page:
    def __init__(self, process):
        self.process, self.events, self.session, self.calls = process, [], {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def _next(self):
        message = json.loads(b"".join(iter(self._byte, b"\0")))
        self.events.append(message)
        return message

    def _byte(self):
        byte = self.process.stdout.read(1)
        assert byte, "Chromium exited"
        return byte

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self._next()).get("id") != self.calls:
            pass
        return message["result"]

    def open(self, path, scheme="light", width=1100, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        media = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=media)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._next()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def browser(profile):
    root = os.geteuid() == 0
    if not shutil.which("chromium"):
        debian_package("chromium")
    # Chromium talks on descriptors 3 and 4, and as root starts only without its own sandbox.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    command += [program("chromium"), *FLAGS, f"--user-data-dir={profile}"]
    command += ["--no-sandbox"] * root
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()
