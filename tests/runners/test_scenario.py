"""A passing run, a failing run, an export and a check with a comment, on all three CIs."""

import functools
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from runners import act, azure, gitlab, scenario
from runners.forge import TOKEN, Forge
from runners.scenario import CALLS

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ci-scenario")]
AS_FOUND = (
    'command -v python3; echo "$PATH"; git config --list; env | grep -c UBUNYE; '
    "git status --porcelain"
)


def on_github(folder, change, forge):
    uses = [
        {
            "id": name,
            "uses": "ubunye/action@v1",
            "if": "always()",
            "with": {**inputs, "artifact-name": name, "cache": False},
        }
        for name, inputs in CALLS.items()
    ]
    outputs = {name: f"${{{{ toJSON(steps.{name}.outputs) }}}}" for name in CALLS}
    show = (
        "import json, os; print('OUTPUTS', json.dumps({n: json.loads(os.environ[n]) for n in %r}))"
    )
    steps = [
        {"uses": "actions/checkout@v7"},
        {"run": f'({AS_FOUND}) >"$RUNNER_TEMP/before"'},
        *uses,
        {
            "if": "always()",
            "run": f'({AS_FOUND}) | diff - "$RUNNER_TEMP/before" && echo "As" "found"',
        },
        {"if": "always()", "env": outputs, "shell": "python3 {0}", "run": show % list(CALLS)},
    ]
    jobs = {"data": {"runs-on": "ubuntu-latest", "steps": steps}}
    sides = {
        "base": {"ref": "main", "sha": change.base},
        "head": {"ref": "feature/prices", "sha": change.head},
    }
    payload = {"number": 7, "pull_request": {"number": 7, **sides}}
    workflow = yaml.safe_dump({"name": "Data", "on": "pull_request", "jobs": jobs})
    return act.run(folder, change.clone, workflow, forge, "pull_request", payload)


def on_gitlab(folder, change, forge):
    project = {"project": "ubunye/action", "ref": "v1", "file": "gitlab/ubunye.yml"}
    component = {"component": "$CI_SERVER_FQDN/ubunye/action/ubunye@v1"}
    include = [
        {
            **(component if name in ("export", "check") else project),
            "inputs": {**inputs, "job-name": name, "cache": "false", "rules": [{"when": "always"}]},
        }
        for name, inputs in CALLS.items()
    ]
    return gitlab.Instance(folder, change.clone, forge).run(
        yaml.safe_dump({"include": include}),
        CI_PIPELINE_SOURCE="merge_request_event",
        CI_PIPELINE_ID="9001",
        CI_MERGE_REQUEST_IID="7",
        CI_MERGE_REQUEST_PROJECT_ID="42",
        CI_MERGE_REQUEST_EVENT_TYPE="merged_result",
        CI_MERGE_REQUEST_SOURCE_BRANCH_NAME="feature/prices",
        CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=change.head,
        CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main",
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA=change.base,
        UBUNYE_CI_TOKEN=TOKEN,
    )


def on_azure(folder, change, forge):
    def named(name):
        return {**CALLS[name], "artifact-name": name}

    def steps(name):
        return {
            "template": "azure-pipelines/steps.yml@ubunye",
            "parameters": {**named(name), "name": name},
        }

    task = {"task": "Ubunye@1", "name": "fail", "inputs": {**CALLS["fail"], "artifactName": "fail"}}
    pipeline = {
        "resources": {"repositories": [{"repository": "ubunye"}]},
        "jobs": [
            {"job": "twice", "steps": [steps("pass"), steps("export")]},
            {"job": "task", "steps": [task]},
            {
                "template": "azure-pipelines/job.yml@ubunye",
                "parameters": {**named("check"), "dt": "$(unset)"},
            },
        ],
    }
    event = {
        "Build.Reason": "PullRequest",
        "Build.SourceVersion": change.merge,
        "Build.SourceBranch": "refs/pull/7/merge",
        "System.PullRequest.PullRequestId": "7",
        "System.PullRequest.SourceBranch": "refs/heads/feature/prices",
        "System.PullRequest.SourceCommitId": change.head,
        "System.PullRequest.TargetBranch": "refs/heads/main",
    }
    return azure.Agent(folder, change.clone, forge).run(
        yaml.safe_dump(pipeline, sort_keys=False), event
    )


RUNNERS = {"github-actions": on_github, "gitlab-ci": on_gitlab, "azure-pipelines": on_azure}
each_ci = pytest.mark.parametrize("name", RUNNERS)


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    return scenario.pull_request(tmp_path_factory.mktemp("change"))


@pytest.fixture(scope="module")
def ran(change, tmp_path_factory):
    """Gives a CI's outcome and its API. Each CI runs once, even if that fails."""
    with ThreadPoolExecutor(1) as pool:

        def run(name):
            with Forge() as forge:
                return RUNNERS[name](tmp_path_factory.mktemp(name) / "run", change, forge), forge

        started = functools.cache(lambda name: pool.submit(run, name))
        yield lambda name: started(name).result()


@each_ci
def test_a_run_attaches_records_that_say_who_and_which_commit(name, ran, change):
    outcome, _ = ran(name)
    assert outcome.statuses("pass") == {"shop/raw/clean": "passed", "shop/model/priced": "passed"}
    folder = outcome.folder("pass")
    assert {"summary.md", "junit.xml", "code-quality.json"} <= {p.name for p in folder.iterdir()}
    for task in outcome.report("pass")["tasks"]:
        record = json.loads((folder / task["record"]).read_text())
        expected = {"platform": name, "job_run_id": "9001", "git_branch": "feature/prices"}
        assert (
            record["environment"]["identity"].items()
            >= {**expected, "git_commit": change.merge}.items()
        )
        assert record["variables"]["note"] == scenario.AWKWARD


@each_ci
def test_a_failing_run_fails_the_job_and_still_attaches_its_results(name, ran):
    outcome, _ = ran(name)
    assert outcome.code != 0
    assert outcome.statuses("fail") == {"bad/raw/spy": "failed", "bad/model/after": "blocked"}
    # Any other cause is the task's own search for tokens and runner files finding one.
    assert "No rows for ***" in json.dumps(outcome.report("fail")["findings"])


@each_ci
def test_an_export_attaches_its_jobs_and_release(name, ran):
    outcome, _ = ran(name)
    folder, report = outcome.folder("export"), outcome.report("export")
    assert report["status"] == "passed"
    assert all((folder / task["exports"][0]).is_file() for task in report["tasks"])
    assert report["release_id"] in (folder / "exports/release.json").read_text()


@each_ci
def test_a_check_of_a_shallow_clone_comments_on_what_changed(name, ran, change):
    outcome, forge = ran(name)
    report = outcome.report("check")
    assert (report["status"], report["base_commit"]) == ("passed", change.base)
    (task,) = (task for task in report["tasks"] if task["why"] == "changed")
    assert (task["id"], task["diffs"][0]["added"] + task["diffs"][0]["changed"]) == (
        "shop/model/priced",
        1,
    )
    (comment,) = forge.ours
    assert "priced" in comment and change.head[:7] in comment


@each_ci
def test_no_secret_is_in_an_artifact_or_comment(name, ran):
    outcome, forge = ran(name)
    files = [p for folder in outcome.artifacts.values() for p in folder.rglob("*") if p.is_file()]
    assert len(files) > 20
    for content in [*(file.read_bytes() for file in files), *map(str.encode, forge.ours)]:
        assert TOKEN.encode() not in content and scenario.PASSWORD.encode() not in content
    assert TOKEN not in outcome.log


def test_the_reports_agree_but_for_identity_and_times(ran):
    def essence(report):
        varies = ("seconds", "record", "log", "correlation_id")
        tasks = [{k: v for k, v in task.items() if k not in varies} for task in report["tasks"]]
        found = [(f["rule"], f["task"], f["file"], f["line"]) for f in report["findings"]]
        return report["status"], report["release_id"], tasks, found

    for call in CALLS:
        first, *others = (essence(ran(name)[0].report(call)) for name in RUNNERS)
        assert others == [first, first]


def test_github_gets_annotations_summaries_and_outputs_and_its_job_back_as_it_was(ran):
    outcome, _ = ran("github-actions")
    ((place, message),) = (e for e in outcome.obeyed("error") if "spy" in e[0].get("file", ""))
    assert place["file"] == "pipelines/bad/raw/spy/transformations.py" and int(place["line"]) > 1
    assert "No rows for" in message
    assert not [text for _, text in outcome.obeyed("error") if text.startswith("forged")]
    summaries = [text for _, text in outcome.obeyed("summary")]
    assert all(any(word in text for text in summaries) for word in ("thandi", "priced", "No rows"))
    outputs = json.loads(re.search(r"OUTPUTS (\{.*)", outcome.log)[1])
    assert [outputs[name]["status"] for name in CALLS] == ["passed", "failed", "passed", "passed"]
    assert json.loads(outputs["pass"]["tasks"]) == ["shop/raw/clean", "shop/model/priced"]
    assert json.loads(outputs["pass"]["matrix"]) == {"shard": ["1/1"]}
    assert outputs["export"]["release-id"] == outcome.report("export")["release_id"]
    assert outputs["fail"]["artifact-name"] == "fail" and outputs["fail"]["artifact-url"]
    assert len({outputs[name]["out"] for name in CALLS}) == len(CALLS)
    assert "As found" in outcome.log, outcome.log[-5000:]


def test_gitlab_gets_sections_and_a_dotenv_report(ran):
    outcome, _ = ran("gitlab-ci")
    assert re.search(r"(ubunye_\w+)_started\n.*lake/clean\n.*\1 took", outcome.log)
    assert "forged" in outcome.log and "\x1b" not in outcome.log
    lines = (outcome.folder("export") / "outputs.env").read_text().splitlines()
    assert f"UBUNYE_RELEASE_ID={outcome.report('export')['release_id']}" in lines
    assert {"UBUNYE_STATUS=passed", "UBUNYE_OUT=ubunye-out/export"} <= set(lines)


def test_azure_gets_issues_summaries_variables_and_a_resolved_thread(ran):
    outcome, forge = ran("azure-pipelines")
    places = [p["sourcepath"] for p, _ in outcome.obeyed("task.logissue") if p["type"] == "error"]
    assert places == ["pipelines/bad/raw/spy/transformations.py"]
    variables = [(p["variable"], text) for p, text in outcome.obeyed("task.setvariable")]
    assert [text for name, text in variables if name == "status"] == [
        "passed",
        "passed",
        "failed",
        "passed",
    ]
    assert "forged" not in dict(variables)
    assert (
        len(outcome.obeyed("task.uploadsummary")) == 4
        and len(outcome.obeyed("results.publish")) == 1
    )
    assert [p["result"] for p, _ in outcome.obeyed("task.complete")] == ["Failed"]
    assert forge.comments[0]["status"] == 2
