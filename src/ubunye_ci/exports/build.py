"""Exporting a selection of tasks, in memory."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ubunye_ci.core.findings import Finding
from ubunye_ci.exports import jobs, orchestration, steps, targets
from ubunye_ci.exports.secrets import SecretCheck
from ubunye_ci.exports.spec import Files, JobSpec, JobStep, Refused
from ubunye_ci.exports.steps import Overrides
from ubunye_ci.project import settings, tasks
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.tasks import Request, Task


@dataclass
class Export:
    #: As the jobs will see it, which is without this machine's environment.
    project: Project
    overrides: Overrides
    #: The tasks that were asked for, and the rest of their groups.
    names: list[str] = field(default_factory=list)
    jobs: dict[str, JobSpec] = field(default_factory=dict)
    #: Each job's files, by `<target>/<id>`. Their paths start with the target too.
    job_files: dict[str, Files] = field(default_factory=dict)
    shared_files: Files = field(default_factory=dict)
    #: Each exported task's key in `jobs`.
    job_of: dict[str, str] = field(default_factory=dict)
    #: Why a task could not be exported.
    failed: dict[str, str] = field(default_factory=dict)
    #: For a task that was held back with its group, the task that failed.
    blocked: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    #: The source of the job that has each name, by target.
    taken: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def files(self) -> Files:
        own = {
            path: content for files in self.job_files.values() for path, content in files.items()
        }
        return {**own, **self.shared_files}

    def files_of(self, name: str) -> Files:
        return self.job_files.get(self.job_of.get(name, ""), {})

    def step_of(self, name: str) -> JobStep:
        return next(step for step in self.jobs[self.job_of[name]].steps if step.task.id == name)

    def modes_of(self, name: str) -> dict[str, str]:
        """The task's mode, under ''. A bundle leaves it to the target that it is deployed to."""
        step, found = self.step_of(name), {}
        task, file = step.task, step.task.settings_file
        bundled = self.jobs[self.job_of[name]].target == "databricks"
        if bundled and "--deploy-target" not in step.flags and not task.request.mode:
            found = {
                target: file.for_task(name, target).mode or settings.DEFAULT_MODE
                for target in file.values.deploy_targets
            }
        return {"": task.mode, **found}

    def lacks_jobs(self, target: str) -> bool:
        """Whether a task that goes to the target, or may do, was left out."""
        for task in (t for t in self.project.tasks.values() if t.id not in self.job_of):
            try:
                goes = self.overrides.target or orchestration.own_type(task)
            except Refused:
                return True
            if goes == target or task.document is None:
                return True
        return False

    def fail(self, name: str, *findings: Finding) -> None:
        self.failed[name] = findings[0].message
        self.findings += findings


def make(
    project: Project, names: Collection[str], overrides: Overrides, packs: Packs | None = None
) -> Export:
    """A task that cannot be exported fails alone, or with its group."""
    secrets = SecretCheck(project.request.environment)
    home = working_folder(project)
    request = replace(project.request, workdir=home)
    if not (overrides.target and targets.named(overrides.target).renders_config):
        request = replace(request, environment={}, dt=None)
    project = _as_deployed(project, request)
    export = Export(project, overrides)
    lazy_packs = cache(lambda: packs or Packs(project))
    for (target_name, name), members in _groups(export, names).items():
        target = targets.named(target_name)
        built = []
        for task in members:
            with _failing(export, task.id):
                built.append(steps.build(task, target, overrides, home, secrets))
        if len(built) == len(members):
            with _failing(export, members[0].id):
                _add(export, jobs.build(name, built, target, project.graph, lazy_packs), target)
        if culprit := next((task.id for task in members if task.id in export.failed), None):
            export.blocked |= {task.id: culprit for task in members if task.id not in export.failed}
    export.findings = list(
        {finding.model_dump_json(): finding for finding in export.findings}.values()
    )
    return export


def working_folder(project: Project) -> Path:
    """The folder that jobs run in: the caller's, unless the tasks lie outside it."""
    workdir = project.request.workdir
    holds_all = all(task.pipelines.is_relative_to(workdir) for task in project.tasks.values())
    return workdir if holds_all and workdir.is_relative_to(project.root) else project.root


def _as_deployed(project: Project, request: Request) -> Project:
    """As `Project.again`, but reading again only the configs that the request can change."""

    def again(task: Task) -> Task:
        if task.rendered.environment or (task.request.dt and "dt" in task.rendered.variables):
            return tasks.load(task.folder, task.path, request, task.settings_file)
        return replace(task, request=request)

    return Project(
        project.root, request, {name: again(task) for name, task in project.tasks.items()}
    )


@contextmanager
def _failing(export: Export, name: str) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        export.fail(refused.findings[0].task or name, *refused.findings)
    except OSError as error:
        message = (
            f"A file of the task cannot be read: {error.strerror}: {Path(error.filename).name}."
        )
        export.fail(name, export.project.tasks[name].finding("export-unsupported", message))


def _groups(export: Export, names: Collection[str]) -> dict[tuple[str, str], list[Task]]:
    """The tasks of each job, by target and by task id or use case."""
    project, overrides = export.project, export.overrides
    alone = overrides.target and targets.named(overrides.target).renders_config

    def job_name(task: Task) -> str:
        grouped = not alone and overrides.settings_for(task).group == "usecase"
        return task.id.partition("/")[0] if grouped else task.id

    wanted = {job_name(project.tasks[name]) for name in names}
    export.names = project.graph.order(
        [n for n, t in project.tasks.items() if job_name(t) in wanted]
    )
    groups: dict[tuple[str, str], list[Task]] = {}
    for task in map(project.tasks.__getitem__, export.names):
        with _failing(export, task.id):
            if task.document is None:
                raise Refused(*task.problems)
            if target := overrides.target or orchestration.own_type(task):
                groups.setdefault((target, job_name(task)), []).append(task)
    # A task whose target is unknown may belong to any job of its use case.
    for broken in map(project.tasks.__getitem__, list(export.failed)):
        for key in [key for key in groups if key[1] == job_name(broken)]:
            export.blocked |= {task.id: broken.id for task in groups.pop(key)}
    return groups


def _add(export: Export, job: JobSpec, target: targets.Target) -> None:
    project = export.project

    def goes_here(name: str) -> bool:
        with suppress(Refused):
            return (
                export.overrides.target or orchestration.own_type(project.tasks[name])
            ) == target.name
        return False

    inside = {step.task.id for step in job.steps}
    for step in job.steps if target.follows_upstream else ():
        readers = set(project.graph.downstream[step.task.id]) - inside
        step.awaited = any(_may_follow(project, reader, export.overrides) for reader in readers)
    jobs.warn_of_edges(job, target, project.graph, goes_here)
    _require_own_name(export, job)
    files = target.render(job)
    if not target.renders_config:
        jobs.warn_of_destinations(job)
        jobs.warn_of_records(job)
    key = f"{target.name}/{job.id}"
    export.jobs[key] = job
    export.job_files[key] = {f"{target.name}/{path}": content for path, content in files.items()}
    if not any(path.startswith(f"{target.name}/") for path in export.shared_files):
        export.shared_files |= {
            f"{target.name}/{p}": text for p, text in target.shared(job).items()
        }
    export.job_of |= dict.fromkeys(inside, key)
    export.findings += [finding for step in job.steps for finding in step.findings]


def _may_follow(project: Project, name: str, overrides: Overrides) -> bool:
    """Whether the task's job may be one that starts on @upstream."""
    task = project.tasks[name]
    mates = [task]
    if overrides.settings_for(task).group == "usecase":
        usecase = name.partition("/")[0] + "/"
        mates = [other for other in project.tasks.values() if other.id.startswith(usecase)]
    return any(map(orchestration.follows_upstream, mates))


def _require_own_name(export: Export, job: JobSpec) -> None:
    names = {job.name.lower(), job.id.lower()}
    for name in names:
        other = export.taken.setdefault((job.target, name), job.source)
        if other != job.source:
            message = f"The job of {other} is named '{name}' too. Give each job its own name."
            raise job.setter("name").refusal("invalid-orchestration", message, "name")
