"""Importing a task's transformations.py and choosing the class to run."""

from __future__ import annotations

import importlib.util
import inspect
from pathlib import Path
from typing import Any

from ubunye.core.errors import TaskClassMissingError
from ubunye.core.interfaces import Task

MODULE, FILE = "transformations", "transformations.py"


def load_class(folder: Path) -> Any:
    """The engine takes the first Task subclass it sees, even an imported base; this does not."""
    # As in the engine, the module stays out of sys.modules, so Spark sends its UDFs by value.
    spec = importlib.util.spec_from_file_location(MODULE, folder / FILE)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Task) and value is not Task
    ]
    own = [value for value in classes if value.__module__ == MODULE] or classes
    leaves = [a for a in own if not any(b is not a and issubclass(b, a) for b in own)]
    if not leaves:
        raise TaskClassMissingError(
            "transformations.py defines no Task. Add a subclass of ubunye.core.interfaces.Task."
        )
    return min(leaves, key=inspect.isabstract)


def as_plugin(task: Any) -> type:
    """The task as one of the engine's transforms."""

    class Transform:
        def apply(self, sources: dict[str, Any], *_: object) -> Any:
            return task.transform(sources)

    return Transform


class Sample:
    """Stands in for a task: each output is the first rows of the input with its name."""

    def __init__(self, rows: int) -> None:
        self._rows = rows

    def setup(self) -> None:
        """There is nothing to prepare."""

    def transform(self, sources: dict[str, Any]) -> dict[str, Any]:
        import narwhals

        return {
            name: narwhals.from_native(frame).head(self._rows) for name, frame in sources.items()
        }
