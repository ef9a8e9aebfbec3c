# Every night, or by hand for any date or range of dates: run the tasks.
trigger: none
pr: none
schedules:
  - cron: "17 2 * * *"
    always: true
    branches:
      include: [main]

parameters:
  - name: dt
    displayName: A date, or FIRST..LAST
    type: string
    default: yesterday

resources:
  repositories:
    - repository: ubunye
      type: github
      name: ubunye/action
      ref: refs/tags/v1
      endpoint: github # the name of your GitHub service connection

jobs:
  - template: azure-pipelines/job.yml@ubunye
    parameters:
      command: run
      dt: ${{ parameters.dt }}
      run-records: $(UBUNYE_RUN_RECORDS) # a store that outlives the agent
