# Run the tasks on several machines, then join their results into one report.
# Set the variable UBUNYE_RUN_RECORDS to a store that outlives the runner.
include:
  - remote: https://raw.githubusercontent.com/ubunye/action/v1/gitlab/ubunye.yml
    inputs:
      job-name: ubunye-run
      command: run
      rules:
        - if: $CI_PIPELINE_SOURCE == "web"
  - remote: https://raw.githubusercontent.com/ubunye/action/v1/gitlab/ubunye.yml
    inputs:
      job-name: ubunye-merge
      stage: deploy
      command: merge
      folders: ubunye-out/ubunye-run/*
      rules:
        - if: $CI_PIPELINE_SOURCE == "web"
          when: always

variables:
  UBUNYE_DT:
    description: A date, or FIRST..LAST
    value: yesterday

ubunye-run:
  parallel: 2
  resource_group: ubunye-run-$CI_NODE_INDEX # no shard runs twice at once
