"""Azure Pipelines' variables."""

from __future__ import annotations

import re
from urllib.parse import quote

from ubunye_ci.platforms.base import Base, CiFacts
from ubunye_ci.platforms.variables import Variables, branch


def read(env: Variables) -> CiFacts | None:
    if not env.flag("TF_BUILD"):
        return None
    project, build = project_url(env), env.text("BUILD_BUILDID")
    target = branch(env.text("SYSTEM_PULLREQUEST_TARGETBRANCH"))
    # Display names need not differ, so the leg holds the names that must.
    names = map(env.text, ["SYSTEM_STAGENAME", "SYSTEM_PHASENAME", "SYSTEM_JOBNAME"])
    leg = [name for name in names if name and name != "__default"]
    attempts = [env.number(name) or 1 for name in ("SYSTEM_STAGEATTEMPT", "SYSTEM_JOBATTEMPT")]
    return CiFacts(
        platform="azure-pipelines",
        workspace=env.text("SYSTEM_TEAMPROJECT"),
        job_id=env.text("BUILD_DEFINITIONNAME"),
        job_run_id=build,
        task_key=env.text("SYSTEM_JOBDISPLAYNAME"),
        run_by=env.text("BUILD_REQUESTEDFOR"),
        git_commit=env.commit("BUILD_SOURCEVERSION"),
        git_branch=branch(env.text("SYSTEM_PULLREQUEST_SOURCEBRANCH", "BUILD_SOURCEBRANCH")),
        deploy_target=env.text("ENVIRONMENT_NAME"),
        attempt=max(attempts),
        attempt_key=".".join(map(str, attempts)),
        leg=".".join(leg) or None,
        use=env.text("SYSTEM_TASKINSTANCENAME"),
        run_url=f"{project}/_build/results?buildId={build}" if project and build else None,
        workspace_folder=env.path("BUILD_SOURCESDIRECTORY"),
        event=env.text("BUILD_REASON"),
        base=Base(branch=target, merged=True) if target else Base(),
        head_commit=env.commit("SYSTEM_PULLREQUEST_SOURCECOMMITID"),
        pull_request=_pull_request(env),
        shard=env.shard("SYSTEM_JOBPOSITIONINPHASE", "SYSTEM_TOTALJOBSINPHASE")
        if _sliced(env)
        else None,
    )


def project_url(env: Variables) -> str | None:
    collection = env.text("SYSTEM_COLLECTIONURI", "SYSTEM_TEAMFOUNDATIONCOLLECTIONURI")
    project = env.text("SYSTEM_TEAMPROJECT")
    return f"{collection.rstrip('/')}/{quote(project, safe='')}" if collection and project else None


def on_github(env: Variables) -> bool:
    return (env.text("BUILD_REPOSITORY_PROVIDER") or "").lower().startswith("github")


def _pull_request(env: Variables) -> int | None:
    number = env.number("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER")
    # On GitHub the id is an internal one, which names some other pull request or none.
    return number if on_github(env) else number or env.number("SYSTEM_PULLREQUEST_PULLREQUESTID")


def _sliced(env: Variables) -> bool:
    """Whether `strategy: parallel` made this job. A matrix numbers its jobs in the same way."""
    if kind := env.text("SYSTEM_PARALLELEXECUTIONTYPE"):
        return kind.lower() == "multimachine"
    return bool(re.fullmatch(r"Job\d+|__default|", env.text("SYSTEM_JOBNAME") or ""))
