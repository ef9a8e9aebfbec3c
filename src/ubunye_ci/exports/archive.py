"""code.zip: the code that the exported tasks use, as it lies in the repository."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping

from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import in_plain_text
from ubunye_ci.evidence.release import Release
from ubunye_ci.exports.build import Export
from ubunye_ci.project.packs import dependencies

NAME = "code.zip"
_LISTS = (".txt", ".in", ".toml", ".cfg", ".lock", ".conf", ".ini")


def secrets_inside(export: Export, release: Release) -> list[Finding]:
    """Credentials written into the configs, settings and package lists of the archive."""
    found = {}
    for name in export.job_of:
        task = export.project.tasks[name]
        for document in filter(None, (task.document, task.settings_file.document)):
            for keys in in_plain_text(document.data):
                message = (
                    f"{'.'.join(map(str, keys))} is a credential in plain text, so {NAME} is not written. "
                    "Use secret://PROVIDER/NAME."
                )
                found[document.name, keys] = document.finding("secret-in-export", message, *keys)
    return [*found.values(), *_in_package_lists(export, release)]


def _in_package_lists(export: Export, release: Release) -> Iterator[Finding]:
    message = (
        f"An address here holds a password or token, so {NAME} is not written. "
        "Write ${NAME} in its place, which pip fills in from the worker's environment."
    )
    for name in (name for name in _names(export, release) if name.endswith(_LISTS)):
        with (export.project.root / name).open(encoding="utf-8", errors="replace") as file:
            # Comments too, since the file is packed whole.
            for number, line in enumerate(file, 1):
                if "://" in line and in_plain_text(line):
                    yield Finding.of("secret-in-export", message, file=name, line=number)


def _names(export: Export, release: Release) -> list[str]:
    project, names = export.project, set[str]()
    for name in export.job_of:
        task = project.tasks[name]
        # The worker hashes these, so one that is left out would show as altered code.
        names.update(file for file in release.packs[name].files if not file.startswith("../"))
        used = dependencies(project, task)
        names.update(n for n in used if not n.startswith("../") and (project.root / n).is_file())
    return sorted(names)


def build(export: Export, release: Release) -> bytes:
    root = export.project.root
    return pack({name: (root / name).read_bytes() for name in _names(export, release)})


def pack(files: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    # Stored, with a fixed date and system: compressors and clocks differ between machines.
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, files[name])
    return content.getvalue()
