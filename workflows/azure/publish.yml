# On each merge: export the jobs, and publish them as an artifact for your deployment to take.
trigger:
  batch: true # one at a time
  branches:
    include: [main]
pr: none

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
      command: export
      output: deploy
      postSteps:
        - publish: deploy
          artifact: jobs
