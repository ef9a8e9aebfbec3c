"""Names for rows, under which their hash is kept so that a worker hashes them only once.

Equal names always mean equal rows. Where that is in doubt there is no name, which only costs time.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

from ubunye.lineage import content_hash, source_version

_ROWS_AT_ONCE = 1 << 18


def of_table(table: Any) -> str | None:
    """A digest of an Arrow table's bytes, which is much quicker to take than its row hash."""
    import pyarrow

    if re.search("dictionary<|extension<", str([field.type for field in table.schema])):
        return None  # their values or meaning are outside the bytes
    digest = hashlib.sha256(str(table.num_rows).encode())
    for field, column in zip(table.schema, table.columns, strict=True):
        digest.update(repr((field.name, str(field.type))).encode())
        for start in range(0, len(column), _ROWS_AT_ONCE):
            values = pyarrow.concat_arrays(column.slice(start, _ROWS_AT_ONCE).chunks)
            # What lies under a null differs between a frame and its file.
            for part in (values.is_null(), values.drop_null()):
                digest.update(pyarrow.record_batch([part], ["part"]).serialize())
    return digest.hexdigest()


def files_written(block: Mapping[str, Any], since: float) -> dict[str, Any] | None:
    """The version that a reader will find of an output, if the output is all that it will find."""
    if not _is_plain_parquet(block) or block.get("mode") != "overwrite":
        return None
    try:
        with os.scandir(block["path"]) as entries:
            found = {e.path: e.stat() for e in entries if not e.name.startswith(("_", "."))}
    except OSError:  # it is not on this machine
        return None
    if not found or any(stat.st_mtime < since for stat in found.values()):
        return None
    stats = {path: (stat.st_size, stat.st_mtime_ns // 1_000_000) for path, stat in found.items()}
    return dict(source_version.files_version(stats))


def of_files(frame: Any, block: Mapping[str, Any], version: Mapping[str, Any] | None) -> str | None:
    """For a Spark frame that is all of these files. Spark puts a UUID in each file's name."""
    if not (version and "listing_hash" in version and _is_plain_parquet(block)):
        return None
    # Some Parquet settings round timestamps or shift old dates.
    settings = frame.sparkSession._jsparkSession.conf().getAll().keys().mkString(" ")
    if "parquet" in settings.lower():
        return None
    return repr((version["listing_hash"], content_hash.frame_kinds(frame)))


def _is_plain_parquet(block: Mapping[str, Any]) -> bool:
    said = {key for key, value in block.items() if value}
    return (
        said <= {"format", "path", "file_format", "mode"}
        and block.get("format") == "s3"
        and block.get("file_format", "parquet") == "parquet"
    )
