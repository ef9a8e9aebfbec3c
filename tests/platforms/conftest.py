import json
import os

import pytest
from runners.forge import TOKEN, Forge

from ubunye_ci import platforms
from ubunye_ci.platforms import api


@pytest.fixture
def forge(monkeypatch):
    monkeypatch.setattr(api, "PAUSE", 0)
    with Forge() as server:
        yield server


@pytest.fixture
def variables(forge, tmp_path):
    """The variables of pull request 7 on a CI, whose API is the forge."""

    def of(ci, payload=None, **more):
        (tmp_path / "event.json").write_text(
            json.dumps({"number": 7} if payload is None else payload)
        )
        return {
            "github": {
                "GITHUB_ACTIONS": "true",
                "GITHUB_API_URL": forge.url,
                "GITHUB_EVENT_NAME": "pull_request",
                "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
                "GITHUB_OUTPUT": str(tmp_path / "output"),
                "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
                "GITHUB_REPOSITORY": "acme/shop",
                "GITHUB_RUN_ID": "100",
                "RUNNER_TEMP": str(tmp_path),
                "UBUNYE_CI_INPUT_TOKEN": TOKEN,
            },
            "gitlab": {
                "GITLAB_CI": "true",
                "CI_API_V4_URL": forge.url,
                "CI_PIPELINE_ID": "100",
                "CI_PROJECT_DIR": str(tmp_path),
                "CI_PROJECT_ID": "43",
                "CI_MERGE_REQUEST_PROJECT_ID": "42",
                "CI_MERGE_REQUEST_IID": "7",
                "UBUNYE_CI_TOKEN": TOKEN,
            },
            "azure": {
                "TF_BUILD": "True",
                "AGENT_TEMPDIRECTORY": str(tmp_path),
                "SYSTEM_COLLECTIONURI": f"{forge.url}/",
                "SYSTEM_TEAMPROJECT": "Data Team",
                "BUILD_BUILDID": "100",
                "BUILD_REPOSITORY_ID": "r1",
                "SYSTEM_PULLREQUEST_PULLREQUESTID": "7",
                "SYSTEM_ACCESSTOKEN": TOKEN,
            },
            None: {},
        }[ci] | more

    return of


@pytest.fixture
def enter(variables):
    """Enter a platform afresh, as a new process would."""
    before = dict(os.environ)

    def reset():
        os.environ.clear()
        os.environ.update(before)
        platforms.enter.cache_clear()

    def start(ci, payload=None, **more):
        reset()
        os.environ.update(variables(ci, payload, **more))
        return platforms.enter()

    yield start
    reset()
