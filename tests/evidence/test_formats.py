"""Files that an earlier version wrote must still open. Add samples; never regenerate them."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml
from evidence import made
from support.tools import ROOT
from ubunye.lineage.context import RunContext

from ubunye_ci.evidence.model import Evidence
from ubunye_ci.evidence.openlineage import UbunyeCorrelationRunFacet
from ubunye_ci.evidence.release import Release
from ubunye_ci.project import settings
from ubunye_ci.report.model import Report

SAMPLES = ROOT / "tests/samples"


def validate(document, name):
    jsonschema.validate(document, json.loads((ROOT / "schemas" / name).read_text()))


def test_the_schemas_are_those_of_the_models():
    done = subprocess.run(
        [sys.executable, ROOT / "bin/schemas", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("sample", "model", "schema"),
    [
        ("report.json", Report, "report.schema.json"),
        ("release.json", Release, "release.schema.json"),
        ("evidence.json", Evidence, "evidence.schema.json"),
        ("facet.json", UbunyeCorrelationRunFacet, "UbunyeCorrelationRunFacet.json"),
    ],
)
def test_a_sample_opens_whole_and_fits_its_schema(sample, model, schema):
    document = json.loads((SAMPLES / sample).read_text())
    opened = model.model_validate({**document, "added_later": 1})
    assert opened.model_dump(mode="json", exclude_unset=True) == document
    validate(document, schema)
    validate(opened.model_dump(mode="json"), schema)
    with pytest.raises(jsonschema.ValidationError):
        validate({**document, "schema": "another.v1"}, schema)


def test_the_sample_settings_open_and_the_schema_refuses_a_mistyped_key():
    content = (SAMPLES / "ubunye-ci.yaml").read_bytes()
    task = settings.parse(content, "ubunye-ci.yaml", SAMPLES).for_task(made.TASK, "prod")
    assert (task.mode, task.timeout, task.keys) == ("PROD", 900, {"result": ["order_id"]})
    validate(yaml.safe_load(content), "ubunye-ci.schema.json")
    with pytest.raises(jsonschema.ValidationError):
        validate({"bakend": "spark"}, "ubunye-ci.schema.json")


def test_the_sample_record_opens_in_the_engine_and_gives_the_same_ids_as_it_did(repo):
    (path,) = SAMPLES.glob("records/*/*/*/*.json")
    assert RunContext.from_dict(json.loads(path.read_text())).outputs[0].row_count == 3
    stored = Evidence.model_validate_json((SAMPLES / "evidence.json").read_text())
    assert made.judged(SAMPLES / "records", SAMPLES / "release.json") == stored
    traced = repo.ci("trace", "/opt/shop/lake/priced", "--run-records", SAMPLES / "records")
    assert stored.attempts[0].correlation_id in traced.stdout
