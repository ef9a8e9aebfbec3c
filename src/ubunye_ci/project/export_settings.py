"""The `exports` section of ubunye-ci.yaml."""

from __future__ import annotations

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from ubunye_ci.project.section import AnyCase, Names, Section

TargetName = Literal["airflow", "databricks", "spark-pipeline", "prefect", "dagster"]
TARGETS: tuple[str, ...] = get_args(TargetName)


class CheckedIn(Section):
    """One export that the repository holds, and the flags it is made with."""

    path: str = Field(description="A folder or file, relative to ubunye-ci.yaml.")
    target: Annotated[TargetName, AnyCase] | None = Field(
        default=None, description="Default: each task's ORCHESTRATION.type, in a folder per target."
    )
    tasks: Names = Field(default=[], description="Task names, ids or globs. Default: all.")
    mode: str | None = Field(default=None, description="As --mode.")
    deploy_target: str | None = Field(default=None, description="As --deploy-target.")
    dt: str | None = Field(default=None, description="As --dt, for a Spark pipeline.")

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


class ExportSettings(Section):
    checked_in: Annotated[
        list[CheckedIn],
        BeforeValidator(_listed, json_schema_input_type=list[CheckedIn | str] | CheckedIn | str),
    ] = Field(default=[], description="Exports that `export --verify` and `check` hold up to date.")
    group: Annotated[Literal["task", "usecase"], AnyCase] = Field(
        default="task", description="One job per task, or per use case."
    )
    prefix: str = Field(default="ubunye_", description="Starts the id of every job.")
    worker_folder: str | None = Field(
        default=None, description="Where workers have the folder that the export is made from."
    )
    command: str = Field(default="ubunye-ci", description="The command, or its path, on workers.")
    install: str = Field(
        default="v1", description="Where workers get it: a git tag, git URL or wheel."
    )
    release: str | None = Field(
        default=None, description="Where workers must find release.json, from their working folder."
    )
    archive: bool = Field(
        default=False, description="Also write code.zip, the code that the tasks use."
    )
    operator: Annotated[Literal["bash", "kubernetes"], AnyCase] = Field(
        default="bash", description="How Airflow starts a task."
    )
    image: str | None = Field(
        default=None, description="The container image, for operator: kubernetes."
    )
    bundle: str | None = Field(default=None, description="The name of the Databricks bundle.")
    bundle_folder: str = Field(
        default=".", description="The working folder, from the bundle's root."
    )
