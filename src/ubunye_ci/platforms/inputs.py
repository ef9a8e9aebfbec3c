"""The one table of CI inputs and outputs. bin/generate writes every wrapper's list from it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from ubunye_ci.core.errors import UsageError
from ubunye_ci.platforms.variables import is_unset

PREFIX = "UBUNYE_CI_INPUT_"
#: Every input as one JSON object. GitHub passes on a mistyped name with no more than a warning.
GIVEN = f"{PREFIX}_GIVEN"
TRUE, FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
COMMANDS = ("check", "run", "export", "list", "merge", "evidence", "comment")

#: `list` is split at commas and lines; `pairs` holds NAME=VALUE items; `paths` may be globs.
Kind = Literal["text", "boolean", "list", "pairs", "paths"]


@dataclass(frozen=True)
class Input:
    name: str
    description: str
    #: The flag that it becomes, or an argument's name in capitals; None if the wrapper uses it.
    flag: str | None = None
    kind: Kind = "text"
    #: The commands that take an argument; a flag is looked for in the command itself.
    commands: tuple[str, ...] = ()

    @property
    def variable(self) -> str:
        return PREFIX + self.name.upper().replace("-", "_")


INPUTS = (
    Input("command", "check (the default), run, export, list, merge, evidence or comment."),
    Input("dir", "Pipeline folders. Default: every task under the working folder.", "-d", "list"),
    Input("usecase", "Take only this use case.", "-u", "list"),
    Input("package", "Take only this package.", "-p", "list"),
    Input("tasks", "Task names, ids or globs.", "-t", "list"),
    Input("config", "One task's config.yaml.", "-c", "list"),
    Input(
        "changed", "Take what differs from the base, and all downstream.", "--changed", "boolean"
    ),
    Input("all", "Check every task, changed or not.", "--all", "boolean"),
    Input("base", "The branch, tag or commit to compare with. Default: the event's.", "--base"),
    Input("mode", "The profile to use. Default: DEV.", "--mode"),
    Input("dt", "The date, today, yesterday, or a range FIRST..LAST.", "--dt"),
    Input("dtf", "The format of dt, where it is not YYYY-MM-DD.", "--dtf"),
    Input("vars", "Template variables: NAME=VALUE by line, or a JSON object.", "--var", "pairs"),
    Input("backend", "spark (the default) or pandas.", "--backend"),
    Input("jobs", "How many tasks run at once.", "--jobs"),
    Input("shard", "I/N: take part I of N of the selection.", "--shard"),
    Input("requirements", "Requirement files or specifiers for tasks.", "--requirements"),
    Input("deploy-target", "Names the deployment, and chooses its settings.", "--deploy-target"),
    Input("run-records", "A folder, URL or table that keeps run records.", "--run-records"),
    Input("run-records-fallback", "Used when that cannot be written.", "--run-records-fallback"),
    Input("rerun", "Replace a batch that was already appended.", "--rerun", "boolean"),
    Input("resume", "Run only what failed or was blocked last time.", "--resume", "boolean"),
    Input(
        "target",
        "airflow, databricks, spark-pipeline, prefect or dagster. Default: each task's own.",
        "TARGET",
        commands=("export",),
    ),
    Input("output", "Where exports are written, besides the result folder.", "-o"),
    Input("group", "usecase or task: what one exported job holds.", "--group"),
    Input(
        "verify",
        "Fail if the exports in output, or those checked in, are stale.",
        "--verify",
        "boolean",
    ),
    Input("update", "Rewrite the exports that are checked in.", "--update", "boolean"),
    Input(
        "prune", "Remove from output the jobs that are no longer exported.", "--prune", "boolean"
    ),
    Input("archive", "Add code.zip, the code that the tasks use.", "--archive", "boolean"),
    Input("worker-folder", "Where workers have the working folder.", "--worker-folder"),
    Input("install", "The git tag, git URL or wheel of ubunye-ci for workers.", "--install"),
    Input("operator", "How Airflow starts a task: bash or kubernetes.", "--operator"),
    Input("pod-image", "The container image of a Kubernetes pod.", "--image"),
    Input("expect-release", "Fail unless the content has this release id.", "--expect-release"),
    Input(
        "live-inputs", "Read inputs with no fixture from their source.", "--live-inputs", "boolean"
    ),
    Input("samples", "Show sample rows of data outside the repository.", "--samples", "boolean"),
    Input("secrets", "Names of environment variables to let into the sandbox.", "--secret", "list"),
    Input("folders", "Result folders, or globs.", "FOLDER", "paths", ("merge", "comment")),
    Input(
        "records", "The folder, URL or table of run records.", "RECORDS_DIR", commands=("evidence",)
    ),
    Input("release", "The path of release.json.", "--release"),
    Input("policy", "advisory or release.", "--policy"),
    Input("since", "Judge only attempts that began at or after this time.", "--since"),
    Input("working-directory", "The folder that the command runs in."),
    Input("python", "A Python version, such as '3.12', or an interpreter's path."),
    Input("comment", "Whether check comments on the pull request. Default: true.", kind="boolean"),
    Input("token", "The API token for comments and for fetching the base."),
    Input("cache", "Whether the private environments are cached. Default: true.", kind="boolean"),
    Input("artifact-name", "The artifact's name. Default: a new one for each use."),
    Input("retention-days", "How long the artifact is kept. Default: the CI's own setting."),
)

OUTPUTS = {
    "status": "passed or failed.",
    "out": "The path of the result folder.",
    "tasks": "The ids of the selected tasks, as a JSON array.",
    "matrix": "A job matrix, as JSON, whose legs each have a value for the shard input.",
    "release-id": "The id of the release that was exported, checked or run.",
    "artifact-name": "The name of the artifact that holds the result folder.",
    "artifact-url": "Where the artifact can be downloaded.",
}


def given(environment: Mapping[str, str]) -> dict[str, str]:
    """The inputs that have a value, and any name that is not an input."""
    found = {
        name.removeprefix(PREFIX).lower().replace("_", "-"): value
        for name, value in environment.items()
        if name.startswith(PREFIX) and name != GIVEN and not is_unset(value)
    }
    known = {"leg", *(entry.name for entry in INPUTS)}  # `leg` is the action's own
    with suppress(ValueError, TypeError):
        names = {name.lower() for name in json.loads(environment.get(GIVEN, "{}"))}
        # act mixes in the workflow's own inputs, so there only a near miss is a mistake.
        cutoff = 0.85 if environment.get("ACT") else 0
        found |= {n: "" for n in names - known if get_close_matches(n, known, 1, cutoff)}
    return found


def is_artifact_name(name: str) -> bool:
    """GitHub and Azure reject these characters, but only as they upload."""
    return set(name).isdisjoint('\\/":<>|*?\r\n')


def boolean(name: str, typed: str) -> bool:
    word = typed.strip().lower()
    if word not in (*TRUE, *FALSE):
        raise UsageError(f"The input '{name}' is '{typed.strip()}'. It must be true or false.")
    return word in TRUE
