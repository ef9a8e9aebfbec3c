"""Changes to where and how outputs are written, which the sandbox's rows cannot show."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ubunye_ci.core.findings import Finding
from ubunye_ci.project import tasks, writes
from ubunye_ci.project.impact import Impact
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Request, Task
from ubunye_ci.project.writes import Effect


def changes(project: Project, impact: Impact, names: Collection[str]) -> Iterator[Finding]:
    """For this call, and for every deploy target and profile, which only production would meet."""
    chosen = [
        project.tasks[n] for n in names if n in impact.earlier or impact.is_new(project.tasks[n])
    ]
    said = set()
    for where, request in _situations(project, impact, chosen).items():
        before = {name: _again(task, request) for name, task in impact.earlier.items()}
        now = {task.id: _again(task, request) for task in chosen}
        for found in between(before, now):
            if (key := (found.rule, found.task, found.line)) not in said:
                said.add(key)
                found.message += where
                yield found


def _situations(project: Project, impact: Impact, chosen: list[Task]) -> dict[str, Request]:
    request, found = project.request, {"": project.request}
    for task in chosen:
        for target in task.settings_file.values.deploy_targets:
            if impact.settings_before(task).target(target, required=False):
                other = replace(request, deploy_target=target, target_is_implied=True, mode=None)
                found[f" This is for the deploy target {target}."] = other
        for profile in task.profiles:
            found[f" This is for the profile {profile}."] = replace(request, mode=profile)
    return found


def _again(task: Task, request: Request) -> Task:
    if request is task.request or not task.document:
        return task
    return tasks.load(task.folder, task.path, request, task.settings_file, task.document.content)


def between(before: Mapping[str, Task], now: Mapping[str, Task]) -> Iterator[Finding]:
    """Outputs are matched by destination first, so that a rename hides nothing."""
    before, now = ({n: t for n, t in side.items() if not t.problems} for side in (before, now))
    former = {p: (t, name) for t in before.values() for name, ps in t.writes.items() for p in ps}
    written = {dataset for task in now.values() for dataset in task.destinations}
    for task in now.values():
        earlier = before.get(task.id)
        for name, datasets in task.writes.items():
            namesake = (earlier, name) if earlier and name in earlier.writes else None
            stays = namesake and namesake[0].writes[name] == datasets
            if namesake and (old := _destination(*namesake)) != (new := _destination(task, name)):
                block = task.blocks("outputs")[name]
                key = next((k for k in ("path", "table", "tbl_name", "url") if k in block), "")
                message = f"'{name}' is written to {new}, not {old}."
                yield task.finding("destination-changed", message, "CONFIG", "outputs", name, key)
            occupant = None if stays else next((former[p] for p in datasets if p in former), None)
            if match := occupant or namesake:
                yield from _how(*match, task, name)
        for name in (n for n in earlier.writes if n not in task.writes) if earlier else ():
            assert earlier
            if written.isdisjoint(earlier.writes[name]):
                message = f"The output '{name}' is removed: {earlier.location(name)} is no longer written."
                yield task.finding("output-removed", message, "CONFIG", "outputs")


def _how(before: Task, was: str, task: Task, name: str) -> Iterator[Finding]:
    at = ("CONFIG", "outputs", name)
    old, new = writes.of_output(before, was), writes.of_output(task, name)
    # The setting counts on any backend, as a task that is checked on pandas may run on Spark.
    no_longer_dynamic = old.dynamic_partitions and not new.dynamic_partitions
    wiped = old.effect is Effect.REPLACES_ALL
    if new.effect is Effect.REPLACES_ALL and (not wiped or no_longer_dynamic):
        earlier = "a partial overwrite" if old.mode == new.mode else old.mode
        message = f"'{name}' goes from {earlier} to a full overwrite, which deletes the rows that it holds now."
        yield task.finding("now-overwrites", message, *at, "mode")
    elif old.mode != new.mode:
        message = f"'{name}' goes from {old.mode} to {new.mode}."
        yield task.finding("write-mode-changed", message, *at, "mode")
    for rule, key, first, second in (
        ("merge-keys-changed", "merge_keys", old.merge_keys, new.merge_keys),
        ("partitioning-changed", "partitionBy", old.partition_by, new.partition_by),
        ("write-mode-changed", "replace_where", (old.replace_where,), (new.replace_where,)),
    ):
        if first != second:
            message = f"'{name}': {key} goes from [{', '.join(first)}] to [{', '.join(second)}]."
            yield task.finding(rule, message, *at, key)


def _destination(task: Task, output: str) -> str:
    block, context = task.blocks("outputs")[output], task.dataset_context
    kind = "/".join(str(block[key]) for key in ("format", "file_format") if block.get(key))
    tables = [dataset for dataset in task.writes[output] if dataset.kind == "table"]
    in_context = tables and (context.catalog or context.schema)
    qualified = in_context and ".".join(tables[0].parts).removeprefix("*.")
    looked_up, at = task.rendered.environment.items(), ("CONFIG", "outputs", output)
    steered = sorted(name for name, uses in looked_up if any(keys[:3] == at for keys in uses))
    notes = [kind.replace("s3/", "").replace("s3", "parquet"), *(f"env.{name}" for name in steered)]
    return f"{qualified or task.location(output)} ({', '.join(notes)})"
