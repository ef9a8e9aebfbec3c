"""examples/lakehouse for two nights: on a laptop, and under act with no Spark settings."""

import json
import shutil

import pytest
import yaml
from runners import act
from runners.forge import Forge
from support import delta
from support.tools import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def example(repo):
    ignored = shutil.ignore_patterns(".ubunye")
    shutil.copytree(ROOT / "examples/lakehouse", repo.root, ignore=ignored, dirs_exist_ok=True)
    repo.commit()
    return repo


def assert_two_nights(root):
    def rows(name, *columns):
        return delta.rows(delta.local(root, f"main.{name}"), *columns)

    assert rows("bronze.orders", "order_id") == list(range(1, 25))
    assert rows("silver.customers", "customer_id", "region")[1::5] == [(2, "north"), (7, "south")]
    assert sum(rows("gold.daily_sales", "cents")) == sum(rows("bronze.orders", "cents"))
    assert [n for n, unusual in rows("ml.order_scores", "order_id", "is_unusual") if unusual] == [
        20
    ]


def test_on_a_laptop(example):
    for day in ("2026-07-13", "2026-07-14"):
        result = example.ci("run", "--dt", day)
        assert (result.code, result.rules) == (0, ["local-tables"]), result.text
    assert_two_nights(example.root)


def test_under_act(example, tmp_path):
    inputs = {
        "command": "run",
        "dir": "pipelines",
        "dt": "2026-07-13..2026-07-14",
        "cache": "false",
    }
    steps = [
        {"uses": "actions/checkout@v7"},
        {"uses": "ubunye/action@v1", "with": inputs},
        {"run": f"cp -r .ubunye {tmp_path}"},
    ]
    jobs = {"nights": {"runs-on": "ubuntu-latest", "steps": steps}}
    with Forge() as forge:
        workflow = yaml.safe_dump({"name": "Nights", "on": "push", "jobs": jobs})
        outcome = act.run(tmp_path / "act-run", example.root, workflow, forge)
    assert outcome.code == 0, outcome.log
    assert_two_nights(tmp_path)
    (artifact,) = outcome.artifacts.values()
    records = [json.loads(path.read_text()) for path in artifact.glob("records/*/*/*/*.json")]
    assert (
        sorted(record["outputs"][0]["delta"]["version"] for record in records) == [0] * 5 + [1] * 5
    )
