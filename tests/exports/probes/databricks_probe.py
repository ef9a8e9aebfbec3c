"""Read jobs with Databricks' own models, and write them out again."""

import json
import sys

from databricks.bundles.jobs import Job

with open(sys.argv[1]) as file:
    print(json.dumps([Job.from_dict(job).as_dict() for job in json.load(file)]))
