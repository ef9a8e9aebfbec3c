"""Running a pipeline under gitlab-ci-local, with this checkout as the project ubunye/action."""

import base64
import re
import shutil
import subprocess

import yaml
from runners import tools
from runners.outcome import Outcome

SERVER = "gitlab.example.com"


class Instance:
    """git finds ubunye/action here, under the names of this server and of GitHub alike."""

    def __init__(self, folder, repo, forge):
        self.env = tools.job_environment(folder, "rsync")
        self.repo, self.forge = shutil.copytree(repo, folder / "project"), forge
        tools.published(folder / "release")
        self._git("clone", "--bare", folder / "release", folder / "action.git")
        for host in (SERVER, f"{SERVER}:443", "github.com"):
            rewrite = f"url.file://{folder}/action.insteadOf", f"https://{host}/ubunye/action"
            self._git("config", "--global", "--add", *rewrite)
        self._git("config", "remote.gcl-origin.url", f"https://{SERVER}/acme/shop.git")

    def _git(self, *arguments):
        subprocess.run(
            ["git", *arguments], cwd=self.repo, env=self.env, check=True, capture_output=True
        )

    def _call(self, variables, *arguments):
        variables = {"GITLAB_CI": "true", "CI_API_V4_URL": self.forge.url, **variables}
        return subprocess.run(
            [
                *(tools.node_modules() / ".bin/gitlab-ci-local", *arguments, "--no-color"),
                *("--force-shell-executor", "--shell-isolation", "--no-artifacts-to-source"),
                *("--ignore-predefined-vars", ",".join(variables)),
                *(f"--variable={name}={value}" for name, value in variables.items()),
            ],
            cwd=self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=500,
        )

    def resolve(self, pipeline, **variables):
        """The pipeline with its includes and inputs filled in, as GitLab's schema accepts it."""
        (self.repo / ".gitlab-ci.yml").write_text(pipeline)
        done = self._call(variables, "--preview")
        assert done.returncode == 0, done.stderr.decode()
        return yaml.safe_load(done.stdout.partition(b"---\n")[2])

    def run(self, pipeline, **variables):
        jobs, state = self.resolve(pipeline, **variables), self.repo / ".gitlab-ci-local"
        # A job with an image is told of a project folder that exists only in a container.
        for job in jobs.values():
            if isinstance(job, dict):
                job.pop("image", None)
        (state / "resolved.yml").write_text(yaml.safe_dump(jobs, sort_keys=False))
        done = self._call(variables, "--file", ".gitlab-ci-local/resolved.yml", "--concurrency=1")
        log = (done.stdout + done.stderr).decode()
        names = re.findall(r"(?m)^(.+?) +exported artifacts in", log)
        folders = {name: state / "artifacts" / re.sub(r"[^\w-]+", _encoded, name) for name in names}
        return Outcome(done.returncode, log, {n: f / "ubunye-out" for n, f in folders.items()})


def _encoded(found):
    return base64.urlsafe_b64encode(found[0].encode()).decode().rstrip("=")
