"""What GitHub Actions, GitLab CI and Azure Pipelines do alike."""

from __future__ import annotations

import base64
import itertools
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import digest_of, write_whole
from ubunye_ci.platforms import inputs
from ubunye_ci.platforms.base import CiFacts, Platform
from ubunye_ci.platforms.inputs import is_artifact_name
from ubunye_ci.platforms.variables import Variables

if TYPE_CHECKING:
    from ubunye_ci.platforms.comments import Thread
    from ubunye_ci.report.model import Report

#: Left in the result folder when a comment could not be posted, for `ubunye-ci comment`.
UNPOSTED = "comment.json"


class Hosted(Platform, ABC):
    #: The most jobs in one matrix, and the most characters in one output.
    max_legs: int
    max_output: int

    def __init__(self, facts: CiFacts, env: Variables) -> None:
        super().__init__(facts)
        self.env = env
        self.token = env.text(f"{inputs.PREFIX}TOKEN", "UBUNYE_CI_TOKEN")
        #: The result folder, once a wrapper has begun.
        self.out: Path | None = None

    @abstractmethod
    def set_output(self, name: str, value: str) -> None: ...

    @abstractmethod
    def show(self, report: Report, out: Path | None) -> None:
        """Put the report on the run's own page."""

    @abstractmethod
    def thread(self, number: int) -> Thread:
        """The comments of a pull request. Raises Failure when there is no token for them."""

    def matrix(self, shards: list[str]) -> object:
        return {"shard": shards}

    def report_link(self, out: Path | None) -> str | None:
        return self.facts.run_url

    def switched_on(self, name: str) -> bool:
        """An input that is on by default. `ubunye-ci ci` refuses a mistyped value."""
        return self.inputs.get(name, "").strip().lower() not in inputs.FALSE

    def default_out(self) -> Path:
        return self.out or super().default_out()

    def offer_tasks(self, tasks: list[str], shards: int) -> None:
        # An empty matrix is an error, while an empty shard passes.
        count = max(1, min(shards, self.max_legs))
        matrix = self.matrix([f"{index + 1}/{count}" for index in range(count)])
        for name, value in (("tasks", tasks), ("matrix", matrix)):
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            with self._trying(f"set the output '{name}'"):
                if len(text.encode(errors="replace")) > self.max_output:
                    # Left empty and passed on as an input, it would select every task.
                    self.set_output(name, "too-long-for-an-output")
                    raise Failure("it is longer than this CI allows. Read report.json instead.")
                self.set_output(name, text)

    def publish(self, report: Report, out: Path | None, *, comment: bool) -> None:
        if out is None and self.out and not self.out.exists():
            with self._trying("write the report"):  # the wrapper has been told to upload it
                from ubunye_ci.report.render import write_report

                write_report(report, self.out)
                out = self.out
        if comment and self.switched_on("comment") and self.facts.pull_request and not report.shard:
            with self._trying("comment on the pull request"):
                self._comment(self.facts.pull_request, report, out)
        with self._trying("publish the result"):
            self.set_output("status", report.status)
            self.set_output("release-id", report.release_id or "")
            if out and not self.out:
                self.set_output("out", str(out.absolute()))
            self.show(report, out)

    def _comment(self, number: int, report: Report, out: Path | None) -> None:
        from ubunye_ci.platforms import comments
        from ubunye_ci.report.markdown import is_quiet

        facts = self.facts
        key = comments.key(report.scope, facts.job_id, facts.task_key, facts.leg, facts.use)
        order = comments.order(facts.job_run_id, facts.attempt)
        try:
            self.line(comments.post(self.thread(number), report, key, order, self.report_link(out)))
        except Failure:
            if out:
                write_whole(out / UNPOSTED, json.dumps({"key": key}))
            if not is_quiet(report):
                raise

    @contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Failure, OSError) as error:
            self.warn(f"Could not {what}: {error}")

    def warn(self, message: str) -> None:
        from ubunye_ci.core.findings import Finding  # the cache step runs with no pydantic

        self.annotate(Finding.of("ci", message), Path())

    def claim_folder(self, temporary: Path) -> Path:
        """Give this use a result folder and a name of its own, by counting the job's uses."""
        facts = self.facts
        job = digest_of([facts.job_run_id, facts.attempt_key, facts.task_key, facts.leg, facts.use])
        for count in itertools.count(1):
            folder = temporary / "ubunye-ci" / f"{job[-8:]}-{count}"
            try:
                folder.mkdir(parents=True)
                break
            except FileExistsError:
                continue
        if count > 1:
            self.facts = replace(facts, use=f"{facts.use or 'use'}-{count}")
        return folder / "ubunye-out"

    def artifact_name(self, command: str) -> str:
        name = self.inputs.get("artifact-name", "").strip()
        if name and is_artifact_name(name):  # a bad one is refused, and that report is uploaded
            return name
        facts = self.facts
        parts = ["ubunye", command, facts.task_key, facts.leg, f"attempt-{facts.attempt_key or 1}"]
        name = re.sub(r"[^\w.]+", "-", "-".join(filter(None, parts)), flags=re.ASCII)
        # Two calls of one reusable workflow agree in everything that the runner tells us.
        return f"{name[:160]}-{os.urandom(3).hex()}"

    def basic(self, user: str, token: str) -> str:
        return "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()

    def git_header(self, server: str, authorization: str) -> dict[str, str]:
        """Variables that make git send this header to this server alone."""
        key, first = f"http.{server.rstrip('/')}/.extraheader", self.env.number("GIT_CONFIG_COUNT")
        first = first or 0
        # The empty value drops the header that the checkout left: servers refuse two.
        return {
            "GIT_CONFIG_COUNT": str(first + 2),
            f"GIT_CONFIG_KEY_{first}": key,
            f"GIT_CONFIG_VALUE_{first}": "",
            f"GIT_CONFIG_KEY_{first + 1}": key,
            f"GIT_CONFIG_VALUE_{first + 1}": f"Authorization: {authorization}",
        }
