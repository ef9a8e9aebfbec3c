name: Ubunye
description: Check what a change does to your data, export jobs and run Ubunye pipelines.
branding:
  icon: git-pull-request
  color: green

inputs:
  # begin generated github-inputs
  command:
    description: "check (the default), run, export, list, merge, evidence or comment."
    default: "check"
  dir:
    description: "Pipeline folders. Default: every task under the working folder."
    default: ""
  usecase:
    description: "Take only this use case."
    default: ""
  package:
    description: "Take only this package."
    default: ""
  tasks:
    description: "Task names, ids or globs."
    default: ""
  config:
    description: "One task's config.yaml."
    default: ""
  changed:
    description: "Take what differs from the base, and all downstream."
    default: ""
  all:
    description: "Check every task, changed or not."
    default: ""
  base:
    description: "The branch, tag or commit to compare with. Default: the event's."
    default: ""
  mode:
    description: "The profile to use. Default: DEV."
    default: ""
  dt:
    description: "The date, today, yesterday, or a range FIRST..LAST."
    default: ""
  dtf:
    description: "The format of dt, where it is not YYYY-MM-DD."
    default: ""
  vars:
    description: "Template variables: NAME=VALUE by line, or a JSON object."
    default: ""
  backend:
    description: "spark (the default) or pandas."
    default: ""
  jobs:
    description: "How many tasks run at once."
    default: ""
  shard:
    description: "I/N: take part I of N of the selection."
    default: ""
  requirements:
    description: "Requirement files or specifiers for tasks."
    default: ""
  deploy-target:
    description: "Names the deployment, and chooses its settings."
    default: ""
  run-records:
    description: "A folder, URL or table that keeps run records."
    default: ""
  run-records-fallback:
    description: "Used when that cannot be written."
    default: ""
  rerun:
    description: "Replace a batch that was already appended."
    default: ""
  resume:
    description: "Run only what failed or was blocked last time."
    default: ""
  target:
    description: "airflow, databricks, spark-pipeline, prefect or dagster. Default: each task's own."
    default: ""
  output:
    description: "Where exports are written, besides the result folder."
    default: ""
  group:
    description: "usecase or task: what one exported job holds."
    default: ""
  verify:
    description: "Fail if the exports in output, or those checked in, are stale."
    default: ""
  update:
    description: "Rewrite the exports that are checked in."
    default: ""
  prune:
    description: "Remove from output the jobs that are no longer exported."
    default: ""
  archive:
    description: "Add code.zip, the code that the tasks use."
    default: ""
  worker-folder:
    description: "Where workers have the working folder."
    default: ""
  install:
    description: "The git tag, git URL or wheel of ubunye-ci for workers."
    default: ""
  operator:
    description: "How Airflow starts a task: bash or kubernetes."
    default: ""
  pod-image:
    description: "The container image of a Kubernetes pod."
    default: ""
  expect-release:
    description: "Fail unless the content has this release id."
    default: ""
  live-inputs:
    description: "Read inputs with no fixture from their source."
    default: ""
  samples:
    description: "Show sample rows of data outside the repository."
    default: ""
  secrets:
    description: "Names of environment variables to let into the sandbox."
    default: ""
  folders:
    description: "Result folders, or globs."
    default: ""
  records:
    description: "The folder, URL or table of run records."
    default: ""
  release:
    description: "The path of release.json."
    default: ""
  policy:
    description: "advisory or release."
    default: ""
  since:
    description: "Judge only attempts that began at or after this time."
    default: ""
  working-directory:
    description: "The folder that the command runs in."
    default: ""
  python:
    description: "A Python version, such as '3.12', or an interpreter's path."
    default: ""
  comment:
    description: "Whether check comments on the pull request. Default: true."
    default: "true"
  token:
    description: "The API token for comments and for fetching the base."
    default: "${{ github.token }}"
  cache:
    description: "Whether the private environments are cached. Default: true."
    default: "true"
  artifact-name:
    description: "The artifact's name. Default: a new one for each use."
    default: ""
  retention-days:
    description: "How long the artifact is kept. Default: the CI's own setting."
    default: ""
  # end generated
  leg:
    description: Tells apart jobs of one name, such as the legs of a matrix.
    default: ${{ format('{0}', strategy.job-index) || toJSON(matrix) }} # act has no index

outputs:
  # begin generated github-outputs
  status:
    description: "passed or failed."
    value: ${{ steps.ubunye.outputs.status || 'failed' }}
  out:
    description: "The path of the result folder."
    value: ${{ steps.ubunye.outputs.out }}
  tasks:
    description: "The ids of the selected tasks, as a JSON array."
    value: ${{ steps.ubunye.outputs.tasks }}
  matrix:
    description: "A job matrix, as JSON, whose legs each have a value for the shard input."
    value: ${{ steps.ubunye.outputs.matrix }}
  release-id:
    description: "The id of the release that was exported, checked or run."
    value: ${{ steps.ubunye.outputs.release-id }}
  artifact-name:
    description: "The name of the artifact that holds the result folder."
    value: ${{ steps.ubunye.outputs.artifact-name }}
  artifact-url:
    description: "Where the artifact can be downloaded."
    value: ${{ steps.upload.outputs.artifact-url }}
  # end generated

runs:
  using: composite
  steps:
    - name: Look for Python
      id: probe
      shell: bash
      env:
        UBUNYE_CI_INPUT_PYTHON: ${{ inputs.python }}
      run: sh "$GITHUB_ACTION_PATH/src/ubunye_ci/platforms/launch.sh" probe >>"$GITHUB_OUTPUT"

    - name: Install Python, leaving PATH as it is
      id: python
      if: steps.probe.outputs.install != ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ steps.probe.outputs.install }}
        update-environment: false

    - name: Name the cache
      id: before
      shell: bash
      env:
        UBUNYE_CI_PYTHON: ${{ steps.python.outputs.python-path || inputs.python }}
        UBUNYE_CI_INPUT_COMMAND: ${{ inputs.command }}
        UBUNYE_CI_INPUT_CACHE: ${{ inputs.cache }}
      run: sh "$GITHUB_ACTION_PATH/src/ubunye_ci/platforms/launch.sh" restore

    - name: Restore the environments
      id: restore
      if: steps.before.outputs.own != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.before.outputs.path }}
        key: ${{ steps.before.outputs.key }}
        restore-keys: |
          ${{ steps.before.outputs.own }}
          ${{ steps.before.outputs.shared }}

    - name: Ubunye
      id: ubunye
      shell: bash
      env:
        UBUNYE_CI_PYTHON: ${{ steps.python.outputs.python-path }}
        UBUNYE_CI_CACHE: ${{ steps.before.outputs.root }}
        UBUNYE_CI_LEG: ${{ inputs.leg }}
        UBUNYE_CI_INPUT__GIVEN: ${{ toJSON(inputs) }}
        # begin generated github-variables
        UBUNYE_CI_INPUT_COMMAND: ${{ inputs.command }}
        UBUNYE_CI_INPUT_DIR: ${{ inputs.dir }}
        UBUNYE_CI_INPUT_USECASE: ${{ inputs.usecase }}
        UBUNYE_CI_INPUT_PACKAGE: ${{ inputs.package }}
        UBUNYE_CI_INPUT_TASKS: ${{ inputs.tasks }}
        UBUNYE_CI_INPUT_CONFIG: ${{ inputs.config }}
        UBUNYE_CI_INPUT_CHANGED: ${{ inputs.changed }}
        UBUNYE_CI_INPUT_ALL: ${{ inputs.all }}
        UBUNYE_CI_INPUT_BASE: ${{ inputs.base }}
        UBUNYE_CI_INPUT_MODE: ${{ inputs.mode }}
        UBUNYE_CI_INPUT_DT: ${{ inputs.dt }}
        UBUNYE_CI_INPUT_DTF: ${{ inputs.dtf }}
        UBUNYE_CI_INPUT_VARS: ${{ inputs.vars }}
        UBUNYE_CI_INPUT_BACKEND: ${{ inputs.backend }}
        UBUNYE_CI_INPUT_JOBS: ${{ inputs.jobs }}
        UBUNYE_CI_INPUT_SHARD: ${{ inputs.shard }}
        UBUNYE_CI_INPUT_REQUIREMENTS: ${{ inputs.requirements }}
        UBUNYE_CI_INPUT_DEPLOY_TARGET: ${{ inputs.deploy-target }}
        UBUNYE_CI_INPUT_RUN_RECORDS: ${{ inputs.run-records }}
        UBUNYE_CI_INPUT_RUN_RECORDS_FALLBACK: ${{ inputs.run-records-fallback }}
        UBUNYE_CI_INPUT_RERUN: ${{ inputs.rerun }}
        UBUNYE_CI_INPUT_RESUME: ${{ inputs.resume }}
        UBUNYE_CI_INPUT_TARGET: ${{ inputs.target }}
        UBUNYE_CI_INPUT_OUTPUT: ${{ inputs.output }}
        UBUNYE_CI_INPUT_GROUP: ${{ inputs.group }}
        UBUNYE_CI_INPUT_VERIFY: ${{ inputs.verify }}
        UBUNYE_CI_INPUT_UPDATE: ${{ inputs.update }}
        UBUNYE_CI_INPUT_PRUNE: ${{ inputs.prune }}
        UBUNYE_CI_INPUT_ARCHIVE: ${{ inputs.archive }}
        UBUNYE_CI_INPUT_WORKER_FOLDER: ${{ inputs.worker-folder }}
        UBUNYE_CI_INPUT_INSTALL: ${{ inputs.install }}
        UBUNYE_CI_INPUT_OPERATOR: ${{ inputs.operator }}
        UBUNYE_CI_INPUT_POD_IMAGE: ${{ inputs.pod-image }}
        UBUNYE_CI_INPUT_EXPECT_RELEASE: ${{ inputs.expect-release }}
        UBUNYE_CI_INPUT_LIVE_INPUTS: ${{ inputs.live-inputs }}
        UBUNYE_CI_INPUT_SAMPLES: ${{ inputs.samples }}
        UBUNYE_CI_INPUT_SECRETS: ${{ inputs.secrets }}
        UBUNYE_CI_INPUT_FOLDERS: ${{ inputs.folders }}
        UBUNYE_CI_INPUT_RECORDS: ${{ inputs.records }}
        UBUNYE_CI_INPUT_RELEASE: ${{ inputs.release }}
        UBUNYE_CI_INPUT_POLICY: ${{ inputs.policy }}
        UBUNYE_CI_INPUT_SINCE: ${{ inputs.since }}
        UBUNYE_CI_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        UBUNYE_CI_INPUT_PYTHON: ${{ inputs.python }}
        UBUNYE_CI_INPUT_COMMENT: ${{ inputs.comment }}
        UBUNYE_CI_INPUT_TOKEN: ${{ inputs.token }}
        UBUNYE_CI_INPUT_CACHE: ${{ inputs.cache }}
        UBUNYE_CI_INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}
        UBUNYE_CI_INPUT_RETENTION_DAYS: ${{ inputs.retention-days }}
        # end generated
      # The runner sends its cancel signal to this process alone.
      run: exec sh "$GITHUB_ACTION_PATH/src/ubunye_ci/platforms/launch.sh" ci

    - name: Upload the results
      id: upload
      if: always() && steps.ubunye.outputs.out != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.ubunye.outputs.artifact-name }}
        path: ${{ steps.ubunye.outputs.out }}
        if-no-files-found: error
        retention-days: ${{ inputs.retention-days }}
        # A name that the caller chose is the same on a re-run.
        overwrite: ${{ github.run_attempt != '1' }}

    - name: Look for new environments
      id: after
      if: ${{ !cancelled() && steps.before.outputs.key != '' }}
      shell: bash
      env:
        UBUNYE_CI_PYTHON: ${{ steps.python.outputs.python-path || inputs.python }}
        UBUNYE_CI_INPUT_COMMAND: ${{ inputs.command }}
        UBUNYE_CI_RESTORED: ${{ steps.restore.outputs.cache-matched-key || steps.before.outputs.key }}
      run: sh "$GITHUB_ACTION_PATH/src/ubunye_ci/platforms/launch.sh" save

    - name: Save the environments
      if: ${{ !cancelled() && steps.after.outputs.save == 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.after.outputs.path }}
        key: ${{ steps.after.outputs.key }}
