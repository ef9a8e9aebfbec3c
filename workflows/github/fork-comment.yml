# A fork's pull request has no right to comment. This posts the comment that its check left
# in the artifact. It checks nothing out and runs none of the fork's code.
name: Ubunye comment

on:
  workflow_run: # zizmor: ignore[dangerous-triggers] the artifact is only read, as data
    workflows: [Ubunye check]
    types: [completed]

permissions: {}

concurrency:
  group: ubunye-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    permissions:
      actions: read # for the artifact
      pull-requests: write # for the comment
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ubunye-*
          path: ${{ runner.temp }}/fork
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: ubunye/action@v1
        with:
          command: comment
          folders: ${{ runner.temp }}/fork
