"""Small git repositories of tasks, and the real command run in them."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml
from support.tools import ROOT

from ubunye_ci.installer import environments

#: As a user starts it: it sets up its slim private environments, and runs in those.
LAUNCHER = [environments.base_python(), ROOT / "bin/ubunye-ci"]
#: For a test that needs a package which only the tests have. Set `repo.command` to it.
IN_TEST_ENVIRONMENT = environments.command(sys.executable, "ubunye_ci")
ORDERS = "order_id,region,cents\n1,north,100\n2,south,250\n3,north,40\n"
TRANSFORM = """\
from ubunye.core.interfaces import Task
{header}

class Step(Task):
    def transform(self, sources):
        frame = sources["source"]
{body}
        return {{"result": frame}}
"""


def user_environment():
    """Without the PYTHONPATH by which bin/test finds the package."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def source(path):
    """An input block: CSV for a .csv path, else Parquet."""
    if path.endswith(".csv"):
        options = {"header": "true", "inferSchema": "true"}
        return {"format": "s3", "path": path, "file_format": "csv", "options": options}
    return {"format": "s3", "path": path, "file_format": "parquet"}


def target(path, mode="overwrite", **more):
    return {"format": "s3", "path": path, "file_format": "parquet", "mode": mode, **more}


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def statuses(self):
        return {task["id"]: task["status"] for task in self.report["tasks"]}

    @property
    def rules(self):
        return [finding["rule"] for finding in self.report["findings"]]

    def task(self, task_id):
        return next(task for task in self.report["tasks"] if task["id"] == task_id)

    def finding(self, rule):
        return next(finding for finding in self.report["findings"] if finding["rule"] == rule)

    def record(self, task_id):
        return json.loads((self.out / self.task(task_id)["record"]).read_text())


class Repo:
    """Starts with data/orders.csv and a ubunye-ci.yaml that chooses pandas."""

    command = LAUNCHER

    def __init__(self, root):
        self.root = root
        self.write("data/orders.csv", ORDERS)
        self.write(".gitignore", "lake/\n")
        self.settings()
        self.git("init", "-q", "-b", "main")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def settings(self, **settings):
        self.write("ubunye-ci.yaml", yaml.safe_dump({"backend": "pandas", **settings}))

    def task(self, task_id, reads="data/orders.csv", writes=None, body="", header="", **config):
        """Write a task. `reads` and `writes` are paths or whole blocks; `body` may set `frame`."""
        writes = writes or f"lake/{task_id.split('/')[-1]}"
        section = {
            "inputs": {"source": source(reads) if isinstance(reads, str) else reads},
            "outputs": {"result": target(writes) if isinstance(writes, str) else writes},
            **config.pop("CONFIG", {}),
        }
        document = {"MODEL": "etl", "VERSION": "1.0.0", "CONFIG": section, **config}
        self.write(f"pipelines/{task_id}/config.yaml", yaml.safe_dump(document, sort_keys=False))
        body = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
        code = TRANSFORM.format(header=textwrap.dedent(header), body=body)
        return self.write(f"pipelines/{task_id}/transformations.py", code).parent

    def git(self, *arguments):
        author = ["-c", "user.name=Example", "-c", "user.email=dev@example.com"]
        command = ["git", "-C", self.root, *author, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *arguments, env=None, cwd=None):
        return subprocess.Popen(
            [*self.command, *arguments],
            cwd=cwd or self.root,
            env={**user_environment(), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, cwd=None):
        stdout, stderr = process.communicate()
        return Result(process.returncode, stdout, stderr, (cwd or self.root) / "ubunye-out")

    def ci(self, *arguments, env=None, cwd=None):
        """Run `ubunye-ci` with these arguments."""
        return self.finish(self.start(*arguments, env=env, cwd=cwd), cwd)

    def rows(self, path):
        import pyarrow.parquet

        return pyarrow.parquet.read_table(self.root / path).to_pylist()


def clone(folder):
    """This project as a fresh clone would have it, but with the edits that are not committed yet."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    repo = Repo.__new__(Repo)
    repo.root = folder
    repo.git("init", "-q", "-b", "main")
    repo.commit()
    return repo
