"""A collector gets the events and metrics, and can neither fail nor hold up a call."""

import os
from unittest import mock

import pytest
from evidence import made
from evidence.collector import Collector

from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import openlineage, projections

OK = (200, {}, b"{}")


@pytest.fixture
def evidence(repo, tmp_path):
    repo.task(made.TASK)
    deployed = made.deploy(repo)
    made.keep(tmp_path / "store", made.record(repo.root, deployed, made.airflow()))
    return made.judged(tmp_path / "store", deployed)


def send(evidence, env, seconds=60):
    with mock.patch.dict(os.environ, env):
        return projections.send(evidence, Redactor(), seconds)


def test_the_standard_variables_give_the_paths_headers_and_resource(evidence, tmp_path):
    (tmp_path / "netrc").write_text("default login a password b")
    env = {
        "NETRC": str(tmp_path / "netrc"),
        "OPENLINEAGE_API_KEY": "lineage-key",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20abc==, x-team = data",
        "OTEL_RESOURCE_ATTRIBUTES": "team=data,db.password=hush-hush",
    }
    with Collector() as collector:
        assert send(evidence, {**collector.variables, **env}) == []
    assert collector.bodies("/api/v1/lineage") == openlineage.runs(evidence)[0]
    headers = {path: (h["Authorization"], h["x-team"]) for path, h, _ in collector.requests}
    assert headers == {
        "/api/v1/lineage": ("Bearer lineage-key", None),
        "/v1/metrics": ("Basic abc==", "data"),
    }
    resource = collector.bodies("/v1/metrics")[0]["resourceMetrics"][0]["resource"]
    assert [a["value"]["stringValue"] for a in resource["attributes"]] == [
        "ubunye-ci",
        "data",
        "***",
    ]


@pytest.mark.parametrize("off", [{"OTEL_SDK_DISABLED": "True"}, {"OTEL_METRICS_EXPORTER": "none"}])
def test_the_standard_switches_stop_the_sending(evidence, off):
    with Collector() as collector:
        assert send(evidence, {**collector.variables, "OPENLINEAGE_DISABLED": "true", **off}) == []
    assert collector.requests == []


def test_a_passing_fault_is_retried_and_the_events_keep_their_order(evidence):
    with Collector((429, {"Retry-After": "0"}, b""), OK, (503, {}, b""), OK) as collector:
        assert send(evidence, {"OPENLINEAGE_URL": collector.url}) == []
    kinds = [event["eventType"] for event in collector.bodies("/api/v1/lineage")]
    assert kinds == ["START", "START", "COMPLETE", "COMPLETE"]


@pytest.mark.parametrize(
    ("answer", "said", "tries"),
    [
        ((500, {}, b""), "HTTP 500", 1),
        ((503, {}, b""), "HTTP 503", 3),
        ((429, {"Retry-After": "3600"}, b""), "HTTP 429", 1),
        ((307, {"Location": "/elsewhere"}, b""), "HTTP 307", 1),
        ((200, {}, b'{"partialSuccess": {"rejectedDataPoints": "2"}}'), "rejected", 1),
        ("hang up", "could not be reached", 1),
        ("flood", "HTTP 500", 1),
    ],
)
def test_a_collector_that_fails_is_one_warning_without_its_address(evidence, answer, said, tries):
    with Collector(answer) as collector:
        env = {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{collector.url}/own?key=hush"}
        (finding,) = send(evidence, env)
    assert (finding.severity, said in finding.message) == ("warning", True)
    assert "hush" not in finding.message
    assert [path for path, *_ in collector.requests] == ["/own?key=hush"] * tries


@pytest.mark.parametrize("answer", ["stall", "trickle"])
def test_a_collector_that_never_finishes_is_left_behind(evidence, answer):
    with Collector(answer) as collector:
        findings = send(evidence, collector.variables, seconds=0.3)
    assert ["did not finish in 0.3 s" in finding.message for finding in findings] == [True, True]


def test_an_address_that_is_no_url_is_a_warning(evidence):
    (finding,) = send(evidence, {"OPENLINEAGE_URL": "not a url"})
    assert "OPENLINEAGE_URL could not be reached" in finding.message
