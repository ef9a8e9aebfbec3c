"""One side of a check: a copy of the repository, and what its configs and code may see."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ubunye_ci.core.secrets import Redactor, looks_secret, secrets_in
from ubunye_ci.installer import requirements
from ubunye_ci.project import catalogs, loading, spark_settings, tasks, templates
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers import specs
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.spark.needs import Needs

_ALLOWED = re.compile(
    r"PATH|PATHEXT|SYSTEMROOT|COMSPEC|LANG|LANGUAGE|LC_\w+|TZ|JAVA_HOME|SPARK_HOME|HADOOP_HOME"
    r"|SPARK_LOCAL_(IP|HOSTNAME)|PYTHON(PATH|HASHSEED|UTF8)|(DY)?LD_LIBRARY_PATH|(OPENBLAS|OMP|MKL)_\w+"
    r"|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE"
)
_ELSEWHERE = re.compile(r"[/~]|[A-Za-z]:[/\\]|[A-Za-z][\w+.-]*:/|jdbc:")
# These reach for a cluster, a metastore or a place to write, or need jars that may be absent.
_OUTSIDE = re.compile(
    r"spark\.(master|remote|submit\..*|eventLog\..*|kubernetes\..*|yarn\..*|executor\..*|local\.dir|databricks\..*)"
)
_LIVE_ONLY = re.compile(
    r"spark\.(hadoop\..*|jars\..*|sql\.(extensions|catalog\..*|defaultCatalog|catalogImplementation|hive\..*|warehouse\.dir|sources\.default))|(fs|hive)\..*"
)


@dataclass(frozen=True)
class Permissions:
    """What a check may use. It comes from the base or the caller, never from the change."""

    live_inputs: bool = False
    secrets: frozenset[str] = frozenset()
    samples: bool = False


class Side:
    def __init__(
        self, name: str, folder: Path, real: Project, access: Permissions, redactor: Redactor
    ) -> None:
        self.name, self.folder, self.access = name, folder / name, access
        self._real, self._redactor = real, redactor
        # A task's id is its last three folders, which may reach above a shallow repository.
        self.root = self.folder.joinpath("copy", *real.root.parts[1:][-3:])
        #: For the task's own files. It is `{{ scratch }}` in the sandbox's settings.
        self.scratch = self.folder / "scratch"
        for made in (self.root, self.scratch / "home", self.folder / "tmp"):
            made.mkdir(parents=True)

    @cached_property
    def workdir(self) -> Path:
        real = self._real.request
        workdir = Path(self.moved(str(real.workdir)))
        if not workdir.is_relative_to(self.root):  # called from outside the repository
            workdir = Path(
                os.path.normpath(self.root / os.path.relpath(real.workdir, self._real.root))
            )
            workdir = workdir if workdir.is_relative_to(self.folder) else self.root
        workdir.mkdir(parents=True, exist_ok=True)
        return workdir

    def early_spec(self, task: Task) -> Spec | None:
        """The spec of a task in the checkout, where it can be told before there is a copy."""
        # Python notes for good that a folder of PYTHONPATH was missing when it started.
        if task.backend != "pandas" or task.requirements or task.environment.get("PYTHONPATH"):
            return None
        moved = replace(task, request=replace(task.request, workdir=self.workdir))
        return self.spec(moved, Needs())

    @cached_property
    def project(self) -> Project:
        """The copy's tasks, rendered with no secret and with the checkout's paths moved here."""
        real = self._real.request
        request = replace(
            real,
            workdir=self.workdir,
            folders=tuple(Path(self.moved(str(folder.resolve()))) for folder in real.folders),
            environment=self._visible(real.environment),
            variables=self._visible(real.variables),
            requirements=tuple(map(self.moved, real.requirements)),
        )
        project = loading.load(request, self.root)
        for name, task in project.tasks.items():
            task.register_secrets(self._redactor)
            sandbox, own = task.settings_file.values.sandbox, task.settings
            if sandbox.variables or sandbox.environment or own.variables or own.environment:
                seen = replace(
                    request,
                    dt=None if request.dt_is_implied and "dt" in sandbox.variables else request.dt,
                    environment={
                        **self._visible(own.environment),
                        **request.environment,
                        **self._filled(sandbox.environment),
                    },
                    variables={
                        **self._visible(own.variables),
                        **request.variables,
                        **self._filled(sandbox.variables),
                    },
                )
                project.tasks[name] = tasks.load(task.folder, task.path, seen, task.settings_file)
        return project

    def moved(self, text: str) -> str:
        """The text with paths inside the checkout pointing into this copy."""
        return re.sub(
            rf"((?<![\w./-])|(?<=file://)){re.escape(str(self._real.root))}(?![\w.-])",
            lambda _: str(self.root),
            text,
        )

    def unmoved(self, text: str) -> str:
        return text.replace(str(self.root), str(self._real.root))

    def live_path(self, path: str) -> str:
        """Where a path that this side's config names really is."""
        elsewhere = _ELSEWHERE.match(path) and str(self.root) not in path
        return path if elsewhere else str(self._real.request.workdir / self.unmoved(path))

    def spec(self, task: Task, needs: Needs) -> Spec:
        """Only a task with live inputs uses tables."""
        # A package that is named by its absolute path must be this side's too.
        task.requirements = list(map(self.moved, task.requirements))
        for file in requirements.sources(task.requirements, self.workdir):
            if requirements.is_file(str(file)) and file.is_relative_to(self.root):
                file.write_bytes(os.fsencode(self.moved(os.fsdecode(file.read_bytes()))))
        conf, catalog = self.spark_conf(task, live=needs.tables), catalogs.folder(task)
        return specs.spec(
            task, conf, self._environment(task), needs, catalog=Path(self.unmoved(str(catalog)))
        )

    def import_spec(self, task: Task) -> Spec:
        return specs.without_jvm(task, self._environment(task))

    def spark_conf(self, task: Task, *, live: bool) -> dict[str, str]:
        conf = {
            key: value
            for key, value in spark_settings.of_task(task).items()
            if not _OUTSIDE.fullmatch(key) and "{{" not in value
        }
        if live:
            return conf
        return {
            k: v for k, v in conf.items() if not _LIVE_ONLY.fullmatch(k) and not secrets_in({k: v})
        }

    def reset_scratch(self, source: Path) -> None:
        """Make the scratch folder a copy of another, such as it was before this side's tasks."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        shutil.copytree(source, self.scratch, symlinks=True, dirs_exist_ok=True)

    def _environment(self, task: Task) -> dict[str, str]:
        """What task code gets. A project value that points outside could name a real store."""
        real, declared = self._real.request.environment, task.settings.environment
        inside = {
            k: v
            for k, v in self._visible(declared).items()
            if not _ELSEWHERE.match(v) and "{{" not in v
        }
        allowed = {k: v for k, v in real.items() if _ALLOWED.fullmatch(k)}
        if "PYTHONPATH" in allowed:
            allowed["PYTHONPATH"] = self.moved(allowed["PYTHONPATH"])
        home, temporary = str(self.scratch / "home"), str(self.folder / "tmp")
        return {
            "PYTHONHASHSEED": "0",  # or a set's order would differ between the sides
            **inside,
            **allowed,
            **dict.fromkeys(("HOME", "USERPROFILE"), home),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary),
            "SPARK_SUBMIT_OPTS": f'-Duser.home="{home}"',  # Java ignores HOME
            **self._filled(task.settings_file.values.sandbox.environment),
            **{name: real[name] for name in self.access.secrets if name in real},
        }

    def _visible(self, values: Mapping[str, str]) -> dict[str, str]:
        """The values as a config may see them: a secret is replaced by its own name."""

        def seen(name: str, value: str) -> str:
            secret = value and (looks_secret(name) or self._redactor.text(value) != value)
            if secret and name not in self.access.secrets:
                return f"{{{{ env.{name} }}}}"
            return self.moved(value)

        return {name: seen(name, value) for name, value in values.items()}

    def _filled(self, values: Mapping[str, str]) -> dict[str, str]:
        return dict(templates.render(dict(values), {"scratch": self.scratch.as_posix()}, {}).value)
