"""ORCHESTRATION.databricks: the cluster or serverless environment that a task runs on."""

from __future__ import annotations

import posixpath
import re
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ubunye_ci.core.secrets import secrets_in
from ubunye_ci.exports import needs, orchestration
from ubunye_ci.exports.source import as_text
from ubunye_ci.exports.spec import JobStep
from ubunye_ci.project import spark_settings

SPARK_VERSION, ENVIRONMENT_VERSION = "16.4.x-scala2.12", "3"
_TEXTS, _ANY = dict[str, str], dict[str, Any]


def _all(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


_CLUSTER: dict[str, Any] = {
    **_all(str, "spark_version node_type_id driver_node_type_id instance_pool_id policy_id kind"),
    **_all(str, "driver_instance_pool_id data_security_mode runtime_engine single_user_name"),
    **_all(bool, "apply_policy_default_values enable_elastic_disk is_single_node"),
    **_all(bool, "enable_local_disk_encryption use_ml_runtime"),
    **_all(_TEXTS, "spark_conf spark_env_vars custom_tags"),
    **_all(_ANY, "aws_attributes azure_attributes gcp_attributes cluster_log_conf docker_image"),
    "num_workers": int,
    "autoscale": dict[str, int],
    "init_scripts": list[Any],
    "ssh_public_keys": list[str],
}
_JOB = {
    **_all(_ANY, "email_notifications webhook_notifications notification_settings health run_as"),
    **_all(str, "budget_policy_id performance_target"),
}
_TASK: dict[str, Any] = {"retry_on_timeout": bool}
_OWN: dict[str, Any] = {
    "cluster_id": str,
    "serverless": bool,
    "environment_version": str,
    "libraries": list[_ANY],  # type: ignore[valid-type]
}
_KINDS = {**_CLUSTER, **_JOB, **_TASK, **_OWN}
_MACHINES = {"node_type_id", "instance_pool_id", "policy_id"}


class Compute:
    def __init__(self, step: JobStep) -> None:
        self.step = step
        given = self._read()
        self.job_fields = {key: value for key, value in given.items() if key in _JOB}
        self.task_fields = {key: value for key, value in given.items() if key in _TASK}
        self.cluster_id: str | None = given.get("cluster_id")
        self.version: str = given.get("environment_version", ENVIRONMENT_VERSION)
        self._extra_libraries: list[dict[str, Any]] = given.get("libraries", [])
        wanted = {key: value for key, value in given.items() if key in _CLUSTER}
        if self.cluster_id and given.get("serverless"):
            message = "A task runs on cluster_id or is serverless. Remove one of the two."
            raise step.refusal("invalid-orchestration", message, "databricks", "serverless")
        if wanted and (self.cluster_id or given.get("serverless")):
            self._warn(f"No cluster is made for this task, so it leaves out {', '.join(wanted)}.")
            wanted = {}
        classic = wanted or (given.get("serverless") is False and not self.cluster_id)
        self.cluster = self._new_cluster(wanted) if classic else {}
        self._warn_of_gaps()

    def dependencies(self, folder: str) -> list[str]:
        lines = [line for line in self.step.requirements if line not in needs.SPARK]
        if self.step.task.backend == "spark":  # the runtime's pandas stays too
            lines = [line.replace("ubunye-engine[pandas]", "ubunye-engine") for line in lines]
        return [
            posixpath.normpath(f"{folder}/{line}") if line.startswith("./") else line
            for line in lines
            if not re.match(r"(?i)pyspark\b(?![-_])", line)
        ]

    def libraries(self, folder: str) -> list[dict[str, Any]]:
        step, spark = self.step, self.step.task.settings.spark
        found: list[dict[str, Any]] = [
            {"whl": line}
            if line.endswith(".whl") and not re.search("@|^http", line)
            else {"pypi": {"package": line}}
            for line in self.dependencies(folder)
        ]
        repository = {"repo": spark.repositories[0]} if spark.repositories else {}
        # The runtime has its own Delta.
        packages = [name for name in spark.packages if not name.startswith("io.delta:")]
        found += [{"maven": {"coordinates": name, **repository}} for name in packages]
        for jar in spark.jars:
            local = not jar.startswith("/") and ":" not in jar
            path = step.relative(step.task.settings_file.folder / jar)
            found.append({"jar": f"{folder}/{path}" if local else jar})
        if secrets_in(repository) or secrets_in(spark.jars):
            message = "A jar or Maven repository has a password in its address. Remove it."
            raise step.refusal("secret-in-export", message)
        return [*found, *self._extra_libraries]

    def _read(self) -> dict[str, Any]:
        block = {
            k.strip().lower().replace("-", "_"): v for k, v in self.step.section.databricks.items()
        }
        if isinstance(block.get("new_cluster"), dict):
            block = {**block.pop("new_cluster"), **block}
        if "existing_cluster_id" in block:
            block["cluster_id"] = block.pop("existing_cluster_id")
        given = {}
        for key, value in block.items():
            if key not in _KINDS:
                unused = orchestration.unused(
                    self.step.task, "databricks", ("databricks", key), _KINDS
                )
                self.step.findings.append(unused)
            elif value != "":
                given[key] = self._typed(key, value)
        return given

    def _typed(self, key: str, value: Any) -> Any:
        """A template gives text where Databricks wants a number, and YAML the reverse."""
        kind = _KINDS[key]
        if kind == _TEXTS and isinstance(value, dict):
            return {name: as_text(item) for name, item in value.items()}
        if kind is str and not isinstance(value, dict | list):
            return as_text(value)
        try:
            return _adapter(kind).validate_python(value)
        except ValidationError as invalid:
            message = f"ORCHESTRATION.databricks.{key}: {invalid.errors()[0]['msg']}."
            raise self.step.refusal("invalid-orchestration", message, "databricks", key) from None

    def _new_cluster(self, wanted: dict[str, Any]) -> dict[str, Any]:
        if not wanted.keys() & _MACHINES:
            message = (
                "A new cluster needs node_type_id, instance_pool_id or policy_id. Add one, or "
                "remove the cluster's settings to run serverless."
            )
            raise self.step.refusal("invalid-orchestration", message, "databricks")
        sized = wanted.keys() & {"num_workers", "autoscale", "is_single_node"}
        cluster = {
            "spark_version": SPARK_VERSION,
            **({} if sized else {"num_workers": 1}),
            **wanted,
        }
        conf = {**self._task_conf(), **wanted.get("spark_conf", {})}
        if cluster.get("num_workers") == 0 and not wanted.keys() & {"autoscale", "is_single_node"}:
            # Without these, a cluster of no workers waits for one for ever.
            conf = {
                "spark.databricks.cluster.profile": "singleNode",
                "spark.master": "local[*]",
                **conf,
            }
            cluster["custom_tags"] = {
                "ResourceClass": "SingleNode",
                **wanted.get("custom_tags", {}),
            }
        return {**cluster, **({"spark_conf": conf} if conf else {})}

    def _task_conf(self) -> dict[str, str]:
        """Some settings work only when a cluster starts. `run` applies the others itself too."""
        task = self.step.task
        later = {keys[-1] for uses in task.rendered.environment.values() for keys in uses}
        unfit = ("{{", "${", "secret://", task.folder.resolve().as_posix())
        return {
            key: value
            for key, value in spark_settings.declared(task).items()
            if key not in (*later, "spark.master", "spark.jars.packages")
            and not secrets_in({key: value})
            and not any(text in value for text in unfit)
            and "delta.sql.DeltaSparkSessionExtension" not in value
            and "delta.catalog.DeltaCatalog" not in value
        }

    def _warn_of_gaps(self) -> None:
        step, spark = self.step, self.step.task.settings.spark
        if self.cluster_id:
            return
        unset = [
            n for n in step.needed_environment if n not in self.cluster.get("spark_env_vars", {})
        ]
        if unset:
            message = (
                f"The config needs {', '.join(unset)}, which nothing gives the job on Databricks. "
                "Set it under `environment` in ubunye-ci.yaml, or use secret://databricks/."
            )
            step.warn("export-needs-environment", message)
        jars = [name for name in (*spark.packages, *spark.jars) if not name.startswith("io.delta:")]
        if not self.cluster and (jars or self._extra_libraries):
            self._warn("Serverless compute takes no jars or `libraries`. Give the task a cluster.")

    def _warn(self, message: str) -> None:
        self.step.warn("export-not-carried", message, orchestration.NAME, "databricks")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
