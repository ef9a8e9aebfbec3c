# On each pull request: what does this change do to the data and the exported jobs?
# On Azure Repos, add this pipeline to the branch's build validation policy, and give the
# build service the permission "Contribute to pull requests".
trigger: none
pr:
  autoCancel: true
  branches:
    include: ["*"]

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
      token: $(GITHUB_TOKEN) # a secret variable, needed only for a repository on GitHub
