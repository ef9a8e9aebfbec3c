"""Which commits a run names."""

import json

import pytest


@pytest.mark.parametrize("ci", ["github", "gitlab", "azure"])
def test_a_run_on_a_pull_request_keeps_both_commits(repo, tmp_path, ci):
    repo.task("u/p/t")
    head, merge = repo.commit(), repo.commit("Merge")
    (event := tmp_path / "event.json").write_text(
        json.dumps({"pull_request": {"number": 7, "head": {"sha": head}}})
    )
    env = {
        "github": {"GITHUB_ACTIONS": "true", "GITHUB_SHA": merge, "GITHUB_EVENT_PATH": str(event)},
        "gitlab": {
            "GITLAB_CI": "true",
            "CI_COMMIT_SHA": merge,
            "CI_MERGE_REQUEST_IID": "7",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head,
        },
        "azure": {
            "TF_BUILD": "True",
            "BUILD_SOURCEVERSION": merge,
            "SYSTEM_PULLREQUEST_SOURCECOMMITID": head,
        },
    }[ci]
    result = repo.ci("run", "--out", "ubunye-out", env={**env, "TMPDIR": str(tmp_path)})
    identity = result.record("u/p/t")["environment"]["identity"]
    assert (identity["head_commit"], identity["git_commit"]) == (head, merge)
    assert result.report["head_commit"] == head
    labelled = f"head commit `{head[:7]}` · checkout `{merge[:7]}`"
    assert labelled in (result.out / "summary.md").read_text()
