"""An engine that is not the one we know is refused before anything starts."""

import ast
import re

import pytest
import tomllib
from support.tools import ROOT

from ubunye_ci.engine import compat

SOURCE = ROOT / "src/ubunye_ci"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            "import ubunye.lineage.recorder as r; del r._check_source",
            "lacks ubunye.lineage.recorder",
        ),
        ("import ubunye.core.runs as r; r.RunLease._save = lambda self, how: 1", "RunLease._save"),
        ("import ubunye; ubunye.__version__ = '0.9.0'", "ubunye-engine 0.9.0"),
    ],
)
def test_another_engine_is_refused_with_nothing_written(repo, change, said):
    repo.task("u/p/t")
    site = repo.write("site/sitecustomize.py", change).parent  # simulates that release
    result = repo.ci("run", env={"PYTHONPATH": str(site)})
    assert result.rules == ["worker-failed"]
    assert said in result.finding("worker-failed")["message"]
    assert not (repo.root / "lake").exists()


def test_the_bounds_are_those_that_pip_is_given():
    first, beyond = (".".join(map(str, version)) for version in compat.VERSIONS)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"ubunye-engine>={first},<{beyond}" in project["dependencies"]


def test_no_other_module_uses_a_private_name_of_the_engine():
    for path in set((SOURCE / "engine").glob("*.py")) - {SOURCE / "engine/compat.py"}:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
                assert not re.fullmatch(r"_(?!_|j[a-z])\w+", node.attr), (path, node.attr)
            if isinstance(node, ast.ImportFrom):
                assert not any(name.name.startswith("_") for name in node.names), path


def test_a_name_that_only_saves_time_may_be_gone(monkeypatch):
    from ubunye.adapters.spark import content_hash

    monkeypatch.delattr(content_hash, "_half_lane_sums")
    compat.require.__wrapped__()
    compat.sum_digests_with(lambda *_: None)
    assert not hasattr(content_hash, "_half_lane_sums")
