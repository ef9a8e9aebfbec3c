import os
import re

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The suite may itself run in a CI, whose variables must not reach the command under test.
if os.environ.get("CI", "").lower() == "true":
    os.environ["TESTS_REQUIRE_TOOLS"] = "1"
for name in list(os.environ):
    if re.match(r"CI$|CI_|GITHUB_|GITLAB_|RUNNER_|TF_BUILD|BUILD_|UBUNYE_(?!CI_CACHE)", name):
        del os.environ[name]
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"


@pytest.fixture
def repo(tmp_path):
    """An empty git repository to write tasks into and run the command in."""
    from support.repos import Repo

    return Repo(tmp_path / "repo")
