# Every week: are the published jobs still what the main branch exports?
# Set the variable PUBLISH_PIPELINE to the id of the pipeline that publishes them.
trigger: none
pr: none
schedules:
  - cron: "43 5 * * 1"
    always: true
    branches:
      include: [main]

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
      preSteps: # or copy the jobs from where your orchestrator reads them
        - task: DownloadPipelineArtifact@2
          inputs:
            buildType: specific
            project: $(System.TeamProjectId)
            definition: $(PUBLISH_PIPELINE)
            buildVersionToDownload: latestFromBranch
            branchName: refs/heads/main
            artifactName: jobs
            targetPath: $(Build.SourcesDirectory)/deploy
      command: export
      output: deploy
      verify: true
