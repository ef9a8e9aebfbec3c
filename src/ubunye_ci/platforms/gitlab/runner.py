"""Speaking to GitLab's runner: log sections, and outputs as a dotenv report."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import write_whole
from ubunye_ci.platforms.base import CiFacts
from ubunye_ci.platforms.hosted import Hosted
from ubunye_ci.platforms.text import one_line, plain
from ubunye_ci.platforms.variables import Variables

if TYPE_CHECKING:
    from ubunye_ci.platforms.api import Api
    from ubunye_ci.platforms.comments import Thread
    from ubunye_ci.report.model import Report

#: The template's default. It has Python and git, and no Java.
IMAGE = "python:3.12-bookworm"
_REMEDY = (
    "Put an access token with the 'api' scope in a masked, unprotected variable named "
    "UBUNYE_CI_TOKEN; CI_JOB_TOKEN cannot write notes. The artifact holds the report."
)


class GitLab(Hosted):
    max_legs = 200
    max_output = 2000  # a dotenv report holds 5 KB in all

    def __init__(self, facts: CiFacts, env: Variables) -> None:
        super().__init__(facts, env)
        self._outputs: dict[str, str] = {}

    def group(self, title: str, text: str) -> None:
        mark = f"{int(time.time())}:ubunye_{os.urandom(6).hex()}"
        start = f"\x1b[0Ksection_start:{mark}[collapsed=true]\r\x1b[0K{one_line(title)}"
        end = f"\x1b[0Ksection_end:{mark}\r\x1b[0K"
        self.write("\n".join(filter(None, [start, plain(text).rstrip(), end])))

    def begin(self, command: str) -> None:
        # The template names the folder, since its `artifacts` must name it too.
        project = self.facts.workspace_folder or Path.cwd()
        folder = self.env.text("UBUNYE_CI_OUT") or "ubunye-out"
        self.out = project / folder / (self.facts.leg or "")
        self.set_output("out", self.out.relative_to(project).as_posix())
        self.set_output("artifact-name", self.inputs.get("artifact-name") or "artifacts")
        if job := self.env.text("CI_JOB_URL"):
            self.set_output("artifact-url", f"{job}/artifacts/download")

    def set_output(self, name: str, value: str) -> None:
        self._outputs[f"UBUNYE_{name.upper().replace('-', '_')}"] = one_line(value)

    def show(self, report: Report, out: Path | None) -> None:
        if out:
            lines = (f"{name}={value}\n" for name, value in self._outputs.items() if value)
            write_whole(out / "outputs.env", "".join(lines))

    def report_link(self, out: Path | None) -> str | None:
        job = self.env.text("CI_JOB_URL")
        if job and out and self.out:
            return f"{job}/artifacts/file/{quote(self._outputs['UBUNYE_OUT'])}/report.html"
        return self.facts.run_url

    def thread(self, number: int) -> Thread:
        from ubunye_ci.platforms.gitlab.notes import Notes

        project = self.env.text("CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID") or ""
        return Notes(self._api("PRIVATE-TOKEN", self._access_token), project, number)

    @property
    def _access_token(self) -> str | None:
        return self.token or self.env.text("GITLAB_TOKEN")

    def _api(self, header: str, token: str | None) -> Api:
        from ubunye_ci.platforms.api import Api

        url = self.env.text("CI_API_V4_URL")
        # An input that names a variable which is not defined may arrive as that name.
        if not token or token.startswith("$") or not url:
            raise Failure(f"there is no token. {_REMEDY}")
        return Api(url, {header: token}, _REMEDY, self.env.text("CI_SERVER_TLS_CA_FILE"))

    def look_up_attempt(self) -> int | None:
        """A retry is a new job of the same name. Older servers list jobs to access tokens only."""
        from ubunye_ci.platforms.api import with_retries

        env, facts = self.env, self.facts
        path = f"projects/{env.text('CI_PROJECT_ID')}/pipelines/{facts.job_run_id}/jobs"

        def count(api: Api) -> int:
            jobs = api.pages(path, include_retried="true")
            return sum(job["name"] == facts.task_key for job in jobs)

        tokens = {"JOB-TOKEN": env.text("CI_JOB_TOKEN"), "PRIVATE-TOKEN": self._access_token}
        for header, token in tokens.items():
            with suppress(Failure):
                return with_retries(partial(count, self._api(header, token))) or None
        return None

    def git_environment(self) -> dict[str, str]:
        server, token = self.env.text("CI_SERVER_URL"), self.env.text("CI_JOB_TOKEN")
        if server and token:
            return self.git_header(server, self.basic("gitlab-ci-token", token))
        return {}

    def run_created_at(self) -> str | None:
        return self.env.text("CI_PIPELINE_CREATED_AT")

    def provide_java(self) -> None:
        if self.env.text("CI_JOB_IMAGE") != IMAGE or shutil.which("java"):
            return
        install = "apt-get install -qq --no-install-recommends openjdk-17-jre-headless"
        done = subprocess.run(
            ["sh", "-c", f"apt-get update -qq && {install}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self.group("Install Java for Spark", done.stdout)
