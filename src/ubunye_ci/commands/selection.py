"""From the shared flags to a loaded project and the tasks selected in it."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from datetime import date, datetime, timezone
from itertools import chain
from pathlib import Path

from ubunye_ci.commands.options import Options
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.core.files import digest_of
from ubunye_ci.core.git import Git, credentials
from ubunye_ci.core.secrets import looks_secret, secrets_in
from ubunye_ci.project import changes, dates, loading, selection
from ubunye_ci.project.impact import Impact
from ubunye_ci.project.loading import Project
from ubunye_ci.project.selection import Selected, Selector
from ubunye_ci.project.tasks import Request
from ubunye_ci.report.model import VARIABLE, Invocation

_RESERVED = {
    "env": "an environment variable",
    "task_dir": "nothing: it is the task's folder",
    "mode": "--mode",
}


@dataclass
class Selection:
    project: Project
    #: In the order they can run.
    selected: list[Selected]
    #: Each dt asked for; the project is rendered for the first.
    dates: list[str]
    #: The selected tasks that the change deletes.
    removed: list[str]
    #: Set when the selection came from a change.
    impact: Impact | None = None


def choose(session: Session, options: Options, *, backfill: bool = False) -> Selection:
    """Load and select. Only with `backfill` may dt be a range."""
    report, facts = session.report, session.platform.facts
    report.scope, report.call = options.scope, Invocation(leg=facts.leg)
    if shard := options.shard or facts.shard:
        report.shard = "{}/{}".format(*shard)
    session.inputs += map(Path, (*options.dirs, *options.configs))
    request, days = _request(session, options)
    if len(days) > 1 and not backfill:
        raise UsageError("Only `run` takes a range of dates. Pass one date as dt.")
    project = loading.load(request)
    register_project(session, project)
    session.root = project.root
    session.report.findings += loading.unused_settings(project)
    session.identify(next(iter(project.tasks.values())).folder, options.deploy_target)
    configs = tuple(Path(config).absolute() for config in options.configs)
    selector = Selector(options.usecases, options.packages, options.tasks, configs)
    change = _change(session, options, project)
    if session.report.command == "check" and not days:
        project = _on_date_of(project, change.base if change else "HEAD")
    impact = Impact(project, change) if change else None
    names = selector.names(project, also=impact.removed if impact else ())
    chosen = {name: Selected(project.tasks[name]) for name in names if name in project.tasks}
    if impact:
        reached = impact.reached
        kept = {name: reached[name] for name in names if name in reached}
        chosen = {**chosen, **kept} if options.everything else kept
    order = project.graph.order(chosen)
    sets = selection.groups(project, order, blocking=bool(shard) and report.command == "run")
    if shard:
        index, parts = shard[0] - 1, selection.shards(sets, shard[1])
        report.call.split = digest_of([report.base_commit, list(map(sorted, parts))])
        order = [name for name in order if index < len(parts) and name in parts[index]]
    session.platform.offer_tasks(order, len(sets))
    removed = [name for name in names if name not in project.tasks and (not shard or shard[0] == 1)]
    return Selection(project, [chosen[name] for name in order], days, removed, impact)


def register_project(session: Session, project: Project) -> None:
    """Tell the session a project's secrets, and the paths that the result folder must spare."""
    session.redactor.add(credentials(project.root))
    for task in project.tasks.values():
        task.register_secrets(session.redactor)
        used = task.sources + task.destinations
        session.inputs += [task.folder, *(one.path for one in used if one.kind == "local")]


def _on_date_of(project: Project, commit: str) -> Project:
    """The project with a commit's date as dt, so that checking a change twice gives one answer."""
    if not any(
        "dt" in t.rendered.variables and not t.variables["dt"] for t in project.tasks.values()
    ):
        return project
    day = Git(project.root).answer("show", "--no-patch", "--format=%cs", commit)
    return project.again(replace(project.request, dt=day or str(date.today()), dt_is_implied=True))


def _change(session: Session, options: Options, project: Project) -> changes.Change | None:
    command = session.report.command
    if options.changed and options.everything:
        raise UsageError("--changed and --all contradict each other. Pass one.")
    if options.base and not options.changed and command != "check":
        raise UsageError("--base only says what --changed compares with. Add --changed.")
    if not options.changed and command != "check":
        return None
    git = Git(project.root, session.platform.git_environment())
    try:
        change = changes.find(git, options.base, session.platform.facts)
    except changes.NoBase as why:
        if command == "run":
            raise UsageError(
                f"--changed has no base to compare with: {why}. Nothing was run. "
                "Pass --base REF, or leave out --changed to run every task."
            ) from why
        message = f"There is no base to compare with, so every task is taken: {why}."
        session.note("no-base", message)
        return None
    session.report.base_commit = change.base
    session.report.head_commit = session.platform.facts.head_commit or git.commit("HEAD")
    return change


def _request(session: Session, options: Options) -> tuple[Request, list[str]]:
    variables = _variables(options)
    session.redactor.register_secrets(variables)
    folders = [Path(folder).expanduser().resolve() for folder in options.dirs]
    request = loading.request_here(
        folders=chain(folders, map(_pipelines_of, options.configs)),
        mode=options.mode,
        variables=variables,
        backend=options.backend,
        requirements=options.requirements,
        deploy_target=options.deploy_target,
        implied_target=session.platform.facts.deploy_target,
    )
    call = session.report.call
    assert call
    named = {
        "deploy target": request.deploy_target,
        "mode": request.mode,
        "backend": request.backend,
    }
    call.conditions = {name: value.lower() for name, value in named.items() if value} | {
        f"{VARIABLE} {name}": digest_of(value)[-12:]
        for name, value in sorted(request.variables.items())
        if not secrets_in({name: value}) and not looks_secret(name)
    }
    if request.dt:
        call.dates = dates.expand(
            request.dt, lambda: _today(session), own_format="dtf" in variables
        )
    return replace(request, dt=next(iter(call.dates), None)), call.dates


def _pipelines_of(typed: str) -> Path:
    config = Path(os.path.abspath(typed))
    if not config.exists():
        raise UsageError(
            f"There is no file {os.path.relpath(config)}. -c takes a task's config.yaml."
        )
    task = config if config.is_dir() else config.parent
    if len(task.parts) < 4:
        raise UsageError(f"{config} is not in a folder DIR/USECASE/PACKAGE/TASK.")
    return task.parents[2].resolve()


def _variables(options: Options) -> dict[str, str]:
    found = {name: value for name, value in (("dt", options.dt), ("dtf", options.dtf)) if value}
    for position, item in enumerate(filter(str.strip, options.variables), 1):
        name, equals, value = item.partition("=")
        name = name.strip()
        if not equals or not name.isidentifier():
            # The text is not repeated, since it may be a secret.
            raise UsageError(
                f"Variable {position} is not NAME=VALUE with a name of letters, digits and _. "
                "Write it like region=north."
            )
        if name in _RESERVED:
            raise UsageError(f"'{name}' cannot be a variable. Use {_RESERVED[name]}.")
        if value and found.setdefault(name, value) != value:
            raise UsageError(f"'{name}' is given twice, with different values. Pass one.")
    return found


def _today(session: Session) -> date:
    """The UTC date on which the run was first created, so that a re-run is the same batch."""
    facts = session.platform.facts
    if facts.platform and (created := session.platform.run_created_at()):
        return (
            datetime.fromisoformat(created.replace("Z", "+00:00")).astimezone(timezone.utc).date()
        )
    if (facts.attempt or 1) > 1:
        raise Failure(
            "This is a re-run, and the CI does not say when the run was first created, so "
            "'today' and 'yesterday' could be another batch. Pass the date itself as dt."
        )
    return datetime.now(timezone.utc).date()
