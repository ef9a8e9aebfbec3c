"""Speaking to GitHub's runner: workflow commands, outputs and the job summary."""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ubunye_ci.core.errors import Failure
from ubunye_ci.platforms.hosted import Hosted
from ubunye_ci.platforms.text import one_line, plain

if TYPE_CHECKING:
    from ubunye_ci.core.findings import Finding
    from ubunye_ci.platforms.api import Api
    from ubunye_ci.platforms.comments import Thread
    from ubunye_ci.report.model import Report

_SUMMARY_LIMIT = 1024 * 1024
_REMEDY = (
    "The token needs the permission 'pull-requests: write', which a fork's pull request never has "
    "(see the fork recipe in docs/github.md). The job summary and the artifact hold the report."
)


def command(name: str, message: str, **properties: object) -> str:
    def escaped(text: object) -> str:
        return plain(str(text)).replace("%", "%25").replace("\n", "%0A")

    pairs = ",".join(
        f"{key}={escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    # act, and the runners built on it, take the message to begin after the last `::`.
    message = re.sub(":(?=:)|^(?=:)", "\\g<0>\u200b", plain(message))
    return f"::{name}{pairs and ' '}{pairs}::{escaped(message)}"


class GitHub(Hosted):
    max_legs = 256
    max_output = 400_000  # a job's outputs share 1 MB, counted as UTF-16

    def inert(self, text: str) -> str:
        if "::" not in text and "##[" not in text:
            return text
        token = os.urandom(16).hex()
        return f"::stop-commands::{token}\n{text}\n::{token}::"

    def group(self, title: str, text: str) -> None:
        body = self.inert(plain(text).rstrip())
        self.write(
            "\n".join(filter(None, [command("group", one_line(title)), body, "::endgroup::"]))
        )

    def annotate(self, finding: Finding, root: Path) -> None:
        level = "notice" if finding.severity == "note" else finding.severity
        message = "\n".join(filter(None, [finding.message, finding.snippet]))
        title = ": ".join(filter(None, [finding.task, finding.rule]))
        self.write(command(level, message, file=finding.file, line=finding.line, title=title))

    def begin(self, command: str) -> None:
        self.out = self.claim_folder(self.env.path("RUNNER_TEMP") or Path(tempfile.mkdtemp()))
        self.set_output("out", str(self.out))
        self.set_output("artifact-name", self.artifact_name(command))

    def set_output(self, name: str, value: str) -> None:
        end = os.urandom(16).hex()
        self._append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}\n")

    def show(self, report: Report, out: Path | None) -> None:
        from ubunye_ci.report.markdown import markdown

        # A summary over the limit is dropped whole, and a script may call us more than once.
        file = self.env.path("GITHUB_STEP_SUMMARY")
        room = _SUMMARY_LIMIT - 1024 - (file.stat().st_size if file and file.exists() else 0)
        if file and room > 1024:
            self._append("GITHUB_STEP_SUMMARY", markdown(report, limit=room, link=None) + "\n")

    def _append(self, variable: str, text: str) -> None:
        if path := self.env.path(variable):
            with path.open("ab") as file:
                file.write(text.encode(errors="backslashreplace"))

    def _token(self) -> str | None:
        return self.token or self.env.text("GITHUB_TOKEN", "GH_TOKEN")

    def api(self) -> Api:
        from ubunye_ci.platforms.github.comments import connect

        if not (token := self._token()):
            raise Failure(f"there is no token in the input 'token' or GITHUB_TOKEN. {_REMEDY}")
        return connect(self.env.text("GITHUB_API_URL") or "https://api.github.com", token, _REMEDY)

    def thread(self, number: int) -> Thread:
        from ubunye_ci.platforms.github.comments import Comments

        return Comments(self.api(), self.facts.workspace or "", number)

    def git_environment(self) -> dict[str, str]:
        server, token = self.env.text("GITHUB_SERVER_URL") or "https://github.com", self._token()
        return self.git_header(server, self.basic("x-access-token", token)) if token else {}

    def run_created_at(self) -> str | None:
        from ubunye_ci.platforms.api import with_retries

        # The run's own `created_at` stays as it was; `run_started_at` moves with each attempt.
        path = f"repos/{self.facts.workspace}/actions/runs/{self.facts.job_run_id}"
        try:
            api = self.api()
            return with_retries(lambda: str(api.call("GET", path)["created_at"]))
        except Failure:
            return None
