"""What a pipeline left behind, in one shape for all three CIs."""

import json
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Outcome:
    code: int
    log: str
    #: Each artifact's unpacked folder, by name.
    artifacts: dict[str, Path]
    #: The logging commands that the runner obeyed, as (name, properties, text).
    commands: list[tuple] = field(default_factory=list)

    def folder(self, prefix):
        """The result folder in the one artifact whose name begins so."""
        found = [path for name, path in self.artifacts.items() if name.startswith(prefix)]
        assert len(found) == 1, f"{prefix} among {list(self.artifacts)}\n{self.log}"
        reports = list(found[0].rglob("report.json"))
        assert len(reports) == 1, self.log
        return reports[0].parent

    def report(self, prefix):
        return json.loads((self.folder(prefix) / "report.json").read_text())

    def statuses(self, prefix):
        return {task["id"]: task["status"] for task in self.report(prefix)["tasks"]}

    def obeyed(self, name):
        return [(properties, text) for kind, properties, text in self.commands if kind == name]
