"""The files of an export that hold all of its jobs, made from each shard's own."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import write_whole
from ubunye_ci.evidence import release
from ubunye_ci.exports import archive
from ubunye_ci.report.parts import Part

_RELEASE = "release.json"
NAMES = (_RELEASE, archive.NAME)


def join(parts: Sequence[Part], folder: Path) -> None:
    """`folder` holds every part's other exports already."""
    made = {
        p: release.read(file) for p in parts if (file := p.folder / "exports" / _RELEASE).exists()
    }
    if len({own.release_id for own in made.values()}) > 1:
        raise Failure(
            "These exports are of different releases. Export every shard from one checkout."
        )
    deployed = {part: own for part, own in made.items() if own.target}
    if not deployed:
        return
    try:
        files = {
            name: (folder / name).read_bytes() for own in deployed.values() for name in own.exports
        }
        if packed := [part for part, own in deployed.items() if archive.NAME in own.exports]:
            members: dict[str, bytes] = {}
            for part in packed:
                with zipfile.ZipFile(part.folder / "exports" / archive.NAME) as code:
                    members |= {name: code.read(name) for name in code.namelist()}
            files[archive.NAME] = archive.pack(members)
            write_whole(folder / archive.NAME, files[archive.NAME])
    except (FileNotFoundError, zipfile.BadZipFile) as error:
        raise Failure(f"A shard's exports are incomplete ({error}). Download them again.") from None
    modes = {
        task.id: own.modes.get(task.id) or {"": own.mode or ""}
        for part, own in deployed.items()
        for task in part.report.tasks
        if task.exports
    }
    targets, mode = (
        ",".join(
            sorted({word for own in deployed.values() for word in getattr(own, key).split(",")})
        )
        for key in ("target", "mode")
    )
    whole = next(iter(deployed.values())).model_copy(update={"modes": {}})
    write_whole(folder / _RELEASE, whole.deployed(targets, mode, files, modes).text())
