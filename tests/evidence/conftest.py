import os

import pytest

from ubunye_ci import platforms


@pytest.fixture(autouse=True)
def _no_collector_or_platform(monkeypatch):
    """A contributor's own collector must never be sent test data."""
    for name in list(os.environ):
        if name.startswith(("OPENLINEAGE", "OTEL_", "AIRFLOW_CTX", "KUBERNETES_", "DATABRICKS_")):
            monkeypatch.delenv(name)
    platforms.enter.cache_clear()
