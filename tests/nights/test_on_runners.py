"""Two nights under act and gitlab-ci-local: a fresh checkout for each job, and S3 on loopback."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from nights.week import BODY, DATED, FAULTS, LOAD, Week, count
from records import s3
from runners import act, gitlab
from runners.forge import Forge
from support.repos import target

pytestmark = pytest.mark.slow
SALES, RETURNS = "shop/night/sales", "shop/night/returns"
NIGHT = {"package": "night", "deploy-target": "staging", "jobs": "1"}
BACKFILL = {"tasks": LOAD, "deploy-target": "staging", "dt": "2026-07-01..2026-07-02"}
ALWAYS = {"command": "run", "cache": "false"}


def on_github(folder, repo, forge, jobs, run, attempt, monkeypatch):
    def job(name, inputs):
        step = {"uses": "ubunye/action@v1", "with": {**ALWAYS, **inputs, "artifact-name": name}}
        return {"runs-on": "ubuntu-latest", "steps": [{"uses": "actions/checkout@v7"}, step]}

    monkeypatch.setattr(act, "RUN_ID", run)
    defined = {name: {**job(name, inputs), "env": env} for name, (inputs, env) in jobs.items()}
    workflow = yaml.safe_dump({"name": "Nights", "on": "push", "jobs": defined})
    options = [f"--env=GITHUB_RUN_ATTEMPT={attempt}"]
    return act.run(folder / "act-run", repo, workflow, forge, options=options)


def on_gitlab(folder, repo, forge, jobs, run, attempt, monkeypatch):
    template = {"project": "ubunye/action", "ref": "v1", "file": "gitlab/ubunye.yml"}
    more = {"rules": [{"when": "always"}], **ALWAYS}
    pipeline = {
        "include": [
            {**template, "inputs": {**more, **inputs, "job-name": name}}
            for name, (inputs, _) in jobs.items()
        ],
        **{name: {"variables": env} for name, (_, env) in jobs.items()},
    }
    return gitlab.Instance(folder, repo, forge).run(
        yaml.safe_dump(pipeline), CI_PIPELINE_ID=run, CI_JOB_RETRY_COUNT=attempt - 1
    )


@pytest.mark.parametrize("runner", [on_github, on_gitlab])
def test_no_batch_is_doubled_or_lost(runner, repo, monkeypatch):
    with s3.moto() as port, s3.Bucket(port) as bucket, Forge() as forge:
        week, starts = Week(repo, bucket.url, bucket.env), itertools.count()
        lakes = {name: week.home / name for name in ("staging", "prod")}
        week.task(result=target("{{ env.LAKE }}/orders", "append"))
        repo.task(SALES, writes=target("{{ env.LAKE }}/sales", "append"))
        returns = target("{{ env.LAKE }}/returns", "append")
        repo.task(RETURNS, writes=returns, header=FAULTS, body=BODY, CONFIG=DATED)
        repo.settings(
            run_records=bucket.url,
            tasks={"returns": {"upstream": ["sales"]}},
            deploy_targets={n: {"environment": {"LAKE": str(lake)}} for n, lake in lakes.items()},
        )
        repo.commit()

        def start(run, attempt, **jobs):
            given = {name: (inputs, {**bucket.env, **env}) for name, (inputs, env) in jobs.items()}
            folder = week.home / f"start-{next(starts)}"
            return runner(folder, repo.root, forge, given, run, attempt, monkeypatch)

        def rows(lake="staging"):
            return [count(lakes[lake] / name) for name in ("sales", "returns", "orders")]

        def grid(outcome, job):
            return [task["status"] for task in outcome.report(job)["tasks"]]

        # The night's runner is killed in its second write. Two runners start one backfill at
        # once, and its second date fails.
        rival = BACKFILL, {"MEET": str(week.home / "met"), "RIVALS": "2", "FAIL_ON": "2026-07-02"}
        with ThreadPoolExecutor() as threads:
            other = threads.submit(start, "100", 1, backfill=rival)
            first = start("100", 1, backfill=rival, night=(NIGHT, {"DIE": "1"}))
        firsts = [grid(outcome, "backfill")[0] for outcome in (first, other.result())]
        assert firsts.count("passed") == 1, first.log
        assert first.code and rows() == [3, 3, 3]

        retry = start("100", 2, night=(NIGHT, {}), backfill=({**BACKFILL, "resume": "true"}, {}))
        assert retry.statuses("night") == {SALES: "skipped", RETURNS: "failed"}
        assert retry.report("night")["tasks"][1]["outputs"][0]["state"] == "unknown"
        assert grid(retry, "backfill") == ["skipped", "passed"]
        assert rows() == [3, 3, 6]
        assert week.settle(retry.report("night"), "--written").code == 0

        promoted = {**BACKFILL, "deploy-target": "prod"}
        tomorrow = start("101", 1, night=(NIGHT, {}), backfill=(promoted, {}))
        assert tomorrow.code == 0, tomorrow.log
        assert (rows(), rows("prod")) == ([6, 6, 6], [0, 0, 6])
