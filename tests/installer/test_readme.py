"""Every command and workflow step that README.md shows, read from it and run."""

import re
import shlex

import pytest
import yaml
from markdown_it import MarkdownIt
from runners import act
from runners.forge import Forge
from support.repos import clone
from support.tools import ROOT

from ubunye_ci.installer import environments

README = (ROOT / "README.md").read_text()
TOKENS = MarkdownIt().parse(README)
BLOCKS = [token for token in TOKENS if token.type in ("fence", "code_block")]
SPANS = [
    span.content for token in TOKENS for span in token.children or () if span.type == "code_inline"
]
#: A line of any block but YAML, or a span that gives a program of ours its arguments.
COMMANDS = [
    shlex.join(words)
    for line in (
        *(
            line
            for b in BLOCKS
            if b.info != "yaml"
            for line in b.content.replace("\\\n", "").splitlines()
        ),
        *(span for span in SPANS if re.match(r"(bin/\S+|ubunye-ci) ", span)),
    )
    if (words := shlex.split(line, comments=True))
]
STEPS = [step for block in BLOCKS if block.info == "yaml" for step in yaml.safe_load(block.content)]


def test_the_readme_is_read():
    assert COMMANDS[0] == "bin/ubunye-ci run -d examples/pipelines"
    assert {"bin/test", "ubunye-ci init"} <= set(COMMANDS) and STEPS


@pytest.mark.slow
@pytest.mark.parametrize("command", dict.fromkeys(COMMANDS))
def test_a_command_passes(command, repo, tmp_path):
    program, *arguments = shlex.split(command)
    if program == "ubunye-ci":  # in the reader's own repository
        repo.git("remote", "add", "origin", "https://github.com/acme/shop")
        repo.task("shop/raw/orders")
    else:
        repo = clone(tmp_path / "clone")
        repo.command = [environments.base_python(), program]
    if command == "bin/test":  # all of it would be this suite again
        arguments = [f"{__file__.removeprefix(f'{ROOT}/')}::test_the_readme_is_read"]
    done = repo.ci(*arguments)
    assert done.code == 0 and done.stdout and "Traceback" not in done.text, done.text


@pytest.mark.slow
def test_the_edit_that_it_suggests_is_caught(tmp_path):
    path, command = re.search(
        r"edit\s+`(\S+)`\s+and\s+run\s+`bin/ubunye-ci (.+?)`", README
    ).groups()
    repo = clone(tmp_path / "clone")
    repo.write(path, (repo.root / path).read_text().replace("PERCENT = 10", "PERCENT = 20"))
    done = repo.ci(*shlex.split(command))
    assert done.code == 1 and "The data changed" in done.text, done.text
    assert "total_cents" in (done.out / "summary.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", STEPS, ids=lambda step: step.get("with", {}).get("command", "check")
)
def test_a_workflow_step_passes_under_act(step, repo, tmp_path):
    repo.task("shop/raw/orders")
    base = repo.commit()
    repo.git("checkout", "-q", "-b", "feature")
    repo.task("shop/raw/orders", body="frame = frame.copy()")
    head = repo.commit()
    uncached = {**step.get("with", {}), "cache": False}  # or it would pack the whole suite's cache
    steps = [{"uses": "actions/checkout@v7"}, {**step, "with": uncached}]
    job = {"runs-on": "ubuntu-latest", "steps": steps}
    workflow = yaml.safe_dump({"name": "Data", "on": "pull_request", "jobs": {"data": job}})
    sides = {"base": {"ref": "main", "sha": base}, "head": {"ref": "feature", "sha": head}}
    payload = {"number": 7, "pull_request": {"number": 7, **sides}}
    with Forge() as forge:
        outcome = act.run(tmp_path / "ci", repo.root, workflow, forge, "pull_request", payload)
    assert outcome.code == 0, outcome.log
    assert outcome.statuses("ubunye-") == {"shop/raw/orders": "passed"}
