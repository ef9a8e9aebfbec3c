"""Reading a whole output as if only one of its partition folders had been named."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ubunye.plugins.readers.s3 import S3Reader


def partition_reader(partitions: Mapping[str, Mapping[str, str]]) -> type:
    class PartitionReader(S3Reader):  # type: ignore[misc]
        def read(self, cfg: dict[str, Any], backend: Any) -> Any:
            import narwhals as nw

            port = super().read(cfg, backend)
            if not (wanted := partitions.get(cfg["path"])):
                return port
            frame = nw.from_native(backend.to_native(port))
            for column, glob in wanted.items():
                pattern = re.escape(glob).replace(r"\*", ".*").replace(r"\?", ".")
                pattern = re.sub(r"\\\{(.*?)\\\}", lambda m: f"({m[1].replace(',', '|')})", pattern)
                matching = nw.col(column).cast(nw.String).str.contains(f"^{pattern}$")
                frame = frame.filter(matching).drop(column)
            native = frame.to_native()
            return backend.to_port(native if backend.is_spark else native.reset_index(drop=True))

    return PartitionReader
