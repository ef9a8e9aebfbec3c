"""What the engine would refuse about a valid config, found without opening any data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ubunye.core import backends, planning, write_modes
from ubunye.core.capabilities import SELF_OVERWRITE_MARK, check_task
from ubunye.core.errors import UbunyeError

from ubunye_ci.engine import configs
from ubunye_ci.engine.execution import plugins
from ubunye_ci.engine.job import Fault


def faults(config: Mapping[str, Any], backend: str) -> Iterator[Fault]:
    try:
        dumped = configs.validate(config).model_dump(mode="json")
    except configs.InvalidConfig:
        return
    for name, block in dumped["CONFIG"]["outputs"].items():
        writer = plugins().writers[block["format"]]
        supported, default = planning._writer_modes(writer)
        try:
            write_modes.resolve(
                block,
                connector=block["format"],
                supported=supported,
                default=default,
                file_format=str(block.get("file_format") or _default_format(block)).lower(),
                merge_formats=getattr(writer, "MERGE_FILE_FORMATS", None) or None,
            )
        except UbunyeError as error:
            message = " ".join(filter(None, [f"outputs.{name}: {error.args[0]}", error.hint]))
            yield Fault("plan-fails", message, keys=["CONFIG", "outputs", name, "mode"])
    with suppress(UbunyeError):  # a backend that only the task's own environment has
        cls = backends.load_class(backend)
        for problem in check_task(
            cls.CAPABILITIES, dumped, plugins(), backend_name=backend, io_check=cls.check_io
        ):
            rule = "plan-fails" if SELF_OVERWRITE_MARK in problem else "backend-cannot-run"
            yield Fault(rule, problem, keys=["CONFIG"])


def _default_format(block: Mapping[str, Any]) -> str:
    return "delta" if block["format"] in ("delta", "unity") else "parquet"
