"""`run` itself: what it notes, writes and sends."""

import base64
import json
import shlex
import zipfile
from urllib.parse import quote

from evidence import made
from evidence.collector import Collector
from records import s3
from support.repos import source, target


def evidence_of(result):
    return json.loads((result.out / "evidence/evidence.json").read_text())


def test_a_ci_run_prints_its_id_first_and_its_records_verify_against_a_later_export(repo):
    repo.task(made.TASK, body='print("working")')
    repo.commit()
    env = {"GITLAB_CI": "true", "CI_PIPELINE_ID": "4", "CI_JOB_ID": "9"}
    result = repo.ci("run", "--out", "ubunye-out", env=env)
    (attempt,) = evidence_of(result)["attempts"]
    assert result.stdout.index(attempt["correlation_id"]) < result.stdout.index("working")
    assert (attempt["verdict"], attempt["record"]) == (
        "correlated",
        result.task(made.TASK)["record"],
    )
    assert [column["name"] for column in attempt["outputs"][0]["columns"]] == [
        "order_id",
        "region",
        "cents",
    ]
    (again,) = made.judged(result.out, made.deploy(repo)).model_dump()["attempts"]
    assert again == attempt


def test_an_absent_release_and_a_stalled_collector_only_warn(repo):
    repo.task(made.TASK)
    with Collector("trickle") as collector:
        env = made.airflow(OPENLINEAGE_URL=collector.url)
        result = repo.ci("run", "--release", "absent.json", env=env)
    assert (result.code, len(repo.rows("lake/priced"))) == (0, 3)
    assert {"release-unread", "collector-failed"} <= set(result.rules)
    assert evidence_of(result)["attempts"][0]["problems"] == ["release-missing"]
    assert "lake/priced: 3 rows" in repo.ci("trace", "lake/priced").stdout


def test_no_secret_is_sent_to_a_collector(repo):
    names = ("reference", "environment", "variable", "jdbc", "header", "token", "path")
    secrets = {name: f"canary/{name}+{n}7391" for n, name in enumerate(names)}
    secrets["jdbc"] = "canary-jdbc-7391"
    options = {"header": "true", "password": "secret://env/HELD"}
    leak = f"values = {list(secrets.values())!r}\n"
    leak += "raise ValueError([(v, quote(v, safe=''), b64encode(v.encode())) for v in values])"
    header = "from base64 import b64encode\nfrom urllib.parse import quote"
    repo.task("shop/raw/loud", body=leak, header=header)
    repo.task("shop/raw/held", {**source("data/orders.csv"), "options": options})
    repo.task("shop/raw/path", writes="lake/{{ env.PATH_TOKEN }}/{{ api_key }}")
    url = f"jdbc:postgresql://me:{secrets['jdbc']}@db/shop?password={secrets['jdbc']}"
    repo.task("shop/raw/jdbc", {"format": "jdbc", "url": url, "table": "t"})
    with Collector() as collector:
        headers = {"Authorization": f"Bearer {secrets['header']}"}
        repo.task("shop/raw/rest", {"format": "rest_api", "url": collector.url, "headers": headers})
        env = {
            **collector.variables,
            "GITLAB_CI": "true",
            "CI_PIPELINE_ID": "4",
            "CI_JOB_TOKEN": secrets["token"],
            "CI_JOB_NAME": f"load: [{secrets['environment']}]",
            "DB_PASSWORD": secrets["environment"],
            "HELD": secrets["reference"],
            "PATH_TOKEN": secrets["path"],
        }
        variable = f"api_key={secrets['variable']}"
        result = repo.ci("run", "--var", variable, "-j", "1", "--out", "ubunye-out", env=env)
    assert len(collector.bodies("/api/v1/lineage")) == 10 and collector.bodies("/v1/metrics")
    sent = b"".join(body for *_, body in collector.requests).decode()
    sent += "".join(path.read_text() for path in (result.out / "evidence").iterdir())
    sent += "".join(path.read_text() for path in (result.out / "records").rglob("*.json"))
    assert "ValueError" in sent
    for value in secrets.values():
        for form in (value, quote(value, safe=""), base64.b64encode(value.encode()).decode()):
            assert form not in sent


def test_the_command_that_trace_prints_rebuilds_what_read_the_bad_data(repo):
    repo.task("shop/raw/clean", writes="lake/clean/{{ dt }}", body='frame["cents"] *= 100')
    appended = target("lake/{{ side }} b", "append")
    repo.task("shop/model/it's $(priced)", "lake/clean/{{ dt }}", appended)
    repo.task("shop/mart/totals", "lake/{{ side }} b")
    repo.task("shop/raw/apart")
    flags = ["--dt", "2026-07-13", "--var", "side=a", "--run-records", "../records"]
    assert repo.ci("run", *flags).code == 0
    shown = repo.ci("trace", "lake/clean", "--downstream", *flags[-2:]).stdout
    repo.task("shop/raw/clean", writes="lake/clean/{{ dt }}")
    assert repo.ci("run", "-t", "clean", *flags).code == 0
    result = repo.ci(*shlex.split(shown.splitlines()[-1])[1:])
    assert result.statuses == {"shop/model/it's $(priced)": "passed", "shop/mart/totals": "passed"}
    assert [row["cents"] for row in repo.rows("lake/totals")] == [100, 250, 40]


def test_both_commands_read_a_bucket_with_its_deploy_targets_settings(repo):
    repo.task(made.TASK)
    with s3.moto() as port, s3.Bucket(port) as bucket:
        endpoint = {"AWS_ENDPOINT_URL_S3": bucket.env["AWS_ENDPOINT_URL"]}
        repo.settings(deploy_targets={"prod": {"run_records": bucket.url, "environment": endpoint}})
        env = {**bucket.env, "AWS_ENDPOINT_URL": bucket.env["AWS_ENDPOINT_URL"] + "/elsewhere"}
        given = ["--release", made.deploy(repo), "--deploy-target", "prod"]
        assert repo.ci("run", *given, env={**env, **made.airflow()}).code == 0
        assert evidence_of(repo.ci("evidence", bucket.url, *given, env=env))["fully_correlated"]
        traced = repo.ci("trace", "lake/priced", *given[2:], "--json", env=env)
        assert [entry["rows"] for entry in json.loads(traced.stdout)] == [3]
        bucket.fault = lambda method, path: 403
        refused = repo.ci("evidence", bucket.url, *given, "--policy", "advisory", env=env)
    assert (refused.code, "cannot be used" in refused.text) == (1, True)


def test_a_worker_that_unpacks_the_archive_has_the_released_pack(repo, tmp_path):
    repo.write("prod.txt", "six\n")
    repo.settings(exports={"archive": True}, deploy_targets={"prod": {"requirements": "prod.txt"}})
    repo.task(made.TASK)
    exports = repo.ci("export", "airflow").out / "exports"
    with zipfile.ZipFile(exports / "code.zip") as archive:
        archive.extractall(tmp_path / "worker")
    record = made.record(tmp_path / "worker", exports / "release.json", made.airflow())
    noted = record["environment"]
    assert noted["observed"]["pack_id"] == noted["correlation"]["pack_id"]
