"""Records in a local folder, in the engine's layout."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ubunye_ci.files import write_whole


def save(folder: Path, record: Mapping[str, Any], *, finished: bool) -> Path:
    """Write the record into its task's folder, with its digest beside it once it is finished."""
    path = folder / f"{record['run_id']}.json"
    content = json.dumps(record, indent=2).encode()
    write_whole(path, content)
    if finished:
        write_whole(
            path.with_suffix(".sha256"), f"{hashlib.sha256(content).hexdigest()}  {path.name}\n"
        )
    return path
