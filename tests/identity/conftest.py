import builtins
import json
import os
from types import SimpleNamespace

import pytest


@pytest.fixture
def env(monkeypatch):
    """Set variables; whatever else the test puts in the environment goes too."""
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return os.environ.update


@pytest.fixture
def dbutils(monkeypatch):
    """Make a simulated dbutils, in builtins unless told otherwise."""

    def make(widgets=None, safe=None, full=None, install=True):
        def document(value):
            return lambda: json.dumps(value) if value else 1 / 0

        context = SimpleNamespace(safeToJson=document(safe), toJson=document(full))
        inner = SimpleNamespace(notebook=lambda: SimpleNamespace(getContext=lambda: context))
        made = SimpleNamespace(
            widgets=SimpleNamespace(get=(widgets or {}).__getitem__),
            notebook=SimpleNamespace(entry_point=SimpleNamespace(getDbutils=lambda: inner)),
        )
        if install:
            monkeypatch.setattr(builtins, "dbutils", made, raising=False)
        return made

    return make
