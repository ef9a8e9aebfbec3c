"""The `exports` section of ubunye-ci.yaml."""

from __future__ import annotations

from ubunye_ci.project.section import Section


class ExportSettings(Section):
    pass
