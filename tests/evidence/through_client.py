"""Run in the OpenLineage oracle: build each event with the client's classes, and print it again.

The classes are generated from the specification. They refuse unknown and missing fields, and
ids, times and URIs of the wrong form.
"""

import json
import sys

from openlineage.client import event_v2 as core
from openlineage.client import facet_v2 as facets
from openlineage.client.serde import Serde

KINDS = {
    "parent": facets.parent_run.ParentRunFacet,
    "errorMessage": facets.error_message_run.ErrorMessageRunFacet,
    "schema": facets.schema_dataset.SchemaDatasetFacet,
    "inputStatistics": facets.input_statistics_input_dataset.InputStatisticsInputDatasetFacet,
    "outputStatistics": facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet,
}


def facet(name, given):
    if name not in KINDS:
        return given
    fields = dict(given)
    fields["producer"], url = fields.pop("_producer"), fields.pop("_schemaURL")
    if name == "parent":
        fields["run"] = facets.parent_run.Run(**fields["run"])
        fields["job"] = facets.parent_run.Job(**fields["job"])
    if name == "schema":
        column = facets.schema_dataset.SchemaDatasetFacetFields
        fields["fields"] = [column(**field) for field in fields["fields"]]
    made = KINDS[name](**fields)
    assert url.rpartition("/facets/")[2].partition("/")[2] in made._schemaURL
    return made


def part(kind, given):
    return kind(
        **{
            key: {n: facet(n, f) for n, f in value.items()} if "facets" in key.lower() else value
            for key, value in given.items()
        }
    )


for line in sys.stdin:
    given = json.loads(line)
    url = given.pop("schemaURL")
    given.update(
        eventType=core.RunState(given["eventType"]),
        run=part(core.Run, given["run"]),
        job=part(core.Job, given["job"]),
        inputs=[part(core.InputDataset, dataset) for dataset in given["inputs"]],
        outputs=[part(core.OutputDataset, dataset) for dataset in given["outputs"]],
    )
    event = core.RunEvent(**given)
    assert url == event.schemaURL
    print(Serde.to_json(event))
