"""The process that a runner starts, and what it is given."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from support.tools import ROOT, program

from ubunye_ci.installer import environments
from ubunye_ci.platforms.gitlab.runner import IMAGE

LAUNCH = ROOT / "src/ubunye_ci/platforms/launch.sh"


@pytest.mark.slow
@pytest.mark.parametrize("ci", ["github", "azure"])
def test_a_cancel_sent_to_the_entry_process_ends_in_a_failed_report(repo, variables, tmp_path, ci):
    repo.task("shop/raw/slow", body="import time; open('started', 'w'); time.sleep(500)")
    # A file of the checkout must not be imported while the token is still there.
    repo.write("platform.py", "open('imported', 'w')")
    python = environments.base_python()
    given = {"UBUNYE_CI_INPUT_COMMAND": "run", "UBUNYE_CI_INPUT_PYTHON": python}
    command = ["sh", LAUNCH, "ci"]
    if ci == "azure":
        given = {"INPUT_COMMAND": "run", "INPUT_PYTHON": python}
        command = [program("node"), ROOT / "azure-pipelines/task/index.js"]
    env = {**os.environ, **variables(ci, **given)}
    with subprocess.Popen(
        command, cwd=repo.root, env=env, stdout=subprocess.PIPE, text=True
    ) as step:
        while not (repo.root / "started").exists() and step.poll() is None:
            time.sleep(0.02)
        step.send_signal(signal.SIGINT)
        log = step.communicate()[0]
    assert step.returncode == 1 and not (repo.root / "imported").exists(), log
    (report,) = tmp_path.glob("ubunye-ci/*/ubunye-out/report.json")
    assert [task["status"] for task in json.loads(report.read_text())["tasks"]] == ["failed"]
    said = log if ci == "azure" else (tmp_path / "output").read_text()
    assert re.search(r"status(<<\w+\n|;isOutput=true;\])failed", said)


@pytest.mark.parametrize(("image", "calls"), [(IMAGE, 2), ("acme/own", 0)])
def test_java_is_installed_only_into_gitlabs_default_image(enter, tmp_path, capsys, image, calls):
    (tmp_path / "sh").symlink_to(program("sh"))
    (tmp_path / "apt-get").write_text('#!/bin/sh\necho "simulated apt-get $*"\n')
    (tmp_path / "apt-get").chmod(0o755)
    enter("gitlab", CI_JOB_IMAGE=image, PATH=str(tmp_path)).provide_java()
    assert capsys.readouterr().out.count("simulated apt-get") == calls
