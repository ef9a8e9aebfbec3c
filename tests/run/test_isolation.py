"""A task's rows are those that it writes alone, whatever ran on its worker before."""

import pytest
from support import engine

from ubunye_ci.workers.frame_code import only_builds_frames

LOOK = """
    import os, sys, random, helper, space.inner, shared, pandas, numpy, json
    shared.seen.append(1)
    frame = frame.head(1).assign(
        worker=os.getpgid(0), helper=helper.NAME, inner=space.inner.NAME, seen=len(shared.seen),
        cwd=os.getcwd(), leak=os.environ.get("LEAK", ""), path="/leak" in sys.path,
        rows=pandas.options.display.max_rows, comma=json.JSONEncoder.item_separator,
        lucky=random.random(), drawn=numpy.random.rand(),
    )
    os.environ["LEAK"] = "1"; sys.path.append("/leak"); pandas.options.display.max_rows = 3
    random.seed(0); numpy.random.seed(0); sys.stdout = None; json.JSONEncoder.item_separator = " , "
"""
ROUND = (
    "frame = frame.assign(third=frame.cents / 3, kind=str(frame.region.astype(str).dtype)).round(1)"
)
LITTER = {
    "patch": "import pandas; pandas.DataFrame.round = lambda self, *_: self",
    "option": "import pandas; pandas.set_option('future.infer_string', False)",
    "class": "type(frame).round = lambda self, *_: self",
}


def is_frame_code(code, folder):
    """Beside a harmless module, in a folder that has the name of an installed package."""
    files = {"prices.py": "import pandas as pd\nnet = pd.to_numeric", "transformations.py": code}
    (folder / "yaml").mkdir()
    for name, text in files.items():
        (folder / "yaml" / name).write_text(text)
    return only_builds_frames([str(folder / "yaml" / name) for name in files])


def test_nothing_leaks_between_tasks_on_one_worker(repo):
    repo.write("shared.py", "seen = []")
    for name in "abc":
        body = LOOK + "    os.chdir('/')" * (name == "a")
        repo.task(f"u/p/{name}", body=body, writes=f"{repo.root}/lake/{name}")
        repo.write(f"pipelines/u/p/{name}/helper.py", f"NAME = '{name}'")
        repo.write(f"pipelines/u/p/{name}/space/inner.py", f"NAME = '{name}'")
    assert repo.ci("run", "--jobs", "1").code == 0
    a, b, c = (repo.rows(f"lake/{name}")[0] for name in "abc")
    assert b == {**a, "helper": "b", "inner": "b", "lucky": b["lucky"], "drawn": b["drawn"]}
    assert b["lucky"] != c["lucky"] and b["drawn"] != c["drawn"]
    assert not list(repo.root.rglob("__pycache__"))


@pytest.mark.parametrize("can_copy", [True, False])
def test_a_patched_library_changes_no_other_tasks_rows(repo, can_copy):
    repo.task("u/p/alone", body=ROUND)
    for name, body in LITTER.items():
        repo.task(f"u/p/{name}_1", body=body)
        repo.task(f"u/p/{name}_2", body=ROUND)
    # Simulates a system that cannot fork, where the worker is replaced.
    elsewhere = """
        import sys
        def hook(event, arguments):
            if event == "import" and (isolation := sys.modules.get("ubunye_ci.workers.isolation")):
                isolation.CAN_COPY = False
            assert event != "os.fork"
        sys.addaudithook(hook)
    """
    site = repo.write("site/sitecustomize.py", "" if can_copy else elsewhere).parent
    result = repo.ci("run", "--jobs", "1", env={"PYTHONPATH": str(site)})
    assert result.code == 0, result.text
    for name in LITTER:
        assert repo.rows(f"lake/{name}_2") == repo.rows("lake/alone")


def test_what_a_task_leaves_open_is_finished_before_its_reader_starts(repo):
    leave = """
        import atexit, threading, time, pathlib
        self.file = open("left.txt", "w"); self.file.write("a")
        atexit.register(pathlib.Path("exit.txt").write_text, "b")
        threading.Timer(0.5, pathlib.Path("late.txt").write_text, "c").start()
    """
    read = (
        "frame = frame.assign(x=''.join(open(f'{n}.txt').read() for n in ('left', 'exit', 'late')))"
    )
    repo.task("u/p/a", body=leave)
    repo.task("u/p/b", reads="lake/a", body=read)
    assert repo.ci("run").code == 0
    assert repo.rows("lake/b")[0]["x"] == "abc"


def test_a_task_gets_the_config_that_the_engine_gives_it(repo):
    body = "frame = frame.assign(seen=repr(self.config['CONFIG']['transform']['params']))"
    config = repo.task("u/p/t", body=body) / "config.yaml"
    params = "{rates: {2026-01-01: 3, 7: x}, at: 2026-01-01 10:00:00, day: 2026-01-02, big: .inf}"
    config.write_text(f"{config.read_text()}  transform:\n    params: {params}\n")
    result = repo.ci("run")
    assert result.code == 0, result.text
    ours, theirs = result.record("u/p/t"), engine.record_of(repo, "u/p/t", "pandas")
    assert (engine.hashes(ours), ours["config_hash"]) == (
        engine.hashes(theirs),
        theirs["config_hash"],
    )


@pytest.mark.parametrize(
    "code",
    [
        "import pandas as pd\nrows = pd.concat([rows]).assign(a=pd.to_datetime(rows.b))",
        "from pyspark.sql import Window, functions as F\nrows.select(F.rank().over(Window.orderBy('a')))",
        "import narwhals as nw\nnw.from_native(rows).filter(nw.col('a') > 1).to_native()",
        "import os, sys\nsys.path.insert(0, os.path.dirname(__file__))",
        "from prices import net\nself.rate = net(1)",
        "rows['a'] = rows.b * self.config['rate']\nraise ValueError(len(rows))",
    ],
)
def test_frame_code_needs_no_copy(code, tmp_path):
    assert is_frame_code(code, tmp_path)


@pytest.mark.parametrize(
    "code",
    [
        *LITTER.values(),
        "import helper",
        "import os\nos.chdir('/')",
        "import prices\nprices.pd.set_option('a', 1)",
        "from prices import pd as other\nother.set_option('a', 1)",
        "from prices import pd\npd.set_option('a', 1)",
        "import yaml",
        "from pandas import *",
        "from pandas import options",
        "import pandas as pd\nalias = pd",
        "import pandas as pd\npd.options.mode.chained_assignment = None",
        "import pandas as pd\npd.DataFrame.__dict__",
        "import numpy as np\nnp.random.seed(0)",
        "import narwhals as nw\nnw.get_native_namespace(rows).set_option('a', 1)",
        "import narwhals as nw\nnw.dependencies.get_pandas()",
        "rows.sparkSession.sparkContext.setLogLevel('INFO')",
        "setattr(rows.__class__, 'round', None)",
        "__import__('os')",
        "rows.plot()",
        "def broken(:",
    ],
)
def test_all_other_code_gets_a_copy(code, tmp_path):
    assert not is_frame_code(code, tmp_path)
