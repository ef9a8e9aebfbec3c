"""One project, one pull request and four calls, which every CI is put through."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.repos import Repo

#: Arrives as a variable, and must reach the task unchanged.
AWKWARD = """it's "$HOME" $(touch pwned) `id` a,b=c %25 \\n é"""
HOSTILE = (
    "::error::forged ##[error]forged ##vso[task.setvariable variable=forged]x \\x1b[0Ksection_end"
)
PASSWORD = "canary-password-83c1d7"
CALLS = {
    "pass": {"command": "run", "tasks": "clean, priced", "vars": f"note={AWKWARD}\nother=1\n"},
    "fail": {
        "command": "run",
        "usecase": "bad",
        "vars": f"password={PASSWORD}",
        "dir": "./pipelines/",
    },
    "export": {"command": "export", "target": "airflow", "usecase": "shop"},
    "check": {},
}
SPY = f"""
import os
seen = repr(dict(os.environ))
if os.path.exists("/proc/self/environ"):
    seen += repr(open(f"/proc/{{os.getppid()}}/environ", "rb").read().count(b"canary-api") or "")
    assert seen.endswith("''"), "the token can be read from the parent"
for word in ("canary-api", "canary-unmapped", "GITHUB_OUTPUT", "GITHUB_ENV", "UBUNYE_CI_INPUT"):
    assert word not in seen, word
print("{HOSTILE}")
raise ValueError("No rows for " + self.config["CONFIG"]["transform"]["params"]["who"] + "\\n{HOSTILE}")
"""


@dataclass
class PullRequest:
    #: The trial merge, cloned at depth 1 as a runner does.
    clone: Path
    base: str
    head: str
    merge: str


def pull_request(folder):
    repo = Repo(folder / "origin")
    daily = {"ORCHESTRATION": {"type": "airflow", "schedule": "0 2 * * *"}}

    def params(**values):
        return {"CONFIG": {"transform": {"params": values}}}

    note = 'frame["note"] = self.config["CONFIG"]["transform"]["params"]["note"]'
    repo.task("shop/raw/clean", body=note, **params(note="{{ note | default('-') }}"), **daily)
    repo.task("shop/model/priced", "lake/clean", body='frame["total"] = frame.cents * 2', **daily)
    repo.task("bad/raw/spy", body=SPY, **params(who="{{ password | default('-') }}"))
    repo.task("bad/model/after", "lake/spy")
    base = repo.commit("Start")
    repo.git("checkout", "-q", "-b", "feature/prices")
    body = 'frame["total"] = frame.cents.clip(upper=100) * 2'
    repo.task("shop/model/priced", "lake/clean", body=body, VERSION="1.1.0", **daily)
    head = repo.commit("Cap prices")
    repo.git("checkout", "-q", "-b", "trial", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "SandboxRun merge", head)
    clone = ["git", "clone", "-q", "--depth=1", repo.root.as_uri(), folder / "clone"]
    subprocess.run(clone, check=True)
    return PullRequest(folder / "clone", base, head, repo.git("rev-parse", "HEAD"))
