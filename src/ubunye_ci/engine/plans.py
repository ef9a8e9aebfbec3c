"""What the engine would refuse about a valid config, found without opening any data."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

from ubunye.core import backends, write_modes
from ubunye.core.capabilities import SELF_OVERWRITE_MARK, check_task
from ubunye.core.errors import UbunyeError

from ubunye_ci.engine import compat, configs
from ubunye_ci.engine.execution import plugins
from ubunye_ci.engine.job import Fault


def faults(
    config: Mapping[str, Any], backend: str, file_formats: Mapping[str, str]
) -> Iterator[Fault]:
    try:
        dumped = configs.validate(config).model_dump(mode="json")
    except configs.InvalidConfig:
        return
    for name, block in dumped["CONFIG"]["outputs"].items():
        writer = plugins().writers[block["format"]]
        supported, default = compat.writer_modes(writer)
        try:
            write_modes.resolve(
                block,
                connector=block["format"],
                supported=supported,
                default=default,
                file_format=file_formats[name],
                merge_formats=getattr(writer, "MERGE_FILE_FORMATS", None) or None,
            )
        except UbunyeError as error:
            message = " ".join(filter(None, [f"outputs.{name}: {error.args[0]}", error.hint]))
            yield Fault("plan-fails", message, keys=["CONFIG", "outputs", name, "mode"])
    with suppress(UbunyeError):  # a backend that only the task's own environment has
        cls = backends.load_class(backend)
        check_io = _without_arrow()(cls.check_io) if backend == "pandas" else cls.check_io
        for problem in check_task(
            cls.CAPABILITIES, dumped, plugins(), backend_name=backend, io_check=check_io
        ):
            rule = "plan-fails" if SELF_OVERWRITE_MARK in problem else "backend-cannot-run"
            yield Fault(rule, problem, keys=["CONFIG"])


class _ArrowStandIn:
    """For a schema, the pandas backend builds Arrow types and keeps only its parser's errors.

    The command has no pyarrow, so these do for the types. Of Arrow's own limits, only a decimal's
    precision can be broken.
    """

    def __getattr__(self, _type: str) -> Any:
        return lambda name=None, *_, **__: SimpleNamespace(name=name)

    def decimal128(self, precision: int, _scale: int) -> None:
        if not 1 <= precision <= 38:
            raise ValueError("precision should be between 1 and 38")


@contextmanager
def _without_arrow() -> Iterator[None]:
    modules: dict[str, Any] = sys.modules
    stand_in = _ArrowStandIn()
    try:
        modules.setdefault("pyarrow", stand_in)
        yield
    finally:
        if modules["pyarrow"] is stand_in:
            del modules["pyarrow"]
