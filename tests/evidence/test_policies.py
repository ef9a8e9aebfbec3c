"""A mismatch always blocks; a missing observation blocks under `release` alone."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest
from evidence import made
from hypothesis import given
from hypothesis import strategies as st

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import openlineage, otlp, prometheus, release
from ubunye_ci.evidence.model import Evidence
from ubunye_ci.evidence.verify import Verifier
from ubunye_ci.records.record import files_of, parse


@pytest.fixture
def site(repo, tmp_path):
    repo.task(made.TASK)
    repo.task("shop/raw/idle")
    store, deployed = tmp_path / "store", made.deploy(repo)
    store.mkdir()

    def record(env=None, release_file=deployed, **more):
        return made.record(repo.root, release_file, made.airflow() if env is None else env, **more)

    return SimpleNamespace(
        repo=repo,
        store=store,
        release=deployed,
        record=record,
        keep=lambda kept, **more: made.keep(store, kept, **more),
        judge=lambda policy="release", **more: made.judged(store, deployed, policy, **more),
        command=lambda *more: repo.ci("evidence", store, "--release", deployed, *more),
    )


def test_a_failure_and_its_retry_are_tied_to_their_observations(site):
    pod = {"KUBERNETES_SERVICE_HOST": "kubernetes", "UBUNYE_POD_UID": "pod-2"}
    site.keep(site.record(status="error", error="It broke."))
    path = site.keep(retry := site.record(made.airflow(2, **pod), minute=1))
    result = site.command()
    evidence = json.loads((result.out / "evidence/evidence.json").read_text())
    assert (result.code, evidence["status"], evidence["fully_correlated"]) == (0, "passed", True)
    assert (evidence["findings"], evidence["unattempted"]) == ([], ["shop/raw/idle"])
    assert result.statuses == {made.TASK: "passed", "shop/raw/idle": "unchecked"}
    last = evidence["attempts"][1]
    assert last["correlation_id"] == retry["environment"]["correlation"]["correlation_id"]
    assert (last["run_id"], last["pod_uid"]) == (retry["run_id"], "pod-2")
    assert last["record_digest"] == "sha256:" + path.with_suffix(".sha256").read_text()[:64]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def forged_coordinates(site):
    record = site.record()
    record["environment"]["correlation"]["coordinates"]["try_number"] = "9"
    site.keep(record)


def borrowed_correlation(site):
    record = site.record()
    other = site.record(task="shop/raw/idle")
    record["environment"]["correlation"] = other["environment"]["correlation"]
    site.keep(record)


def another_release(site):
    site.keep(site.record())
    site.repo.task("shop/raw/idle", body="frame = frame.head(1)")
    made.deploy(site.repo)


def another_deployment(site):
    site.keep(site.record())
    made.deploy(site.repo, {"dag.py": b"retries = 9"})


def altered_code(site):
    site.repo.task(made.TASK, body="frame = frame.head(1)")
    site.keep(site.record())


def unreleased_task(site):
    site.repo.task("shop/raw/new")
    site.keep(site.record(task="shop/raw/new"))


def altered_record(site):
    edit(site.keep(site.record()), '"row_count": 3', '"row_count": 4')


def cut_record(site):
    site.keep(site.record())
    path = site.keep(site.record())
    path.write_text(path.read_text()[:100])


def huge_record(site):
    site.keep(site.record())
    with site.keep(site.record()).open("ab") as file:
        file.truncate(2**36)


def altered_release(site):
    site.keep(site.record())
    edit(site.release, '"target": "airflow"', '"target": "prefect"')


def release_edited_to_fit_the_code(site):
    name = f"pipelines/{made.TASK}/transformations.py"
    before = release.file_digest(site.repo.root / name)
    site.keep(site.record())
    edit(site.release, before, "sha256:0")


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (forged_coordinates, "correlation-mismatch"),
        (borrowed_correlation, "correlation-mismatch"),
        (another_release, "other-release"),
        (another_deployment, "other-deployment"),
        (altered_code, "pack-differs"),
        (unreleased_task, "task-not-released"),
        (altered_record, "record-altered"),
        (cut_record, "record-damaged"),
        (huge_record, "record-damaged"),
        (altered_release, "release-altered"),
        (release_edited_to_fit_the_code, "release-altered"),
    ],
)
def test_a_mismatch_blocks_under_both_policies(site, spoil, rule):
    spoil(site)
    for policy in ("advisory", "release"):
        evidence = site.judge(policy)
        assert (evidence.status, made.rules(evidence)) == ("failed", {rule: "error"})


MISSING = {
    "no-records": lambda site: None,
    "digest-missing": lambda site: site.keep(site.record(), finished=False),
    "run-missing": lambda site: site.keep(site.record(run_id=None)),
    "pod-uid-missing": lambda s: s.keep(s.record(made.airflow(KUBERNETES_SERVICE_HOST="k"))),
    "correlation-missing": lambda site: site.keep(site.record({})),
    "release-missing": lambda site: site.keep(site.record(release_file=site.store / "absent")),
}


@pytest.mark.parametrize("rule", MISSING)
def test_a_missing_observation_warns_or_blocks_and_is_never_fully_correlated(site, rule):
    MISSING[rule](site)
    advisory, strict = site.judge("advisory"), site.judge("release")
    assert (advisory.status, made.rules(advisory)) == ("passed", {rule: "warning"})
    assert (strict.status, made.rules(strict)) == ("failed", {rule: "error"})
    assert not advisory.fully_correlated and not strict.fully_correlated


def test_result_folders_with_copies_and_reports_are_one_store(site):
    record = site.record()
    made.keep(site.store / "first", {**record, "ended_at": None}, finished=False)
    for name in ("second", "third"):
        made.keep(site.store / name / "records", record)
        (site.store / name / "report.json").write_text('{"command": "run"}')
    evidence = site.judge()
    assert (len(evidence.attempts), evidence.findings) == (1, [])


def test_since_leaves_out_older_releases_but_no_altered_record(site):
    another_release(site)
    site.keep(site.record(minute=10))
    since = made.START + timedelta(minutes=5)
    assert site.judge(since=since).fully_correlated
    edit(site.keep(site.record(minute=11)), "T00:11", "T00:01")
    assert made.rules(site.judge(since=since)) == {"record-altered": "error"}


def test_a_fault_of_every_run_is_one_finding_and_too_many_records_are_refused(site):
    for minute in range(3):
        site.keep(site.record({}, minute=minute))
    (finding,) = site.judge().findings
    assert "and 2 more" in finding.message
    with pytest.raises(Failure, match="--since"):
        site.judge(limit=2)


def test_the_command_exits_by_the_policy_and_the_expected_release(site):
    site.keep(site.record({}))
    right = release.read(site.release).release_id
    assert site.command().code == 1
    assert site.command("--policy", "Advisory", "--expect-release", right).code == 0
    wrong = site.command("--policy", "advisory", "--expect-release", "sha256:0")
    assert (wrong.code, wrong.finding("other-release")["severity"]) == (1, "error")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent", "--release", "../release.json"], "no folder of records"),
        (["../store", "--release", "absent.json"], "no file 'absent.json'"),
        (["../store", "--release", "../release.json", "--since", "monday"], "Write it like"),
        (["../store", "--release", "../release.json", "--out", "../store"], "another folder"),
    ],
)
def test_a_wrong_call_names_its_cause(site, arguments, said):
    result = site.repo.ci("evidence", *arguments)
    assert (result.code, said in result.text, "Traceback" in result.text) == (2, True, False)


def leaves(node, path=()):
    yield path
    for key in node if isinstance(node, dict) else range(len(node)) if type(node) is list else ():
        yield from leaves(node[key], (*path, key))


def test_no_value_anywhere_in_a_record_crashes_or_passes_once_its_digest_is_stale(site):
    whole, released = site.record(), release.read(site.release)
    _, digest = files_of(whole, finished=True).values()
    odd = [None, "", "\ud800\0", -1, 10**30, float("nan"), [], {}, [{}], "0001-01-01T00:00+05:00"]

    @given(st.sampled_from(list(leaves(whole))[1:]), st.sampled_from(odd))
    def check(path, value):
        node = record = json.loads(json.dumps(whole))
        for key in path[:-1]:
            node = node[key]
        node[path[-1]] = value
        join = Verifier(released, "advisory")
        join.add(parse("a.json", json.dumps(record, indent=2).encode(), digest.encode()))
        evidence = join.evidence(Redactor())
        assert (evidence.status == "passed") == (record == whole)
        assert Evidence.model_validate_json(evidence.model_dump_json()) == evidence
        projected = [openlineage.runs(evidence), otlp.request(evidence.attempts, {})]
        assert json.dumps(projected, allow_nan=False) and prometheus.text(evidence).encode()

    check()
