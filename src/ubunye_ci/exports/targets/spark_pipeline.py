"""A Spark Declarative Pipeline that runs a task's transform where only Spark is installed."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from ubunye_ci.core.secrets import secrets_in
from ubunye_ci.engine import configs
from ubunye_ci.exports import assets, marks, needs, orchestration, source
from ubunye_ci.exports.source import as_text
from ubunye_ci.exports.spec import Files, JobSpec, JobStep, Refused
from ubunye_ci.exports.targets import Target
from ubunye_ci.project import imports, spark_settings, writes
from ubunye_ci.project.discovery import CONFIG
from ubunye_ci.project.packs import without_strays

SPEC, CODE = "spark-pipeline.yml", "task"
_TASK_DIR = "{{ task_dir }}"
_STAND_IN = {"ubunye.core.interfaces.Task"}
_DELTA_OPTIONS = {"version_as_of": "versionAsOf", "timestamp_as_of": "timestampAsOf"}


def render(job: JobSpec) -> Files:
    (step,) = job.steps
    task, mark = step.task, marks.sentence(job.target, job.source)
    if named := ", ".join([*task.settings.before, *task.settings.after]):
        message = f"A Spark pipeline cannot run the task's scripts ({named}). Export to an orchestrator instead."
        raise Refused(task.finding("export-unsupported", message))
    root = Path(os.path.normpath(task.folder / ("../" * len(Path(task.path).parts))))
    pack = [root / name for name in job.packs().files(task)]
    used = without_strays(task, pack)
    if strays := [step.relative(p) for p in pack if p not in used and p != task.folder / CONFIG]:
        message = f"Neither the config nor the code names these, so they are not copied: {', '.join(strays)}."
        step.warn("export-not-carried", message, severity="note")
    # Shared modules keep their place relative to the task, which may edit sys.path to find them.
    top = task.folder if all(path.is_relative_to(task.folder) for path in used) else root
    paths = [path for path in (task.folder, *task.import_paths[1:]) if path.is_relative_to(top)]
    try:
        config = configs.validate(task.config).model_dump(mode="json")
    except configs.InvalidConfig as invalid:
        raise Refused(
            *(task.finding("invalid-config", p.message, *p.keys) for p in invalid.problems)
        ) from None
    _report_losses(step, used)
    module = source.python(
        "spark_pipeline",
        mark,
        job=job,
        folder=task.folder.relative_to(top).as_posix(),
        landmark=step.relative(task.folder),
        import_paths=[path.relative_to(top).as_posix() for path in paths],
        inputs={
            name: _input(step, name, block, used)
            for name, block in config["CONFIG"]["inputs"].items()
        },
        outputs=_outputs(step),
        config=_portable(step, config),
    )
    files = {
        SPEC: source.yaml_document(mark, _spec(job, step)),
        f"transformations/{job.id}.py": module,
        **{f"{CODE}/{path.relative_to(top).as_posix()}": path.read_bytes() for path in used},
    }
    return {f"{job.id}/{name}": content for name, content in files.items()}


def _spec(job: JobSpec, step: JobStep) -> dict[str, Any]:
    task, section = step.task, step.section
    # The engine's sessions are in UTC too.
    conf = {"spark.sql.session.timeZone": "UTC", **spark_settings.declared(task)}
    if secrets_in(conf):
        message = "A Spark setting holds a secret, which the pipeline would keep in plain text."
        raise Refused(
            task.finding("secret-in-export", f"{message} Pass it to spark-pipelines with --conf.")
        )
    at_start = re.compile(
        r"spark\.(master|jars|serializer|driver\.|executor\.|ui\.|"
        r"sql\.(extensions|catalogImplementation|warehouse\.dir))"
    )
    real = task.folder.resolve().as_posix()
    left = [key for key, value in conf.items() if at_start.match(key) or real in value]
    left += [f"spark.{name}" for name in ("packages", "jars") if getattr(task.settings.spark, name)]
    if left:
        _lost(
            step,
            f"Spark takes these only as it starts, so pass them to spark-pipelines: {', '.join(left)}.",
            "ENGINE",
        )
    spec = {
        "name": job.name,
        # Spark requires it, but keeps only the checkpoints of streaming tables there.
        "storage": section.storage or f"file:///ubunye/{job.id}",
        "catalog": section.catalog or task.engine.get("catalog"),
        "database": section.database or task.engine.get("schema_name"),
        "libraries": [{"glob": {"include": "transformations/**"}}],
        "configuration": {key: value for key, value in conf.items() if key not in left},
    }
    return {key: value for key, value in spec.items() if value}


def _input(step: JobStep, name: str, block: dict[str, Any], copied: list[Path]) -> dict[str, Any]:
    """How the engine's reader of that format would read it."""
    connector, get = block["format"], block.get
    options = {key: as_text(value) for key, value in (get("options") or {}).items()}
    if connector in ("hive", "unity", "delta") and get("sql"):
        return {"sql": _portable(step, get("sql"))}
    spelled = (
        [get("catalog"), get("schema") or get("db_name")]
        if connector == "unity"
        else [get("db_name")]
    )
    table = get("table") or (
        get("tbl_name") and ".".join(filter(None, [*spelled, get("tbl_name")]))
    )
    if connector in ("hive", "unity"):
        return {"table": table}
    if connector == "delta":
        options |= {
            new: str(get(key)) for key, new in _DELTA_OPTIONS.items() if get(key) is not None
        }
        read = {"format": "delta", **({"table": table} if table else {})}
    elif connector == "binary":
        named = {"pathGlobFilter": get("path_glob_filter"), "recursiveFileLookup": get("recursive")}
        options |= {key: as_text(value) for key, value in named.items() if value is not None}
        read = {"format": "binaryFile"}
    elif connector == "s3":
        read = {"format": get("file_format") or "parquet", "schema": get("schema")}
    else:
        message = (
            f"A Spark pipeline cannot read the {connector} input '{name}'. It reads s3 and delta "
            "paths, binary files, hive and unity tables, and sql. Export to an orchestrator instead."
        )
        raise Refused(step.task.finding("export-unsupported", message, "CONFIG", "inputs", name))
    if "table" not in read:
        read["path"] = _path(step, name, block["path"], copied)
    return {
        key: value for key, value in {**read, "options": _portable(step, options)}.items() if value
    }


def _path(step: JobStep, name: str, text: str, copied: list[Path]) -> str:
    (dataset,) = step.task.reads[name]
    if dataset.kind != "local":
        return text
    path = assets.local_path(step, text)
    if any(file.resolve().is_relative_to(dataset.path) for file in copied):
        inner = os.path.relpath(step.home / path, step.task.folder)
        if not inner.startswith(".."):
            return f"{_TASK_DIR}/{inner}"
    return f"file://{path}" if text.startswith("file:") and path.startswith("/") else path


def _outputs(step: JobStep) -> dict[str, list[str]]:
    """Each view's partition columns."""
    task = step.task
    quarantines = {block.get("quarantine") for block in task.blocks("expectations").values()}
    outputs = {}
    for name, write in writes.of_task(task).items():
        keys = ("CONFIG", "outputs", name)
        if name in quarantines:
            _lost(
                step,
                f"'{name}' is filled by expectations, so the pipeline has no such view.",
                *keys,
            )
            continue
        if not re.fullmatch(r"\w+", name, re.ASCII):
            message = (
                f"A view cannot be named '{name}'. Name the output with letters, digits and _."
            )
            raise Refused(task.finding("export-unsupported", message, *keys))
        if (mode := write.mode) != "overwrite":
            _lost(step, f"The mode '{mode}' of '{name}' becomes a full recompute.", *keys, "mode")
        message = f"'{name}' goes to the pipeline's catalog, not to {task.location(name)}."
        step.warn("export-not-carried", message, *keys, severity="note")
        outputs[name] = list(write.partition_by)
    return outputs


def _report_losses(step: JobStep, used: list[Path]) -> None:
    task = step.task
    if task.blocks("expectations"):
        _lost(
            step, "The expectations are not applied in a Spark pipeline.", "CONFIG", "expectations"
        )
    if (orchestration.written(task) or {}).get("schedule"):
        message = "A Spark pipeline has no schedule or retries of its own."
        step.warn("export-not-carried", message, orchestration.NAME, severity="note")
    if task.backend != "spark":
        _lost(
            step,
            f"The task's backend is {task.backend}, but its transform will get Spark DataFrames.",
        )
    engine = sorted(
        {name for path in used if path.suffix == ".py" for name in _engine_imports(path)}
    )
    if engine:
        message = (
            f"The task imports {', '.join(engine)}, so the pipeline needs {needs.ENGINE} installed."
        )
        step.warn("export-needs-engine", message)
    if task.requirements:
        _lost(step, "The task has requirements of its own. Install them beside Spark.")


def _engine_imports(path: Path) -> set[str]:
    modules = {
        name for name in imports.read(str(path), ".").modules if name.split(".")[0] == "ubunye"
    }
    # `from a import b` is listed as both a and a.b.
    leaves = {
        name for name in modules if not any(other.startswith(f"{name}.") for other in modules)
    }
    return leaves - _STAND_IN


def _portable(step: JobStep, node: Any) -> Any:
    """With this machine's path to the task taken out again."""

    def movable(found: re.Match[str]) -> str:
        if os.path.normpath(f"./{found[1]}").startswith(".."):
            return f"{{{{ working_folder }}}}/{assets.local_path(step, found[0])}"
        return _TASK_DIR + found[1]

    real = re.escape(step.task.folder.resolve().as_posix())
    return source.each_text(node, lambda text: re.sub(rf"""{real}([^\s`'",]*)""", movable, text))


def _lost(step: JobStep, message: str, *keys: object) -> None:
    step.warn("export-not-carried", message, *keys)


TARGET = Target(
    "spark-pipeline",
    {"name", "storage", "catalog", "database"},
    render,
    patterns=(SPEC, f"*/{SPEC}"),
    renders_config=True,
)
