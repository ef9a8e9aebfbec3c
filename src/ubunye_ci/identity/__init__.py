"""Who ran a task, where and from which commit; and the settings that its job was given."""

from ubunye_ci.identity.model import Provider, RunIdentity
from ubunye_ci.identity.providers import has_plugins, job_parameters
from ubunye_ci.identity.resolve import collect_identity
from ubunye_ci.identity.settings import JobSettings, job_settings

__all__ = [
    "JobSettings",
    "Provider",
    "RunIdentity",
    "collect_identity",
    "has_plugins",
    "job_parameters",
    "job_settings",
]
