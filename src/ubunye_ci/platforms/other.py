"""The variables of Jenkins, Buildkite, CircleCI and whatever else sets CI."""

from __future__ import annotations

from ubunye_ci.platforms.base import Base, CiFacts
from ubunye_ci.platforms.variables import Variables, branch


def read(env: Variables) -> CiFacts | None:
    marked = (env.text("CI") or "false").lower() not in ("false", "0", "no")
    if not (marked or env.text("JENKINS_URL", "BUILDKITE", "CIRCLECI", "TEAMCITY_VERSION")):
        return None
    source = env.text("CHANGE_BRANCH", "BRANCH_NAME", "BUILDKITE_BRANCH", "CIRCLE_BRANCH")
    source = source or (env.text("GIT_BRANCH") or "").removeprefix("origin/")
    tagged = env.text("TAG_NAME", "BUILDKITE_TAG", "CIRCLE_TAG")
    retries = env.number("BUILDKITE_RETRY_COUNT")
    commit = env.commit("GIT_COMMIT", "BUILDKITE_COMMIT", "CIRCLE_SHA1")
    return CiFacts(
        platform="ci",
        job_id=env.text("JOB_NAME", "BUILDKITE_PIPELINE_SLUG", "CIRCLE_JOB", "CI_JOB_NAME"),
        job_run_id=env.text("BUILD_ID", "BUILD_NUMBER", "BUILDKITE_BUILD_ID", "CIRCLE_BUILD_NUM"),
        git_commit=None if commit == "HEAD" else commit,  # as in a Buildkite build made by hand
        git_branch=None if tagged else branch(source),
        attempt=None if retries is None else retries + 1,
        attempt_key=env.text("BUILDKITE_JOB_ID"),
        leg=env.text("BUILDKITE_PARALLEL_JOB", "CIRCLE_NODE_INDEX"),
        use=env.text("STAGE_NAME", "BUILDKITE_STEP_ID"),
        run_url=env.text("BUILD_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL"),
        workspace_folder=env.path("WORKSPACE", "BUILDKITE_BUILD_CHECKOUT_PATH"),
        base=Base(branch=env.text("CHANGE_TARGET", "BUILDKITE_PULL_REQUEST_BASE_BRANCH")),
        default_branch=env.text("BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
        pull_request=env.number("CHANGE_ID", "BUILDKITE_PULL_REQUEST", "CIRCLE_PR_NUMBER"),
    )
