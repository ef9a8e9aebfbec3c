# From a pipeline schedule, or by hand for any date or range of dates: run the tasks.
# Set the variable UBUNYE_RUN_RECORDS to a store that outlives the runner.
include:
  - remote: https://raw.githubusercontent.com/ubunye/action/v1/gitlab/ubunye.yml
    inputs:
      job-name: ubunye-run
      command: run
      rules:
        - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"

variables:
  UBUNYE_DT:
    description: A date, or FIRST..LAST
    value: yesterday

ubunye-run:
  resource_group: ubunye-run # two runs never write at once
