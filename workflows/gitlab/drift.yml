# From a pipeline schedule: are the published jobs still what the default branch exports?
include:
  - remote: https://raw.githubusercontent.com/ubunye/action/v1/gitlab/ubunye.yml
    inputs:
      job-name: ubunye-drift
      command: export
      output: deploy
      verify: "true"
      rules:
        - if: $CI_PIPELINE_SOURCE == "schedule"

ubunye-drift:
  resource_group: ubunye-publish
  before_script: # or copy the jobs from where your orchestrator reads them
    - >-
      curl --fail --location --header "JOB-TOKEN: $CI_JOB_TOKEN" --output jobs.tar.gz
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/ubunye/latest/jobs.tar.gz"
    - tar -xzf jobs.tar.gz
