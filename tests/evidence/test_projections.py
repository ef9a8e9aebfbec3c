"""Each projection is read by its format's own library."""

import json
import subprocess
import uuid
from pathlib import Path

import jsonschema
import pytest
from evidence import made
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from support.tools import ROOT, oracle

from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import openlineage, otlp, projections, prometheus
from ubunye_ci.evidence.model import Evidence

HOSTILE = st.lists(
    st.sampled_from(['"', "\\", "\n", "\r", "{}", "a=", ",", "# TYPE", " ", "é", "\\n", "$(x)"]),
    min_size=1,
).map("".join)


@pytest.fixture
def evidence(repo, tmp_path):
    """A failed try; then a retry whose first pod was killed."""
    repo.task(made.TASK)
    repo.commit()
    deployed = made.deploy(repo)
    for minute, (attempt, status) in enumerate([(1, "error"), (2, "interrupted"), (2, "success")]):
        env = made.airflow(attempt, UBUNYE_POD_UID=f"pod-{minute}")
        error = None if status == "success" else "It broke."
        record = made.record(repo.root, deployed, env, minute=minute, status=status, error=error)
        made.keep(tmp_path / "store", record, finished=status != "interrupted")
    return made.judged(tmp_path / "store", deployed, "advisory")


def points(request):
    parsed = json_format.Parse(json.dumps(request), ExportMetricsServiceRequest())
    return {
        metric.name: [
            (point, {pair.key: pair.value.string_value for pair in point.attributes})
            for point in metric.gauge.data_points
        ]
        for metric in parsed.resource_metrics[0].scope_metrics[0].metrics
    }


def samples(evidence):
    families = text_string_to_metric_families(prometheus.text(evidence))
    return [sample for family in families for sample in family.samples]


def test_openlineage_has_one_start_and_one_end_for_each_attempt(evidence, repo):
    done = subprocess.run(
        [oracle("openlineage") / "python", Path(__file__).with_name("through_client.py")],
        input="\n".join(json.dumps(e) for run in openlineage.runs(evidence) for e in run),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["eventType"] for event in events] == ["START", "FAIL", "START", "COMPLETE"]
    ids = [uuid.UUID(event["run"]["runId"]) for event in events]
    assert ids[0] == ids[1] != ids[2] == ids[3] and ids[0].version == 5
    facets = [event["run"]["facets"] for event in events]
    assert len({one["parent"]["run"]["runId"] for one in facets}) == 1
    assert facets[1]["errorMessage"]["message"] == "It broke."
    assert facets[3]["ubunye_correlation"]["correlation_id"] == evidence.attempts[2].correlation_id
    (output,) = events[3]["outputs"]
    assert (output["namespace"], output["name"]) == ("file", f"{repo.root}/lake/priced")
    assert output["outputFacets"]["outputStatistics"]["rowCount"] == 3
    assert [field["name"] for field in output["facets"]["schema"]["fields"]] == ["id"]


def test_the_facet_fits_the_schema_that_it_names(evidence):
    facet = openlineage.runs(evidence)[0][0]["run"]["facets"]["ubunye_correlation"]
    schema = ROOT / "schemas" / facet["_schemaURL"].rpartition("/schemas/")[2]
    jsonschema.validate(facet, json.loads(schema.read_text()))


def test_the_orchestrators_own_parent_run_is_used(repo, tmp_path):
    repo.task(made.TASK)
    deployed, parent = made.deploy(repo), str(uuid.uuid4())
    env = made.airflow(OPENLINEAGE_PARENT_ID=f"prod/shop.priced/{parent}")
    made.keep(tmp_path / "store", made.record(repo.root, deployed, env))
    facet = openlineage.runs(made.judged(tmp_path / "store", deployed))[0][0]["run"]["facets"][
        "parent"
    ]
    assert facet["run"] == {"runId": parent}
    assert facet["job"] == {"namespace": "prod", "name": "shop.priced"}


@pytest.mark.parametrize(
    ("block", "named"),
    [
        ({"format": "s3", "path": "s3a://key:hush-hush@lake/a/b/"}, [("s3://lake", "a/b")]),
        ({"format": "s3", "path": "abfss://c@a.net/x?sig=hush"}, [("abfss://c@a.net", "x")]),
        ({"format": "hive", "db_name": "Shop", "tbl_name": "Orders"}, [("hive", "shop.orders")]),
        ({"format": "hive", "sql": "SELECT 1 FROM a.b, c.d"}, [("hive", "a.b"), ("hive", "c.d")]),
        (
            {"format": "jdbc", "url": "jdbc:postgresql://h:5432/db?password=hush", "table": "s.t"},
            [("postgres://h:5432", "db.s.t")],
        ),
        (
            {"format": "jdbc", "url": "jdbc:oracle:thin:me/hush@h:1521:db", "table": "t"},
            [("jdbc", "jdbc:oracle:thin:@h:1521:db/*.t")],
        ),
        ({"format": "rest_api", "url": "https://h/v1/x?key=hush"}, [("https://h", "v1/x")]),
    ],
)
def test_datasets_are_named_without_credentials(repo, tmp_path, block, named):
    repo.task(made.TASK, reads=block)
    deployed = made.deploy(repo)
    path = made.keep(tmp_path / "store", made.record(repo.root, deployed, made.airflow()))
    (attempt,) = made.judged(tmp_path / "store", deployed).attempts
    assert [(data.namespace, data.name) for data in attempt.inputs] == named
    assert "hush" not in path.read_text()


def test_otlp_carries_the_correlation_and_invents_no_trace(evidence):
    found = points(otlp.request(evidence.attempts, {"service.name": "ubunye-ci"}))
    statuses = [
        (a["ubunye.status"], a["ubunye.correlation_id"]) for _, a in found["ubunye.attempt.status"]
    ]
    assert statuses == [(attempt.status, attempt.correlation_id) for attempt in evidence.attempts]
    duration, _ = found["ubunye.attempt.duration"][0]
    assert duration.as_double == 1.5
    assert duration.time_unix_nano == int(made.START.timestamp()) * 10**9 + 1_500_000_000
    assert {point.as_int for point, _ in found["ubunye.attempt.rows"]} == {3}
    assert not any(point.exemplars for listed in found.values() for point, _ in listed)


def test_prometheus_has_the_latest_attempt_and_no_label_that_names_a_run(evidence):
    found = samples(evidence)
    values = {sample.name: sample.value for sample in found}
    assert values["ubunye_task_last_success"] == 1
    assert values["ubunye_task_last_duration_seconds"] == 1.5
    assert values["ubunye_evidence_fully_correlated"] == 0
    labels = {value for sample in found for value in sample.labels.values()}
    words = {"advisory", "error", "interrupted", "success", "input", "output", "source", "result"}
    assert labels == {made.TASK, *words}


def test_every_projection_comes_from_evidence_json_alone(evidence, tmp_path):
    projections.write(evidence, tmp_path / "one", Redactor())
    again = Evidence.model_validate_json((tmp_path / "one/evidence.json").read_text())
    projections.write(again, tmp_path / "two", Redactor())
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("one", "two"))
    assert one == two
    assert one.keys() == {"evidence.json", "openlineage.jsonl", "metrics.otlp.json", "metrics.prom"}


def test_hostile_names_stay_text(evidence):
    attempt = evidence.attempts[-1]
    evidence.attempts = [attempt]
    count = len(samples(evidence))

    @given(HOSTILE, HOSTILE)
    def check(task, block):
        attempt.task, attempt.outputs[0].block = task, block
        found = samples(evidence)
        assert len(found) == count
        assert found[-1].labels == {"task": task, "direction": "output", "block": block}
        _, attributes = points(otlp.request([attempt], {}))["ubunye.attempt.rows"][-1]
        assert (attributes["ubunye.task"], attributes["ubunye.block"]) == (task, block)

    check()
