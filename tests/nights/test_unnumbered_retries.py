"""GitLab before 19.3, whose variables do not tell a retry from a first attempt. Its API is simulated."""

import pytest
from nights.week import count
from runners.forge import TOKEN, Forge


@pytest.mark.parametrize(
    ("tokens", "rows"),
    [
        ({"CI_JOB_TOKEN": TOKEN}, 3),
        ({"CI_JOB_TOKEN": "not-allowed-here", "UBUNYE_CI_TOKEN": TOKEN}, 3),
        ({"CI_JOB_TOKEN": "not-allowed-here"}, 6),
    ],
)
def test_the_api_tells_a_retry(week, tokens, rows):
    with Forge() as forge:
        jobs = forge.documents["/projects/42/pipelines/7/jobs"] = [{"name": "other"}]
        week.env = {
            **tokens,
            "NO_PROXY": "127.0.0.1",
            "GITLAB_CI": "true",
            "CI_API_V4_URL": forge.url,
            "CI_PROJECT_ID": "42",
            "CI_PIPELINE_ID": "7",
            "CI_JOB_NAME": "night",
        }
        results = []
        for _ in range(2):
            jobs.append({"name": "night"})
            results.append(week.run("--dt", "2026-07-01"))
        assert all(query["include_retried"] == "true" for *_, query in forge.requests)
    first, retry = results
    assert (first.code, first.rules) == (0, ["no-lasting-store"])
    assert retry.rules == ["batch-unguarded" if rows == 3 else "no-lasting-store"]
    assert count(week.lake) == rows
