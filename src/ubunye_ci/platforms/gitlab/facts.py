"""GitLab CI's variables."""

from __future__ import annotations

import re

from ubunye_ci.platforms.base import Base, CiFacts
from ubunye_ci.platforms.variables import Variables

# `parallel:matrix` numbers its jobs as `parallel` does, but each is to do all of its own work.
_MATRIX_JOB = re.compile(r": \[(?!\d+/\d+\]).*\]$")


def read(env: Variables) -> CiFacts | None:
    if not env.flag("GITLAB_CI"):
        return None
    job, retries = env.text("CI_JOB_NAME"), env.number("CI_JOB_RETRY_COUNT")
    request = env.number("CI_MERGE_REQUEST_IID")
    source = env.text("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH")
    matrix = _MATRIX_JOB.search(job or "")
    return CiFacts(
        platform="gitlab-ci",
        workspace=env.text("CI_PROJECT_PATH"),
        job_id=env.text("CI_PIPELINE_NAME", "CI_CONFIG_PATH"),
        job_run_id=env.text("CI_PIPELINE_ID"),
        task_key=job,
        run_by=env.text("GITLAB_USER_LOGIN"),
        git_commit=env.commit("CI_COMMIT_SHA"),
        git_branch=source
        or (None if env.text("CI_COMMIT_TAG") else env.text("CI_COMMIT_REF_NAME")),
        deploy_target=env.text("CI_ENVIRONMENT_NAME"),
        attempt=None if retries is None else retries + 1,
        attempt_key=env.text("CI_JOB_ID"),
        leg=env.text("CI_NODE_INDEX"),
        run_url=env.text("CI_JOB_URL", "CI_PIPELINE_URL"),
        workspace_folder=env.path("CI_PROJECT_DIR"),
        event=env.text("CI_PIPELINE_SOURCE"),
        base=_base(env),
        default_branch=env.text("CI_DEFAULT_BRANCH"),
        head_commit=env.commit("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "CI_COMMIT_SHA")
        if request
        else None,
        pull_request=request,
        shard=None if matrix else env.shard("CI_NODE_INDEX", "CI_NODE_TOTAL"),
    )


def _base(env: Variables) -> Base:
    target = env.text("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
    if env.text("CI_MERGE_REQUEST_EVENT_TYPE") in ("merged_result", "merge_train"):
        # The diff base would count the target's newer commits as part of this change.
        return Base(env.commit("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"), target, merged=True)
    start = env.commit("CI_MERGE_REQUEST_DIFF_BASE_SHA")
    if start or target:
        return Base(start, target)
    before = env.commit("CI_COMMIT_BEFORE_SHA")
    pushed = env.text("CI_PIPELINE_SOURCE") in (None, "push", "parent_pipeline")
    return Base(before, pushed=True) if before and pushed else Base()
