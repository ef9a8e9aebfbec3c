"""Warning of a run that takes none of the project's deploy targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.core.findings import Finding
from ubunye_ci.project.tasks import Task
from ubunye_ci.report.text import listed

_NAMED = 10


def unchosen(tasks: Sequence[Task]) -> Iterator[Finding]:
    without = [t for t in tasks if t.settings_file.values.deploy_targets and not t.deploy_target]
    if not without:
        return
    known = list({name: None for t in without for name in t.settings_file.values.deploy_targets})
    if name := without[0].request.deploy_target:
        # difflib finds 'production' too far from 'prod'.
        short = (k for k in known if name.lower().startswith(k.lower()))
        hint = did_you_mean(name, known) or did_you_mean(next(short, ""), known)
        message = f"The environment '{name}' is no deploy target, so none applies.{hint}"
    else:
        message = "No deploy target was chosen, so none applies."
    fallen = [
        f"{task.location(output)} ({task.id}; {', '.join(unset)} unset)"
        for task in without
        for output in task.writes
        if (unset := task.defaulted(output))
    ]
    if fallen:
        message += f" These destinations fell to a default: {listed(fallen, _NAMED)}."
    message += f" Pass --deploy-target with one of: {', '.join(known)}."
    yield Finding(rule="no-deploy-target", severity="warning", message=message)
