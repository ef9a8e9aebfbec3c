"""Speaking to Azure Pipelines' agent: logging commands, variables and the summary tab."""

from __future__ import annotations

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import write_whole
from ubunye_ci.platforms.azure.facts import on_github, project_url
from ubunye_ci.platforms.base import Base
from ubunye_ci.platforms.hosted import Hosted
from ubunye_ci.platforms.text import one_line, plain

if TYPE_CHECKING:
    from ubunye_ci.core.findings import Finding
    from ubunye_ci.platforms.api import Api
    from ubunye_ci.platforms.comments import Thread
    from ubunye_ci.report.model import Report

_KEPT = "The summary tab and the artifact hold the report."
_REMEDY = (
    "Pass System.AccessToken, and give the build service the repository permission "
    f"'Contribute to pull requests'. {_KEPT}"
)
_GITHUB_REMEDY = (
    f"Set the input 'token' to a GitHub token with the permission 'pull-requests: write'. {_KEPT}"
)


def defused(text: str) -> str:
    """The agent obeys its marks anywhere in a line, and cannot be told to stop."""
    return re.sub(r"(?i)##(?=vso|\[)", "## ", text)


def command(name: str, message: str, **properties: object) -> str:
    def escaped(text: object) -> str:
        return defused(plain(str(text))).replace("%", "%AZP25").replace("\n", "%0A")

    pairs = "".join(
        f"{key}={escaped(value).replace(';', '%3B').replace(']', '%5D')};"
        for key, value in properties.items()
        if value
    )
    return f"##vso[{name}{pairs and ' '}{pairs}]{escaped(message)}"


class Azure(Hosted):
    max_legs = 256
    max_output = 32_000  # it becomes an environment variable of every later step
    _artifact = ""

    def inert(self, text: str) -> str:
        return defused(text)

    def group(self, title: str, text: str) -> None:
        start = f"##[group]{defused(one_line(title))}"
        self.write("\n".join(filter(None, [start, defused(plain(text)).rstrip(), "##[endgroup]"])))

    def annotate(self, finding: Finding, root: Path) -> None:
        if finding.severity == "note":  # an issue is an error or a warning
            return super().annotate(finding, root)
        message = "\n".join(filter(None, [finding.message, finding.snippet]))
        place = {"sourcepath": finding.file, "linenumber": finding.line, "code": finding.rule}
        return self.write(command("task.logissue", message, type=finding.severity, **place))

    def _temporary(self) -> Path:
        return self.env.path("AGENT_TEMPDIRECTORY") or Path(tempfile.mkdtemp())

    def begin(self, command: str) -> None:
        self.out = self.claim_folder(self._temporary())
        self._artifact = self.artifact_name(command)
        # A run can publish a name only once, even from a job that is retried.
        if "artifact-name" in self.inputs and self.facts.attempt != 1:
            self._artifact += f"-attempt-{self.facts.attempt_key}"
        self.set_output("out", str(self.out))
        self.set_output("artifact-name", self._artifact)
        if run := self.facts.run_url:
            self.set_output("artifact-url", f"{run}&view=artifacts&type=publishedArtifacts")

    def set_output(self, name: str, value: str) -> None:
        # The agent reads both streams, and a script may be parsing what `list --json` prints.
        stream = sys.stdout if self.out else sys.stderr
        self.write(command("task.setvariable", value, variable=name, isOutput="true"), stream)

    def matrix(self, shards: list[str]) -> object:
        return {f"shard_{shard.partition('/')[0]}": {"shard": shard} for shard in shards}

    def show(self, report: Report, out: Path | None) -> None:
        from ubunye_ci.report.markdown import markdown

        if out is None:
            return
        # The upload is queued, and a later call may replace the result folder. The file's name
        # becomes the section's title.
        folder = Path(tempfile.mkdtemp(dir=self._temporary()))
        summary = folder / f"Ubunye {report.command}.md"
        write_whole(summary, markdown(report, limit=1024 * 1024, link=None))
        self.write(command("task.uploadsummary", str(summary)))
        # The templates have steps for these two; the task is one step.
        if self.env.flag("UBUNYE_CI_UPLOAD"):
            names = {"artifactname": self._artifact, "containerfolder": self._artifact}
            self.write(command("artifact.upload", str(out), **names))
            results = {"resultFiles": out / "junit.xml", "runTitle": self._artifact}
            self.write(command("results.publish", "", type="JUnit", **results))

    def _api(self) -> Api:
        from ubunye_ci.platforms.api import Api

        own = None if on_github(self.env) else self.token
        token, project = own or self.env.text("SYSTEM_ACCESSTOKEN"), project_url(self.env)
        if not (token and project):
            raise Failure(f"there is no token. {_REMEDY}")
        # A personal access token goes as a password; the job's own is a bearer token.
        personal = token.count(".") != 2 and token != self.env.text("SYSTEM_ACCESSTOKEN")
        header = self.basic("", token) if personal else f"Bearer {token}"
        return Api(project, {"Authorization": header}, _REMEDY)

    def _server(self) -> str:
        """Where the repository lives, without the user name that Azure Repos puts in."""
        url = urlsplit(self.env.text("BUILD_REPOSITORY_URI") or "")
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if url.netloc else ""

    def thread(self, number: int) -> Thread:
        from ubunye_ci.platforms.azure.threads import Threads
        from ubunye_ci.platforms.github.comments import Comments, connect

        if not on_github(self.env):
            return Threads(self._api(), self.env.text("BUILD_REPOSITORY_ID") or "", number)
        token, server = self.token or self.env.text("GITHUB_TOKEN"), self._server()
        if not token:
            raise Failure(f"there is no GitHub token. {_GITHUB_REMEDY}")
        public = server in ("", "https://github.com")
        url = self.env.text("GITHUB_API_URL") or (
            "https://api.github.com" if public else f"{server}/api/v3"
        )
        repository = self.env.text("BUILD_REPOSITORY_NAME", "BUILD_REPOSITORY_ID") or ""
        return Comments(connect(url, token, _GITHUB_REMEDY), repository, number)

    def git_environment(self) -> dict[str, str]:
        """The checkout step takes its credentials away again."""
        server, own = self._server(), self.env.text("SYSTEM_ACCESSTOKEN")
        if server and on_github(self.env) and self.token:
            return self.git_header(server, self.basic("x-access-token", self.token))
        if server and own and self.env.text("BUILD_REPOSITORY_PROVIDER") == "TfsGit":
            return self.git_header(server, f"Bearer {own}")
        return {}

    def run_created_at(self) -> str | None:
        started = self.env.text("SYSTEM_PIPELINESTARTTIME")
        return started and started.replace(" ", "T")

    def look_up_base(self) -> None:
        """A push, and above all a batch, may span many commits: take the last green build's."""
        definition, ref = self.env.text("SYSTEM_DEFINITIONID"), self.env.text("BUILD_SOURCEBRANCH")
        if self.facts.event not in ("IndividualCI", "BatchedCI") or not (definition and ref):
            return
        from ubunye_ci.platforms.api import with_retries

        query = {
            "api-version": "7.0",
            "definitions": definition,
            "branchName": ref,
            "statusFilter": "completed",
            "resultFilter": "succeeded",
            "queryOrder": "queueTimeDescending",
            "$top": "50",
        }

        def earlier() -> str | None:
            builds = api.call("GET", "_apis/build/builds", None, **query)["value"]
            # A scheduled or manual build of this pipeline may have done some other job.
            pushes = [b for b in builds if b.get("reason", "batchedCI").lower().endswith("ci")]
            before = [b for b in pushes if b["id"] < int(self.facts.job_run_id or 0)]
            return str(before[0]["sourceVersion"]) if before else None

        try:
            api = self._api()
            if commit := with_retries(earlier):
                self.facts = replace(self.facts, base=Base(commit, pushed=True))
        except Failure as failure:
            self.warn(f"Could not find the last successful build: {failure}")
