# Run the tasks on several machines, then join their results into one report.
trigger: none
pr: none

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
      job: run
      parallel: 2
      command: run
      dt: ${{ parameters.dt }}
      run-records: $(UBUNYE_RUN_RECORDS) # a store that outlives the agent

  - template: azure-pipelines/job.yml@ubunye
    parameters:
      job: merge
      dependsOn: [run]
      condition: not(canceled())
      preSteps:
        - task: DownloadPipelineArtifact@2
          inputs:
            itemPattern: ubunye-run-*/**
            targetPath: $(Agent.TempDirectory)/shards
      command: merge
      folders: $(Agent.TempDirectory)/shards/*
