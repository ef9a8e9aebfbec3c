"""A job's settings: an explicit value beats a job parameter, which beats a variable."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.identity.providers import job_parameters

#: Each setting's job parameter and variable.
NAMES = {
    "run_records": ("ubunye_run_records", "UBUNYE_RUN_RECORDS"),
    "run_records_fallback": ("ubunye_run_records_fallback", "UBUNYE_RUN_RECORDS_FALLBACK"),
    "dt": ("dt", "UBUNYE_DT"),
    "mode": ("ubunye_mode", "UBUNYE_MODE"),
}


@dataclass(frozen=True)
class JobSettings:
    run_records: str | None = None
    run_records_fallback: str | None = None
    dt: str | None = None
    mode: str = "DEV"
    #: Every job parameter that was found. They may hold secrets, so repr leaves them out.
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: `explicit`, `job_param` or `env`, for each setting that was given.
    source: Mapping[str, str] = field(default_factory=dict)


def job_settings(explicit: Mapping[str, object] | None = None) -> JobSettings:
    explicit = explicit or {}
    for key in explicit.keys() - NAMES.keys():
        raise ValueError(
            f"Unknown setting '{key}'.{did_you_mean(str(key), NAMES)} "
            f"The settings are {', '.join(NAMES)}."
        )
    parameters = job_parameters()
    values, source = {}, {}
    for setting, (parameter, variable) in NAMES.items():
        offers = {
            "explicit": explicit.get(setting),
            "job_param": parameters.get(parameter),
            "env": os.environ.get(variable),
        }
        for origin, value in offers.items():
            if value is not None and (text := str(value).strip()):
                values[setting], source[setting] = text, origin
                break
    return JobSettings(**values, parameters=parameters, source=source)
