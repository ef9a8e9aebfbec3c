"""Random histories of nights, against a model of what each table should hold.

Each task is one history, with its own table, data, renames and faults. The tasks of one seed share
their calls, so that Spark starts once for all of them. For a long run:

    SEEDS=6 TASKS=50 NIGHTS=4 bin/test tests/nights/test_histories.py -k parquet -n 2
"""

import itertools
import os
import random
from dataclasses import dataclass, field

import pyarrow.parquet
import pytest
from nights.week import Week
from support import delta
from support.repos import target

SEEDS = range(int(os.environ.get("SEEDS", "1")))
COLUMNS = ("day", "region", "hour", "version")
PARAMETERS = {
    "day": "{{ dt }}",
    "region": "{{ env.REGION }}",
    "hour": "{{ hour | default('all') }}",
    "build": "{{ env.BUILD }}",
}
HEADER = "import os, narwhals as nw\nfrom ubunye.core import runs"
BODY = """
given = self.config["CONFIG"]["transform"]["params"]
fault = os.environ.get("FAULT_" + given["lane"])
assert fault != "raise"
if fault == "kill":
    runs.written = lambda _: os.killpg(0, 9)
day = given["day"].replace("-", "")
said = {"day": day, "region": given["region"], "hour": given["hour"]}
frame = nw.from_native(frame).with_columns(**{name: nw.lit(text) for name, text in said.items()})
"""


@dataclass
class Call:
    day: int
    region: str
    hour: str
    flag: str
    #: Whether the region comes from the job's environment, and not from a deploy target.
    undeclared: bool
    runners: int

    @property
    def key(self):
        return (f"2026070{self.day}", self.region, self.hour)


@dataclass
class History:
    lane: str
    name: str
    in_delta: bool
    version: int = 0
    #: The model: the version of the data that the table holds for each batch.
    batches: dict = field(default_factory=dict)
    has_undeclared: bool = False

    def apply(self, call, status, replaces):
        if status == "passed" and (replaces or call.key not in self.batches):
            self.batches[call.key] = self.version
        if status != "failed":  # green, so the batch is there, and is not stale
            assert self.batches[call.key] == self.version or call.flag == "--resume"

    def rows(self):
        return sorted((*key, version) for key, version in self.batches.items() for _ in range(2))

    def may_fail(self, call, fault, replaces):
        """The reasons for which this call may be red."""
        reasons = {
            "task-failed": fault == "raise",
            "batch-stale": self.batches.get(call.key, self.version) != self.version
            and not replaces,
            "batch-unmatched": replaces and call.key not in self.batches,
            "batch-unclear": self.has_undeclared and call.key not in self.batches,
            "batch-busy": call.runners > 1,
            "batch-unknown": call.runners > 1 and not self.in_delta,
        }
        return {rule for rule, applies in reasons.items() if applies}


class Nights(Week):
    def __init__(self, repo, kind, chance, count):
        super().__init__(repo, store="" if kind == "delta" else None)
        self.kind, self.chance, self.builds = kind, chance, itertools.count()
        self.histories = [
            History(f"l{n}", f"shop/load/l{n}", kind == "delta") for n in range(count)
        ]
        self.runner = None
        for history in self.histories:
            lake = str(self.lake / history.lane)
            writes = delta.output(lake) if kind == "delta" else target(lake, "append")
            section = {"transform": {"params": {**PARAMETERS, "lane": history.lane}}}
            repo.task(
                history.name, f"data/{history.lane}.csv", writes, BODY, HEADER, CONFIG=section
            )
            self.new_data(history)
        repo.settings(
            backend="spark" if kind == "delta" else "pandas",
            batch={"not_by": ["BUILD"]},
            deploy_targets={name: {"environment": {"REGION": name}} for name in ("north", "south")},
        )

    def new_data(self, history):
        history.version += 1
        self.repo.write(f"data/{history.lane}.csv", "version\n" + f"{history.version}\n" * 2)

    def rename(self, history):
        new = f"{self.chance.choice(['shop', 'sales'])}/load/{history.lane}_{next(self.builds)}"
        os.renames(*(self.repo.root / "pipelines" / name for name in (history.name, new)))
        history.name = new

    def table(self, history):
        path = self.lake / history.lane
        if self.kind == "delta":
            return delta.rows(path, *COLUMNS)
        parts = map(pyarrow.parquet.read_table, path.glob("part-*.parquet"))
        return sorted(tuple(map(row.get, COLUMNS)) for part in parts for row in part.to_pylist())

    def start(self, call, histories, faults, runners):
        day = self.chance.choice(["2026-07-0{}", "2026070{}", "2026/7/{}"]).format(call.day)
        arguments = [
            "run",
            "--dt",
            day,
            *(f"-t{one.name}" for one in histories),
            *call.flag.split(),
        ]
        arguments += ["--var", f"hour={call.hour}"] * (call.hour != "all")
        arguments += ["--jobs", "1"] * (self.kind == "delta")
        env = {**self.env, **{f"FAULT_{lane}": fault for lane, fault in faults.items()}}
        env |= {"REGION": call.region} if call.undeclared else {}
        arguments += ["--deploy-target", call.region] * (not call.undeclared)
        started = [
            one.start(*arguments, env={**env, "BUILD": str(next(self.builds))}) for one in runners
        ]
        return [one.finish(process) for one, process in zip(runners, started, strict=True)]

    def night(self):
        pick = self.chance.choice
        call = Call(
            pick([1, 1, 2]),
            pick(["north", "south"]),
            pick(["all"] * 4 + ["13"]),
            pick(["", "", "--rerun", "--resume"]),
            undeclared=self.chance.random() < 0.15,
            runners=pick([1, 1, 1, 2]),
        )
        chosen = [one for one in self.histories if self.chance.random() < 0.8] or self.histories
        for history in chosen:
            history.has_undeclared |= call.undeclared
            pick([self.new_data, self.rename, id, id, id])(history)
        faults = {
            one.lane: pick(["raise"] * 2 + ["kill"] * (call.runners == 1) + [""] * 17)
            for one in chosen
        }
        runners = [self.checkout() for _ in range(call.runners)]
        results = self.start(call, chosen, faults, runners)
        killed = [one for one in chosen if "worker-died" in _errors(results[0], one)]
        for history in chosen:
            self.judge(call, history, results, faults[history.lane], killed=history in killed)
        if killed:
            # Delta needs nothing of the old runner. Files on a disk are taken back by its checkout.
            again = self.start(
                call, killed, {}, [self.checkout()] if self.kind == "delta" else runners
            )
            for history in killed:
                self.judge(call, history, again, "", killed=False)

    def judge(self, call, history, results, fault, killed):
        story = f"{call} {history}\n" + "\n".join(result.text for result in results)
        replaces = call.flag == "--rerun" or any("resumes-rerun" in r.rules for r in results)
        if killed:
            assert fault == "kill", story
            if self.kind != "delta":
                return
            history.apply(call, "passed", replaces)  # it died just after its commit
        else:
            allowed = history.may_fail(call, fault, replaces)
            for result in sorted(results, key=lambda one: one.statuses[history.name]):
                assert _errors(result, history) <= allowed, story
                history.apply(call, result.statuses[history.name], replaces)
        assert self.table(history) == history.rows(), story


def _errors(result, history):
    findings = result.report["findings"]
    return {f["rule"] for f in findings if f["task"] == history.name and f["severity"] == "error"}


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("kind", "tasks", "nights"), [("parquet", 8, 8), ("delta", 2, 3)])
def test_each_table_holds_what_the_model_says(repo, kind, tasks, nights, seed):
    nights = int(os.environ.get("NIGHTS", nights))
    week = Nights(repo, kind, random.Random(seed), int(os.environ.get("TASKS", tasks)))
    for _ in range(nights):
        week.night()
    assert any(history.batches for history in week.histories)
