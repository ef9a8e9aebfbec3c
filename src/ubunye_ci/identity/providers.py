"""Finding the providers, and asking them in such a way that a broken one stops nothing."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from ubunye_ci.identity.airflow import Airflow
from ubunye_ci.identity.ci import Ci
from ubunye_ci.identity.databricks import Databricks
from ubunye_ci.identity.declared import Declared
from ubunye_ci.identity.local import Local
from ubunye_ci.identity.model import Provider, scalars

GROUP = "ubunye.run_identity"
_log = logging.getLogger(__package__)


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
