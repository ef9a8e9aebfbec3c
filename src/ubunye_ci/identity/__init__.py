"""Who ran a task, where and from which commit; and the settings that its job was given."""

from ubunye_ci.identity.model import Provider
from ubunye_ci.identity.resolve import (
    JobSettings,
    collect_identity,
    has_plugins,
    job_parameters,
    job_settings,
)
from ubunye_ci.platforms.base import RunIdentity

__all__ = [
    "JobSettings",
    "Provider",
    "RunIdentity",
    "collect_identity",
    "has_plugins",
    "job_parameters",
    "job_settings",
]
