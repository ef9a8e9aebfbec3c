# On each merge request: what does this change do to the data and the exported jobs?
# For the note, put a token with the api scope in a masked variable named UBUNYE_CI_TOKEN.
include:
  - remote: https://raw.githubusercontent.com/ubunye/action/v1/gitlab/ubunye.yml
    inputs:
      job-name: ubunye-check
      rules:
        - if: $CI_PIPELINE_SOURCE == "merge_request_event"

ubunye-check:
  interruptible: true
