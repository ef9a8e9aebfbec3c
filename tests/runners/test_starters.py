"""Every wrapper and starter is linted, and the sharded starters run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from runners import act, azure, gitlab, tools
from runners.azure_templates import expand
from runners.forge import Forge
from support.tools import ROOT

from ubunye_ci.platforms.gitlab.runner import IMAGE
from ubunye_ci.platforms.inputs import INPUTS, PREFIX

STARTERS = ["check", "drift", "publish", "run", "sharded"]
WORKFLOWS = [*ROOT.glob("workflows/github/*.yml"), *ROOT.glob(".github/workflows/*.yml")]


def passes(tool, *arguments):
    done = subprocess.run(
        [Path(sys.executable).parent / tool, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def valid(schema, documents, folder):
    files = [folder / f"{index}.yml" for index in range(len(documents))]
    for file, document in zip(files, documents, strict=True):
        file.write_text(yaml.safe_dump(document, sort_keys=False))
    dialect = ["--data-transform", schema, "--regex-variant", "nonunicode"]
    passes("check-jsonschema", "--builtin-schema", f"vendor.{schema}", *dialect, *files)


def starter(ci, name):
    text = (ROOT / "workflows" / ci / f"{name}.yml").read_text()
    remote = "remote: https://raw.githubusercontent.com/ubunye/action/v1/"
    return text.replace(remote, "project: ubunye/action\n    ref: v1\n    file: ")


def test_nothing_has_drifted_from_the_table_of_inputs():
    passes("python", "bin/generate", "--check")
    assert f"default: {IMAGE}\n" in (ROOT / "gitlab/ubunye.yml").read_text()


def test_no_input_is_pasted_into_a_script():
    scripts = [
        step.get("run")
        for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    ]
    scripts += [
        s.get("bash")
        for s in yaml.safe_load((ROOT / "azure-pipelines/steps.yml").read_text())["steps"]
    ]
    (job,) = list(yaml.safe_load_all((ROOT / "gitlab/ubunye.yml").read_text()))[1].values()
    scripts = list(filter(None, scripts + job["script"]))
    assert len(scripts) == 7
    assert not [script for script in scripts if re.search(r"\$\{\{|\$\[\[|\$\([\w.]+\)", script)]


def test_the_action_and_the_workflows_pass_zizmor_and_the_schema():
    passes("zizmor", "--offline", "--config", ".github/zizmor.yml", "action.yml", *WORKFLOWS)
    passes("check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml")
    steps = [
        s
        for file in WORKFLOWS
        for job in yaml.safe_load(file.read_text())["jobs"].values()
        for s in job["steps"]
    ]
    used = {
        name
        for step in steps
        if step.get("uses") == "ubunye/action@v1"
        for name in step.get("with", {})
    }
    assert used and used <= {entry.name for entry in INPUTS}


@pytest.mark.slow
def test_the_workflows_and_scripts_pass_actionlint_and_shellcheck():
    shellcheck = tools.conda_program("shellcheck")
    passes(tools.conda_program("actionlint"), "-shellcheck", shellcheck, *WORKFLOWS)
    passes(shellcheck, *ROOT.glob("src/ubunye_ci/platforms/*.sh"))


@pytest.mark.slow
def test_the_azure_templates_and_starters_fit_the_published_schema(tmp_path):
    pipelines = [starter("azure", name) for name in STARTERS]
    texts = [*pipelines, *(yaml.safe_dump(expand(pipeline, ROOT)) for pipeline in pipelines)]
    # The schema wants every scalar as a string, but for this one.
    documents = [yaml.load(text, yaml.BaseLoader) for text in texts]
    for step in (s for d in documents for job in d["jobs"] for s in job.get("steps", [])):
        if "task" in step:
            step["continueOnError"] = step.get("continueOnError") == "true"
    valid("azure-pipelines", documents, tmp_path)
    with pytest.raises(AssertionError, match="Unexpected parameter"):
        expand(starter("azure", "run").replace("command:", "comand:"), ROOT)


@pytest.mark.slow
def test_the_gitlab_starters_resolve_to_valid_pipelines(tmp_path, repo):
    repo.commit()
    events = {"check": "merge_request_event", "publish": "push", "sharded": "web"}
    with Forge() as forge:
        instance = gitlab.Instance(tmp_path / "gitlab", repo.root, forge)
        pipelines = [
            instance.resolve(
                starter("gitlab", name), CI_PIPELINE_SOURCE=events.get(name, "schedule")
            )
            for name in STARTERS
        ]
    assert all(any(name.startswith("ubunye-") for name in pipeline) for pipeline in pipelines)
    valid("gitlab-ci", pipelines, tmp_path)


@pytest.fixture
def three_tasks(repo):
    for name in "abc":
        repo.task(f"shop/raw/{name}")
    repo.commit()
    return repo.root


@pytest.mark.slow
def test_gitlabs_parallel_jobs_shard_by_themselves_and_merge(tmp_path, three_tasks):
    pipeline = starter("gitlab", "sharded").replace("command: ", 'cache: "false"\n      command: ')
    with Forge() as forge:
        outcome = gitlab.Instance(tmp_path / "gitlab", three_tasks, forge).run(
            pipeline, CI_PIPELINE_SOURCE="web"
        )
    assert outcome.code == 0, outcome.log
    assert sorted(len(outcome.statuses(f"ubunye-run: [{leg}/2]")) for leg in (1, 2)) == [1, 2]
    assert outcome.statuses("ubunye-merge") == {f"shop/raw/{name}": "passed" for name in "abc"}


@pytest.mark.slow
def test_githubs_dynamic_matrix_checks_each_task_once_and_posts_one_comment(
    tmp_path, repo, three_tasks
):
    base = repo.git("rev-parse", "HEAD")
    for name in "ab":
        repo.task(f"shop/raw/{name}", body="frame['new'] = 1", VERSION="1.1.0")
    sides = {"base": {"ref": "main", "sha": base}, "head": {"ref": "more", "sha": repo.commit()}}
    workflow = starter("github", "sharded-check").replace("fail-fast: false", "max-parallel: 1")
    workflow = re.sub(r"(?m)^( +)(command|shard): ", r"\1cache: false\n\1\2: ", workflow)
    with Forge() as forge:
        payload = {"number": 7, "pull_request": {"number": 7, **sides}}
        outcome = act.run(tmp_path / "act", three_tasks, workflow, forge, "pull_request", payload)
    assert outcome.code == 0, outcome.log
    legs = [name for name in outcome.artifacts if name.startswith("ubunye-check-")]
    assert sorted(list(outcome.statuses(leg)) for leg in legs) == [["shop/raw/a"], ["shop/raw/b"]]
    (comment,) = forge.ours
    assert "checked 2 of 2 tasks" in comment


@pytest.mark.slow
def test_gitlab_caches_the_environment_out_of_gits_sight(tmp_path, repo):
    repo.task("shop/raw/a")
    repo.commit()
    pipeline = """
include: [{project: ubunye/action, ref: v1, file: gitlab/ubunye.yml, inputs: {command: list}}]
"""
    with Forge() as forge:
        instance = gitlab.Instance(tmp_path / "gitlab", repo.root, forge)
        del instance.env["UBUNYE_CI_CACHE"]
        cold, warm = instance.run(pipeline), instance.run(pipeline)
    assert (cold.code, warm.code) == (0, 0), cold.log + warm.log
    assert ["Setting up the environment" in outcome.log for outcome in (cold, warm)] == [
        True,
        False,
    ]
    checkout = instance.repo / ".gitlab-ci-local/builds/ubunye"
    assert (checkout / ".ubunye-ci-cache/envs").is_dir()
    assert ".ubunye-ci-cache" not in repo.git("-C", checkout, "status", "--porcelain")


@pytest.mark.slow
def test_azures_parallel_jobs_shard_by_themselves_and_merge_also_after_a_retry(
    tmp_path, three_tasks
):
    with Forge() as forge:
        agent = azure.Agent(tmp_path / "azure", three_tasks, forge)
        started = {"System.PipelineStartTime": "2026-07-14 01:00:00+00:00"}
        agent.run(starter("azure", "sharded"), started)
        outcome = agent.run(starter("azure", "sharded"), {**started, "System.JobAttempt": "2"})
    assert (outcome.code, len(outcome.artifacts)) == (0, 6), outcome.log
    legs = [outcome.statuses(f"ubunye-run-run-run.Job{leg}-attempt-1.1") for leg in (1, 2)]
    assert sorted(map(len, legs)) == [1, 2]
    assert sorted(outcome.statuses("ubunye-merge-merge-merge-attempt-1.2")) == [
        f"shop/raw/{n}" for n in "abc"
    ]


@pytest.mark.slow
def test_azures_check_starter_caches_apart_and_takes_its_source_from_a_folder(
    tmp_path, three_tasks
):
    with Forge() as forge:
        agent = azure.Agent(tmp_path / "azure", three_tasks, forge)
        del agent.env["UBUNYE_CI_CACHE"]
        pipeline = starter("azure", "check") + f"      base: HEAD\n      source: {agent.action}\n"
        outcome = agent.run(pipeline, {"Agent.ToolsDirectory": str(tmp_path / "tools")})
    assert (outcome.code, outcome.statuses("ubunye-check")) == (0, {}), outcome.log
    ((cache, _),) = outcome.obeyed("Cache@2")
    assert re.fullmatch(r'"ubunye-ci-\w+-\d+-check-" \| "\d+"', cache["key"])
    assert not list(Path(cache["path"]).glob("*pandas*")) and list(
        Path(cache["path"]).glob("base-*")
    )


def test_the_drift_starter_passes_on_what_was_published_and_fails_once_it_differs(repo):
    def call(name):
        (job,) = yaml.safe_load(starter("github", name))["jobs"].values()
        (given,) = (step["with"] for step in job["steps"] if step.get("uses") == "ubunye/action@v1")
        return repo.ci("ci", env={PREFIX + key.upper(): str(value) for key, value in given.items()})

    repo.task("shop/raw/a", ORCHESTRATION={"type": "airflow", "schedule": "0 2 * * *"})
    repo.commit()
    assert [call("publish").code, call("drift").code] == [0, 0]
    repo.task("shop/raw/a", ORCHESTRATION={"type": "airflow", "schedule": "0 3 * * *"})
    drifted = call("drift")
    assert drifted.code == 1 and "0 3 * * *" in drifted.text


@pytest.mark.parametrize("suffix", ["", "@v1", "#v1", "@release/1", "@absent"])
def test_a_source_is_a_url_with_or_without_a_ref(tmp_path, repo, suffix):
    repo.commit()
    repo.git("tag", "v1")
    repo.git("branch", "release/1")
    # git's own rewriting stands in for a server whose address holds a user name.
    url = "https://ci:password@git.invalid/mirror"
    rewrite = {"COUNT": "1", "KEY_0": f"url.{repo.root.as_uri()}.insteadOf", "VALUE_0": url}
    env = {**os.environ, **{f"GIT_CONFIG_{key}": value for key, value in rewrite.items()}}
    script = (ROOT / "src/ubunye_ci/platforms/fetch.sh").read_text() + 'ls "$root"; env'
    env |= {
        "UBUNYE_CI_SOURCE": url + suffix,
        "scratch": str(tmp_path),
        "GIT_ALLOW_PROTOCOL": "file",
    }
    done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
    if suffix == "@absent":
        assert done.returncode == 2 and "The input 'source'" in done.stderr
    else:
        assert "ubunye-ci.yaml" in done.stdout and "UBUNYE_CI_SOURCE" not in done.stdout


@pytest.mark.slow
def test_by_default_gitlab_lists_but_never_runs_for_a_merge_request(tmp_path, three_tasks):
    template = {"project": "ubunye/action", "ref": "v1", "file": "gitlab/ubunye.yml"}
    include = [
        {**template, "inputs": {"job-name": name, "command": name, "cache": "false"}}
        for name in ("run", "list")
    ]
    with Forge() as forge:
        instance = gitlab.Instance(tmp_path / "gitlab", three_tasks, forge)
        outcome = instance.run(yaml.safe_dump({"include": include}), CI_MERGE_REQUEST_IID="7")
    assert (outcome.code, list(outcome.artifacts)) == (0, ["list"]), outcome.log
