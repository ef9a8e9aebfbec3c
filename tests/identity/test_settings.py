import dataclasses
import datetime

import pytest

from ubunye_ci.identity import JobSettings, job_settings


def test_nothing_set_gives_the_defaults():
    assert job_settings({}) == job_settings() == JobSettings(mode="DEV", source={})
    with pytest.raises(dataclasses.FrozenInstanceError):
        job_settings().dt = "2026-07-13"


def test_explicit_beats_job_parameter_beats_variable(env, dbutils):
    env(
        UBUNYE_DT="env",
        UBUNYE_MODE="env",
        UBUNYE_RUN_RECORDS="env",
        UBUNYE_RUN_RECORDS_FALLBACK=" ",
    )
    dbutils({"dt": "parameter", "ubunye_mode": "PROD", "ubunye_run_records": ""})
    settings = job_settings({"dt": datetime.date(2026, 7, 13), "mode": None, "run_records": ""})
    assert (settings.dt, settings.mode, settings.run_records) == ("2026-07-13", "PROD", "env")
    assert settings.run_records_fallback is None
    assert settings.source == {"dt": "explicit", "mode": "job_param", "run_records": "env"}
    assert settings.parameters == {"dt": "parameter", "ubunye_mode": "PROD"}


def test_an_unknown_key_is_refused_by_name():
    with pytest.raises(ValueError, match="Did you mean 'run_records'"):
        job_settings({"run_record": "x"})
