"""A job's settings and identity, from providers of which a broken one stops nothing."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.identity.databricks import Databricks
from ubunye_ci.identity.model import Provider, scalars
from ubunye_ci.identity.providers import Airflow, Ci, Declared, Local
from ubunye_ci.platforms.base import FIELDS, RunIdentity

#: Each setting's job parameter and variable.
NAMES = {
    "run_records": ("ubunye_run_records", "UBUNYE_RUN_RECORDS"),
    "run_records_fallback": ("ubunye_run_records_fallback", "UBUNYE_RUN_RECORDS_FALLBACK"),
    "dt": ("dt", "UBUNYE_DT"),
    "mode": ("ubunye_mode", "UBUNYE_MODE"),
}
GROUP = "ubunye.run_identity"
_log = logging.getLogger(__package__)
_GIT = ("git_commit", "git_branch")


@dataclass(frozen=True)
class JobSettings:
    run_records: str | None = None
    run_records_fallback: str | None = None
    dt: str | None = None
    mode: str = "DEV"
    #: Every job parameter that was found. They may hold secrets, so repr leaves them out.
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: `explicit`, `job_param` or `env`, for each setting that was given.
    source: Mapping[str, str] = field(default_factory=dict)


def job_settings(explicit: Mapping[str, object] | None = None) -> JobSettings:
    """An explicit value beats a job parameter, which beats a variable."""
    explicit = explicit or {}
    for key in explicit.keys() - NAMES.keys():
        raise ValueError(
            f"Unknown setting '{key}'.{did_you_mean(str(key), NAMES)} "
            f"The settings are {', '.join(NAMES)}."
        )
    parameters = job_parameters()
    values, source = {}, {}
    for setting, (parameter, variable) in NAMES.items():
        offers = {
            "explicit": explicit.get(setting),
            "job_param": parameters.get(parameter),
            "env": os.environ.get(variable),
        }
        for origin, value in offers.items():
            if value is not None and (text := str(value).strip()):
                values[setting], source[setting] = text, origin
                break
    return JobSettings(**values, parameters=parameters, source=source)


@contextmanager
def guarded(name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        _log.warning("Skipped the identity provider %s: %r", name, error)


def providers() -> list[Provider]:
    """Lowest priority first. Ours are named here, as a checkout has no entry points."""
    own: list[Provider] = [Declared(), Databricks(), Airflow(), Ci(), Local()]
    ranked = [(provider.priority, provider.name, provider) for provider in own]
    for plugin in _plugins():
        with guarded(plugin.name):
            loaded = plugin.load()
            provider = loaded() if callable(loaded) else loaded
            ranked.append((int(provider.priority), str(provider.name), provider))
    return [provider for *_, provider in sorted(ranked, key=lambda entry: entry[:2])]


def has_plugins() -> bool:
    """Whether a third party's provider is installed in this environment."""
    return bool(_plugins())


def job_parameters() -> dict[str, str]:
    """Every provider's parameters. `JobSettings.parameters` keeps the answer."""
    found: dict[str, str] = {}
    for provider in providers():
        with guarded(provider.name):
            found = {**scalars(provider.parameters()), **found}
    return found


def _plugins() -> list[metadata.EntryPoint]:
    with guarded(f"entry points in {GROUP}"):
        points = metadata.entry_points(group=GROUP)
        return [point for point in points if not point.value.startswith(f"{__package__}.")]
    return []


def collect_identity(
    settings: JobSettings | None = None, *, task_dir: str | Path | None = None
) -> RunIdentity:
    """The first provider on its platform owns the run; later ones add only commit and branch."""
    parameters = settings.parameters if settings else job_parameters()
    found: dict[str, str] = {}
    for provider in providers():
        with guarded(provider.name):
            answer = provider.identity(dict(parameters), Path(task_dir) if task_dir else None)
            known = {name: value for name, value in scalars(answer).items() if name in FIELDS}
            if "platform" not in found and known.keys() - _GIT:
                found = {"platform": provider.name, **known, **found}
            found = {**{name: known[name] for name in _GIT if name in known}, **found}
        if found.keys() >= {"platform", *_GIT}:
            break
    return RunIdentity(**found)
