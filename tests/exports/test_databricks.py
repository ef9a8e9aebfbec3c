"""Jobs against Databricks' own models; the launcher under a simulated Databricks."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml
from support.exports import HOSTILE, probe, records
from support.tools import ROOT

from ubunye_ci.exports import needs

COMPUTE = {
    "serverless": {"environment_version": 4, "run_as": {"service_principal_name": "etl"}},
    "existing": {"cluster_id": "0101-abc", "libraries": [{"jar": "/Volumes/a/b/c.jar"}]},
    "new": {
        "node_type_id": "i3.xlarge",
        "num_workers": "{{ 1 + 2 }}",
        "aws_attributes": {"availability": "SPOT"},
        "spark_env_vars": {"DB_PASSWORD": "{{secrets/etl/db}}", "DEBUG": False},
        "email_notifications": {"on_failure": ["data@example.com"]},
    },
    "single": {"node_type_id": "i3.xlarge", "num_workers": 0},
    "scaling": {
        "new_cluster": {"instance_pool_id": "p", "autoscale": {"min_workers": 1, "max_workers": 4}}
    },
}
# How a wheel task is started: by its entry point, with no arguments, in some other folder.
START = """
import sys, tomllib
from importlib.metadata import EntryPoint
scripts = tomllib.load(open(sys.argv[1], "rb"))["project"]["scripts"]
entry = EntryPoint(sys.argv[2], scripts[sys.argv[2]], "console_scripts")
sys.argv = sys.argv[2:]
try:
    entry.load()()
except SystemExit:
    raise AssertionError("an exit may count as a failure, or be lost")
""".replace(
    "import sys, tomllib",
    "import sys, tomllib" if sys.version_info >= (3, 11) else "import sys, tomli as tomllib",
)


def section(**more):
    return {
        "type": "databricks",
        "schedule": "30 2 * * 1",
        "owner": "data",
        "tags": ["shop"],
        **more,
    }


def job_in(result, name):
    return json.loads((result.out / f"exports/databricks/{name}.json").read_text())


def resource_in(result, name):
    text = (result.out / f"exports/databricks/resources/{name}.job.yml").read_text()
    return yaml.safe_load(text)["resources"]["jobs"][name]


def launch(job, folder, cwd, target="prod", attempt=1, references=(), **parameters):
    """Simulated: fill in references as a bundle and then Databricks would, and start the task."""
    deployed = {
        "workspace.file_path": str(folder),
        "bundle.git.commit": "c0ffee" * 6 + "c0ff",
        "bundle.git.branch": "feature/x",
        "bundle.target": target,
    }
    job = json.loads(re.sub(r"\$\{(.*?)\}", lambda found: deployed[found[1]], json.dumps(job)))
    parameters = {p["name"]: p["default"] for p in job["parameters"]} | parameters
    known = {
        **{f"job.parameters.{name}": value for name, value in parameters.items()},
        "job.id": "11",
        "job.run_id": "22",
        "task.name": job["tasks"][0]["task_key"],
        "task.execution_count": str(attempt),
        "job.trigger.time.timestamp_ms": "1783985400000",  # 2026-07-13 23:30 UTC
        "job.start_time.timestamp_ms": "1784985400000",
        **dict(references),
    }
    wheel = job["tasks"][0]["python_wheel_task"]
    words = [
        re.sub(
            r"\{\{(.*?)\}\}", lambda f: known.get(f[1]) if known.get(f[1]) is not None else f[0], w
        )
        for w in wheel["parameters"]
    ]
    command = [
        sys.executable,
        "-c",
        START,
        ROOT / "pyproject.toml",
        wheel["entry_point"],
        *words,
        "--theirs=1",
    ]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "src")}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def test_databricks_reads_every_job_with_no_field_lost(repo, export, tmp_path):
    repo.write("requirements.txt", "scipy>=1.13  # stats\n-r more.txt\n")
    repo.write("more.txt", "pyspark==4.0.0\nrapidfuzz==3.9.0 \\\n  --hash=sha256:00\n")
    repo.settings(
        backend="spark",
        requirements=["requirements.txt"],
        spark={"packages": ["org.postgresql:postgresql:42.7.3"]},
    )
    for name, compute in COMPUTE.items():
        more = {"timeout": "1h", "email": "a@example.com", "timezone": "Africa/Johannesburg"}
        engine = {"spark_conf": {"spark.driver.memory": "8g", "spark.master": "local[2]"}}
        repo.task(
            f"shop/{name}/task",
            writes=f"lake/{name}",
            ENGINE=engine,
            ORCHESTRATION=section(databricks=compute, **more),
        )
    repo.task("shop/z/last", reads="lake/new", ORCHESTRATION={"type": "databricks", "retries": 0})
    result = export()
    assert result.code == 0, result.text
    jobs = {name: job_in(result, f"ubunye_shop__{name}__task") for name in COMPUTE}
    resources = [resource_in(result, f"ubunye_shop__{name}__task") for name in COMPUTE]
    group = job_in(
        export("--group", "--install", "/Volumes/a/b/ubunye_ci-1-py3-none-any.whl"), "ubunye_shop"
    )
    everything = [*jobs.values(), *resources, group]
    (tmp_path / "jobs.json").write_text(json.dumps(everything))

    assert probe("databricks", tmp_path / "jobs.json") == everything

    packages = [
        "ubunye-ci @ git+https://github.com/ubunye/action@v1",
        needs.ENGINE,
        "scipy>=1.13",
        "rapidfuzz==3.9.0",
    ]
    assert jobs["serverless"]["environments"][0]["spec"] == {
        "environment_version": "4",
        "dependencies": packages,
    }
    (task,) = jobs["existing"]["tasks"]
    assert (task["existing_cluster_id"], task["max_retries"], task["timeout_seconds"]) == (
        "0101-abc",
        2,
        3600,
    )
    assert task["libraries"] == [
        *({"pypi": {"package": name}} for name in packages),
        {"maven": {"coordinates": "org.postgresql:postgresql:42.7.3"}},
        {"jar": "/Volumes/a/b/c.jar"},
    ]
    cluster = jobs["new"]["job_clusters"][0]["new_cluster"]
    assert (cluster["num_workers"], cluster["spark_conf"]) == (3, {"spark.driver.memory": "8g"})
    assert cluster["spark_env_vars"] == {"DB_PASSWORD": "{{secrets/etl/db}}", "DEBUG": "false"}
    assert jobs["new"]["tags"] == {"shop": "", "owner": "data"}
    assert jobs["new"]["schedule"]["quartz_cron_expression"] == "0 30 2 ? * MON"
    tasks = {task["task_key"]: task for task in group["tasks"]}
    assert tasks["shop__z__last"]["depends_on"] == [{"task_key": "shop__new__task"}]
    assert tasks["shop__z__last"]["disable_auto_optimization"]
    assert tasks["shop__new__task"]["libraries"][0] == {
        "whl": "/Volumes/a/b/ubunye_ci-1-py3-none-any.whl"
    }


@pytest.fixture
def targeted(repo, export):
    targets = {
        name: {"mode": name.upper(), "environment": {"LAKE": f"lake/{name}"}}
        for name in ("test", "prod")
    }
    repo.settings(run_records="records", deploy_targets=targets)
    repo.task(
        "shop/stage/orders",
        writes="{{ env.LAKE | default('lake/dev') }}/{{ mode }}/{{ dt }}",
        body='frame = frame.assign(note=self.config["CONFIG"]["transform"]["params"]["note"])',
        CONFIG={"transform": {"params": {"note": "{{ note }}"}}},
        ORCHESTRATION=section(timezone="Asia/Tokyo", dt_offset=-2, owner=HOSTILE),
    )
    result = export("--var", f"note={HOSTILE}")
    assert result.code == 0, result.text
    return result


def test_the_launcher_records_databricks_and_the_bundles_commit(repo, targeted, tmp_path):
    job = resource_in(targeted, "ubunye_shop__stage__orders")
    (repo.root / "release.json").write_bytes((targeted.out / "exports/release.json").read_bytes())

    for attempt in (1, 2):
        done = launch(job, repo.root, tmp_path, attempt=attempt)
        assert done.returncode == 0, done.stdout + done.stderr

    assert [row["note"] for row in repo.rows("lake/prod/PROD/2026-07-12")] == [HOSTILE] * 3
    first, second = (record["environment"] for record in records(repo.root / "records"))
    assert first["identity"] | {"workspace": None, "run_by": None} == {
        "platform": "databricks",
        "job_id": "11",
        "job_run_id": "22",
        "task_key": "shop__stage__orders",
        "git_commit": "c0ffee" * 6 + "c0ff",
        "git_branch": "feature/x",
        "deploy_target": "prod",
        "workspace": None,
        "run_by": None,
    }
    assert first["correlation"]["deployment_id"]
    assert first["correlation"]["correlation_id"] != second["correlation"]["correlation_id"]
    bundle = yaml.safe_load((targeted.out / "exports/databricks/databricks.yml").read_text())
    assert set(bundle["targets"]) == {"test", "prod"}
    assert (
        re.fullmatch(r"[\w +=.:/@-]+", job["tags"]["owner"])
        and "export-tag-changed" in targeted.rules
    )


def test_job_parameters_choose_the_date_mode_and_store(repo, targeted, tmp_path):
    job = resource_in(targeted, "ubunye_shop__stage__orders")
    given = {"dt": "2025-01-02", "ubunye_mode": "FIX", "ubunye_run_records": str(tmp_path / "kept")}
    assert launch(job, repo.root, tmp_path, target="test", **given).returncode == 0
    assert len(repo.rows("lake/test/FIX/2025-01-02")) == 3
    assert len(records(tmp_path / "kept")) == 1


def test_the_launcher_fails_when_it_cannot_do_the_work(repo, targeted, tmp_path):
    job = resource_in(targeted, "ubunye_shop__stage__orders")
    unknown = dict.fromkeys(["job.trigger.time.timestamp_ms", "job.start_time.timestamp_ms"])
    for said, done in {
        "The code is not in": launch(job, tmp_path / "nowhere", tmp_path),
        "no deploy target 'dev'": launch(job, repo.root, tmp_path, target="dev"),
        "did not say when": launch(job, repo.root, tmp_path, references=unknown),
    }.items():
        assert done.returncode and said in done.stderr and "AssertionError" not in done.stderr
    assert not (repo.root / "lake").exists()


def test_a_teams_own_bundle_is_left_alone(repo, export):
    repo.task("a/b/c", ORCHESTRATION=section())
    own = repo.write("databricks.yml", "bundle: {name: ours}\n")
    assert "export-own-file-kept" in export("databricks", "-o", ".").rules
    assert own.read_text() == "bundle: {name: ours}\n"
    assert (repo.root / "resources/ubunye_a__b__c.job.yml").exists()


@pytest.mark.parametrize(
    ("compute", "rule", "said"),
    [
        (
            {"node_type_id": "x", "num_worker": 2},
            "export-unused-field",
            "Did you mean 'num_workers'",
        ),
        ({"cluster_id": "x", "num_workers": 2}, "export-not-carried", "leaves out num_workers"),
        ({"num_workers": 2}, "invalid-orchestration", "needs node_type_id"),
        ({"node_type_id": "x", "num_workers": "two"}, "invalid-orchestration", "valid integer"),
        (
            {"cluster_id": "{{ env.HOME }}"},
            "invalid-orchestration",
            "needs HOME before the job runs",
        ),
    ],
)
def test_cluster_settings_that_cannot_work_are_named(repo, export, compute, rule, said):
    repo.task("a/b/c", ORCHESTRATION=section(databricks=compute))
    assert said in export().finding(rule)["message"]
