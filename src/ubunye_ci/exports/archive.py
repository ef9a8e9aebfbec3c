"""code.zip: the code that the exported tasks use, as it lies in the repository."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping

from ubunye_ci.core.findings import Finding
from ubunye_ci.evidence.release import Release
from ubunye_ci.exports import source
from ubunye_ci.exports.build import Export
from ubunye_ci.exports.secrets import Guard
from ubunye_ci.installer import requirements
from ubunye_ci.project.templates import UNKNOWN

NAME = "code.zip"
_LISTS = (".txt", ".in", ".toml", ".cfg", ".lock", ".conf", ".ini")


def secrets_inside(export: Export, release: Release) -> list[Finding]:
    """Credentials written into the configs, settings and package lists of the archive."""
    guard, found = Guard({}), {}
    for name in export.job_of:
        task = export.project.tasks[name]
        for document in filter(None, (task.document, task.settings_file.document)):
            for keys in guard.places(
                source.each_text(document.data, lambda text: UNKNOWN.sub("", text))
            ):
                message = (
                    f"{'.'.join(keys)} is a credential in plain text, so {NAME} is not written. "
                    "Use secret://PROVIDER/NAME."
                )
                found[document.name, keys] = Finding(
                    rule="secret-in-export",
                    severity="error",
                    message=message,
                    file=document.name,
                    line=document.line(*keys),
                )
    return [*found.values(), *_in_package_lists(export, release, guard)]


def _in_package_lists(export: Export, release: Release, guard: Guard) -> Iterator[Finding]:
    message = (
        f"An address here holds a password or token, so {NAME} is not written. "
        "Write ${NAME} in its place, which pip fills in from the worker's environment."
    )
    for name in (name for name in _names(export, release) if name.endswith(_LISTS)):
        with (export.project.root / name).open(encoding="utf-8", errors="replace") as file:
            # Comments too, since the file is packed whole.
            for number, line in enumerate(file, 1):
                if "://" in line and guard.holds(line):
                    yield Finding(
                        rule="secret-in-export",
                        severity="error",
                        message=message,
                        file=name,
                        line=number,
                    )


def _names(export: Export, release: Release) -> list[str]:
    project, names = export.project, set[str]()
    for name in export.job_of:
        task = project.tasks[name]
        # The worker hashes these, so one that is left out would show as altered code.
        names.update(file for file in release.packs[name].files if not file.startswith("../"))
        jars = [task.settings_file.folder / jar for jar in task.settings.spark.jars]
        for path in (*requirements.local_files(task.requirements, project.request.workdir), *jars):
            if path.is_file() and path.is_relative_to(project.root):
                names.add(project.relative(path))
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
