import pytest

from ubunye_ci.platforms.base import Base

A, B, ZEROS = "a" * 40, "b" * 40, "0" * 40
PULL = {
    "number": 7,
    "base": {"sha": A, "ref": "main"},
    "head": {"sha": B, "repo": {"full_name": "Acme/Shop"}},
}


@pytest.mark.parametrize(
    ("event", "payload", "base", "number"),
    [
        ("pull_request", {"pull_request": PULL}, Base(A, "main", merged=True), 7),
        ("pull_request_target", {"pull_request": PULL}, Base(A, "main"), 7),
        (
            "merge_group",
            {"merge_group": {"base_sha": A, "base_ref": "refs/heads/main"}},
            Base(A, "main"),
            None,
        ),
        ("push", {"before": A}, Base(A, pushed=True), None),
        ("push", {"before": ZEROS}, Base(), None),
        ("schedule", [], Base(), None),
    ],
)
def test_githubs_base_comes_from_the_event(enter, event, payload, base, number):
    facts = enter("github", payload, GITHUB_EVENT_NAME=event).facts
    assert (facts.base, facts.pull_request, facts.privileged_fork) == (base, number, False)


@pytest.mark.parametrize("origin", [{"full_name": "stranger/shop"}, None])
def test_a_fork_is_privileged_only_in_events_that_hold_secrets(enter, origin):
    payload = {
        "pull_request": {"head": {"repo": origin}},
        "workflow_run": {"head_repository": origin},
    }
    events = ("pull_request", "pull_request_target", "workflow_run")
    assert [
        enter("github", payload, GITHUB_EVENT_NAME=e).facts.privileged_fork for e in events
    ] == [False, True, True]


@pytest.mark.parametrize(
    ("ci", "given", "branch"),
    [
        (
            "github",
            {"GITHUB_REF": "refs/pull/7/merge", "GITHUB_HEAD_REF": "feature/x"},
            "feature/x",
        ),
        ("github", {"GITHUB_REF": "refs/heads/feature/x", "GITHUB_HEAD_REF": ""}, "feature/x"),
        ("github", {"GITHUB_REF": "refs/tags/v1", "GITHUB_REF_NAME": "v1"}, None),
        ("gitlab", {"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "feature/x"}, "feature/x"),
        ("gitlab", {"CI_COMMIT_TAG": "v1", "CI_COMMIT_REF_NAME": "v1"}, None),
        (
            "azure",
            {"BUILD_SOURCEBRANCH": "refs/heads/feature/x", "BUILD_SOURCEBRANCHNAME": "x"},
            "feature/x",
        ),
        ("azure", {"BUILD_SOURCEBRANCH": "refs/tags/v1"}, None),
        (
            None,
            {"JENKINS_URL": "x", "BRANCH_NAME": "PR-7", "CHANGE_BRANCH": "feature/x"},
            "feature/x",
        ),
        (None, {"CI": "true", "GIT_BRANCH": "origin/feature/x"}, "feature/x"),
    ],
)
def test_the_branch_is_the_whole_source_branch(enter, ci, given, branch):
    assert enter(ci, **given).facts.git_branch == branch


@pytest.mark.parametrize(
    ("given", "base"),
    [
        ({"CI_COMMIT_BEFORE_SHA": ZEROS, "CI_PIPELINE_SOURCE": "push"}, Base()),
        ({"CI_COMMIT_BEFORE_SHA": A, "CI_PIPELINE_SOURCE": "schedule"}, Base()),
        ({"CI_COMMIT_BEFORE_SHA": A, "CI_PIPELINE_SOURCE": "push"}, Base(A, pushed=True)),
        ({"CI_COMMIT_BEFORE_SHA": ZEROS, "CI_MERGE_REQUEST_DIFF_BASE_SHA": A}, Base(A)),
        (
            {
                "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train",
                "CI_MERGE_REQUEST_DIFF_BASE_SHA": A,
                "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": B,
            },
            Base(B, merged=True),
        ),
    ],
)
def test_gitlabs_base_fits_the_kind_of_pipeline(enter, given, base):
    assert enter("gitlab", **given).facts.base == base


@pytest.mark.parametrize(
    ("provider", "identifier", "number", "expected"),
    [
        ("TfsGit", "7", "", 7),
        ("GitHub", "540266026", "89", 89),
        ("GitHub", "5", "", None),
        ("TfsGit", "$(System.X)", "", None),
    ],
)
def test_azures_pull_request_number_fits_the_host(enter, provider, identifier, number, expected):
    given = {
        "SYSTEM_PULLREQUEST_PULLREQUESTID": identifier,
        "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER": number,
    }
    assert (
        enter("azure", BUILD_REPOSITORY_PROVIDER=provider, **given).facts.pull_request == expected
    )


def test_parallel_jobs_shard_but_the_legs_of_a_matrix_do_not(enter):
    numbered = {"CI_NODE_INDEX": "2", "CI_NODE_TOTAL": "3"}
    assert enter("gitlab", CI_JOB_NAME="run 2/3", **numbered).facts.shard == (2, 3)
    assert enter("gitlab", CI_JOB_NAME="run: [north, PROD]", **numbered).facts.shard is None
    numbered = {"SYSTEM_JOBPOSITIONINPHASE": "2", "SYSTEM_TOTALJOBSINPHASE": "3"}
    assert enter("azure", SYSTEM_JOBNAME="Job2", **numbered).facts.shard == (2, 3)
    assert enter("azure", SYSTEM_JOBNAME="north", **numbered).facts.shard is None


def test_a_batched_push_on_azure_starts_at_the_last_green_push(enter, forge, capsys):
    builds = [(101, "batchedCI", "newer"), (99, "schedule", "nightly"), (98, "individualCI", A)]
    listed = [
        {"id": number, "reason": reason, "sourceVersion": commit}
        for number, reason, commit in builds
    ]
    push = {
        "BUILD_REASON": "BatchedCI",
        "SYSTEM_DEFINITIONID": "3",
        "BUILD_SOURCEBRANCH": "refs/heads/main",
    }
    platform = enter("azure", **push)
    platform.look_up_base()
    assert (
        platform.facts.base == Base()
        and "Could not find the last successful" in capsys.readouterr().out
    )
    forge.documents["/Data%20Team/_apis/build/builds"] = {"value": listed}
    platform.look_up_base()
    assert platform.facts.base == Base(A, pushed=True)
    assert (
        forge.requests[-1][2].items()
        >= {"branchName": "refs/heads/main", "resultFilter": "succeeded"}.items()
    )


def test_each_ci_says_when_the_run_was_created_or_that_it_cannot(enter, forge):
    assert enter("github").run_created_at() is None
    forge.documents["/repos/acme/shop/actions/runs/100"] = {"created_at": "2026-07-13T23:59:00Z"}
    assert enter("github").run_created_at() == "2026-07-13T23:59:00Z"
    assert (
        enter("gitlab", CI_PIPELINE_CREATED_AT="2026-07-13T23:59:00Z").run_created_at()
        == "2026-07-13T23:59:00Z"
    )
    started = enter("azure", SYSTEM_PIPELINESTARTTIME="2026-07-13 20:59:00-03:00").run_created_at()
    assert started == "2026-07-13T20:59:00-03:00"
