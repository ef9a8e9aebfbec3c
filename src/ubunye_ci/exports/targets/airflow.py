"""A DAG file that Airflow 2 and 3 both load."""

from __future__ import annotations

import os
import re
from datetime import datetime, time, timezone
from typing import Any
from zoneinfo import ZoneInfo

from ubunye_ci.exports import assets, orchestration, source
from ubunye_ci.exports.source import Code, literal
from ubunye_ci.exports.spec import Files, JobSpec, JobStep
from ubunye_ci.exports.targets import Target

_PASSED_ON = (
    *("pool", "pool_slots", "queue", "priority_weight", "depends_on_past"),
    *("retry_exponential_backoff", "email_on_failure", "email_on_retry"),
)
_POD_FIELDS = (
    *("image", "namespace", "service_account_name", "kubernetes_conn_id", "in_cluster"),
    *("image_pull_policy", "image_pull_secrets", "labels", "annotations", "node_selector"),
    *("startup_timeout_seconds", "pod_template_file", "on_finish_action", "tolerations"),
)
_OF_THE_RUN = {
    "UBUNYE_DT": "{{ due_date(dag_run) }}",
    "UBUNYE_MAP_INDEX": "{{ ti.map_index }}",
    "UBUNYE_RUN_URL": "{{ ti.log_url | default('', true) }}",
}
# Airflow gives these to a process of its own, but not to a pod.
_COORDINATES = {
    "AIRFLOW_CTX_DAG_ID": "{{ ti.dag_id }}",
    "AIRFLOW_CTX_TASK_ID": "{{ ti.task_id }}",
    "AIRFLOW_CTX_DAG_RUN_ID": "{{ run_id }}",
    "AIRFLOW_CTX_TRY_NUMBER": "{{ ti.try_number }}",
}
_MAX_TAG = 100


def render(job: JobSpec) -> Files:
    _check_names(job)
    section, pods = job.section, job.settings.operator == "kubernetes"
    dag = {
        "dag_id": job.name,
        "description": section.description,
        "schedule": _schedule(job),
        "start_date": _moment(job, section.start_date or datetime(2000, 1, 1), time.min),
        "end_date": section.end_date and _moment(job, section.end_date, time(23, 59, 59)),
        "catchup": section.catchup,
        "max_active_runs": section.max_active_runs,
        "is_paused_upon_creation": section.paused,
        "tags": job.tags,
    }
    operators = {s.key: {**_operator(s), **(_pod(s) if pods else _bash(s))} for s in job.steps}
    return {f"{job.id}.py": source.job_python(job, dag=dag, operators=operators, pods=pods)}


def _check_names(job: JobSpec) -> None:
    if not re.fullmatch(r"[\w.-]{1,250}", job.name, re.ASCII):
        message = "An Airflow DAG's name is up to 250 letters, digits, _, . and -."
        raise job.setter("name").refusal("invalid-orchestration", message, "name")
    for step in job.steps:
        if any(len(tag) > _MAX_TAG for tag in step.section.tags):
            message = f"Airflow refuses a tag of over {_MAX_TAG} characters. Shorten it."
            raise step.refusal("invalid-orchestration", message, "tags")


def _schedule(job: JobSpec) -> Any:
    if job.section.schedule == orchestration.UPSTREAM:
        inside = {step.task.id for step in job.steps}
        upstream_ids = sorted({name for step in job.steps for name in step.upstream} - inside)
        return _assets(list(map(assets.of_task, upstream_ids)))
    if line := job.schedule_line():
        # With a bare cron line, Airflow 2 would date each run by the tick before it.
        return Code(f"CronTriggerTimetable({literal(line)}, timezone=TIME_ZONE)")
    return Code("None")


def _moment(job: JobSpec, moment: datetime, default_time: time) -> Code:
    if moment.tzinfo is None and moment.time() == time.min:
        moment = datetime.combine(moment, default_time)
    zoned = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(job.section.timezone))
    parts = ", ".join(map(str, zoned.astimezone(timezone.utc).timetuple()[:6]))
    return Code(f"datetime({parts}, tzinfo=timezone.utc)")


def _assets(addresses: list[str]) -> list[Code]:
    return [Code(f"Asset({literal(address)})") for address in addresses]


def _operator(step: JobStep) -> dict[str, Any]:
    section = step.section
    finished = [assets.of_task(step.task.id)] if step.awaited else []
    return {
        "task_id": step.key,
        "owner": section.owner,
        "retries": step.retries,
        "retry_delay": Code(f"timedelta(seconds={section.retry_delay:.10g})"),
        "execution_timeout": section.timeout and Code(f"timedelta(seconds={section.timeout:.10g})"),
        "email": section.email or None,
        **{name: getattr(section, name) for name in _PASSED_ON},
        "outlets": _assets([*assets.written(step), *finished]),
        "do_xcom_push": False,
    }


def _command(step: JobStep) -> str:
    words = " ".join(map(_word, [step.settings.command, *step.arguments]))
    return f'exec {words} --release "$UBUNYE_CI_RELEASE" --dt "$UBUNYE_DT"'


def _bash(step: JobStep) -> dict[str, Any]:
    if step.section.kubernetes:
        step.findings.append(orchestration.unused(step.task, "BashOperator", ("kubernetes",), ()))
    found_then = {
        "UBUNYE_CI_FOLDER": "{{ working_folder() }}",
        "UBUNYE_CI_RELEASE": "{{ release_file() }}",
    }
    return {
        "bash_command": f'cd -- "$UBUNYE_CI_FOLDER" && {_command(step)}',
        "env": {**_OF_THE_RUN, **found_then},
        "append_env": True,
    }


def _pod(step: JobStep) -> dict[str, Any]:
    settings = step.settings
    given = {"image": settings.image, **step.section.kubernetes}
    for key in [key for key in given if key not in _POD_FIELDS]:
        step.findings.append(
            orchestration.unused(step.task, "airflow", ("kubernetes", key), _POD_FIELDS)
        )
    if not given["image"]:
        message = "A pod needs an image. Pass --image, or set exports.image in ubunye-ci.yaml."
        raise step.refusal("invalid-export-settings", message)
    lines = [f"cd -- {_word(settings.worker_folder)} || exit 2"] if settings.worker_folder else []
    if settings.release:
        lines.append(f"UBUNYE_CI_RELEASE={_word(settings.release)}")
    else:
        lines.append("if [ -f release.json ]; then UBUNYE_CI_RELEASE=release.json; fi")
    lines += [
        f"export AIRFLOW_CTX_DAG_OWNER={_word(step.section.owner or 'airflow')}",
        _command(step),
    ]
    return {
        "name": re.sub("_+", "-", step.key)[:53].strip("-"),
        **{key: given.get(key) for key in _POD_FIELDS},
        "cmds": ["bash", "-c"],
        "arguments": ["; ".join(lines)],
        "env_vars": Code(f"pod_variables({literal({**_COORDINATES, **_OF_THE_RUN}, 8)})"),
    }


def _word(text: str) -> str:
    """Quoted for bash, with nothing left in it that Jinja or Kubernetes would expand."""
    if re.fullmatch(r"[\w@+=:,./-]+", text, re.ASCII):
        return text
    escaped = re.sub(rb"[^\w @+=:,./-]", lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(text))
    return f"$'{escaped.decode()}'"


TARGET = Target(
    "airflow",
    {
        *orchestration.COMMON,
        *_PASSED_ON,
        "catchup",
        "start_date",
        "end_date",
        "email",
        "kubernetes",
    },
    render,
    patterns=("*.py",),
    follows_upstream=True,
)
