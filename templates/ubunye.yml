# Copied from gitlab/ubunye.yml by bin/generate.
# One Ubunye job. Include this file once for each job, each with its own job-name.
spec:
  inputs:
    job-name:
      description: The job's name. A job of yours with this name adds keys to it.
      default: ubunye
      regex: ^[A-Za-z0-9_][A-Za-z0-9_ .:-]*$
    stage:
      description: The job's stage.
      default: test
    image:
      description: An image with Python 3.10 or newer and git; for Spark also Java, unless it is this one.
      default: python:3.12-bookworm
    rules:
      description: When the job runs. By default always, but never `run` for a merge request.
      type: array
      default:
        - if: $CI_MERGE_REQUEST_IID && $UBUNYE_CI_INPUT_COMMAND =~ /run/i
          when: never
        - if: $CI_MERGE_REQUEST_IID
        - if: $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push" && $UBUNYE_CI_INPUT_COMMAND !~ /run/i
          when: never
        - when: on_success
    source:
      description: Where this project comes from, as a git URL with @REF after it or as a folder.
      default: https://github.com/ubunye/action@v1
    # begin generated gitlab-inputs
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
      default: ""
    cache:
      description: "Whether the private environments are cached. Default: true."
      default: "true"
    artifact-name:
      description: "The artifact's name. Default: a new one for each use."
      default: "ubunye-$CI_JOB_NAME_SLUG-$CI_JOB_ID"
    retention-days:
      description: "How long the artifact is kept. Default: the CI's own setting."
      default: "30"
    # end generated
---
"$[[ inputs.job-name ]]":
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  rules: $[[ inputs.rules ]]
  variables:
    UBUNYE_CI_SOURCE: $[[ inputs.source ]]
    UBUNYE_CI_OUT: ubunye-out/$[[ inputs.job-name ]]
    # begin generated gitlab-variables
    UBUNYE_CI_INPUT_COMMAND: {value: "$[[ inputs.command ]]", expand: false}
    UBUNYE_CI_INPUT_DIR: {value: "$[[ inputs.dir ]]", expand: false}
    UBUNYE_CI_INPUT_USECASE: {value: "$[[ inputs.usecase ]]", expand: false}
    UBUNYE_CI_INPUT_PACKAGE: {value: "$[[ inputs.package ]]", expand: false}
    UBUNYE_CI_INPUT_TASKS: {value: "$[[ inputs.tasks ]]", expand: false}
    UBUNYE_CI_INPUT_CONFIG: {value: "$[[ inputs.config ]]", expand: false}
    UBUNYE_CI_INPUT_CHANGED: {value: "$[[ inputs.changed ]]", expand: false}
    UBUNYE_CI_INPUT_ALL: {value: "$[[ inputs.all ]]", expand: false}
    UBUNYE_CI_INPUT_BASE: {value: "$[[ inputs.base ]]", expand: false}
    UBUNYE_CI_INPUT_MODE: {value: "$[[ inputs.mode ]]", expand: false}
    UBUNYE_CI_INPUT_DT: {value: "$[[ inputs.dt ]]", expand: false}
    UBUNYE_CI_INPUT_DTF: {value: "$[[ inputs.dtf ]]", expand: false}
    UBUNYE_CI_INPUT_VARS: {value: "$[[ inputs.vars ]]", expand: false}
    UBUNYE_CI_INPUT_BACKEND: {value: "$[[ inputs.backend ]]", expand: false}
    UBUNYE_CI_INPUT_JOBS: {value: "$[[ inputs.jobs ]]", expand: false}
    UBUNYE_CI_INPUT_SHARD: {value: "$[[ inputs.shard ]]", expand: false}
    UBUNYE_CI_INPUT_REQUIREMENTS: {value: "$[[ inputs.requirements ]]", expand: false}
    UBUNYE_CI_INPUT_DEPLOY_TARGET: {value: "$[[ inputs.deploy-target ]]", expand: false}
    UBUNYE_CI_INPUT_RUN_RECORDS: {value: "$[[ inputs.run-records ]]", expand: false}
    UBUNYE_CI_INPUT_RUN_RECORDS_FALLBACK: {value: "$[[ inputs.run-records-fallback ]]", expand: false}
    UBUNYE_CI_INPUT_RERUN: {value: "$[[ inputs.rerun ]]", expand: false}
    UBUNYE_CI_INPUT_RESUME: {value: "$[[ inputs.resume ]]", expand: false}
    UBUNYE_CI_INPUT_TARGET: {value: "$[[ inputs.target ]]", expand: false}
    UBUNYE_CI_INPUT_OUTPUT: {value: "$[[ inputs.output ]]", expand: false}
    UBUNYE_CI_INPUT_GROUP: {value: "$[[ inputs.group ]]", expand: false}
    UBUNYE_CI_INPUT_VERIFY: {value: "$[[ inputs.verify ]]", expand: false}
    UBUNYE_CI_INPUT_UPDATE: {value: "$[[ inputs.update ]]", expand: false}
    UBUNYE_CI_INPUT_PRUNE: {value: "$[[ inputs.prune ]]", expand: false}
    UBUNYE_CI_INPUT_ARCHIVE: {value: "$[[ inputs.archive ]]", expand: false}
    UBUNYE_CI_INPUT_WORKER_FOLDER: {value: "$[[ inputs.worker-folder ]]", expand: false}
    UBUNYE_CI_INPUT_INSTALL: {value: "$[[ inputs.install ]]", expand: false}
    UBUNYE_CI_INPUT_OPERATOR: {value: "$[[ inputs.operator ]]", expand: false}
    UBUNYE_CI_INPUT_POD_IMAGE: {value: "$[[ inputs.pod-image ]]", expand: false}
    UBUNYE_CI_INPUT_EXPECT_RELEASE: {value: "$[[ inputs.expect-release ]]", expand: false}
    UBUNYE_CI_INPUT_LIVE_INPUTS: {value: "$[[ inputs.live-inputs ]]", expand: false}
    UBUNYE_CI_INPUT_SAMPLES: {value: "$[[ inputs.samples ]]", expand: false}
    UBUNYE_CI_INPUT_SECRETS: {value: "$[[ inputs.secrets ]]", expand: false}
    UBUNYE_CI_INPUT_FOLDERS: {value: "$[[ inputs.folders ]]", expand: false}
    UBUNYE_CI_INPUT_RECORDS: {value: "$[[ inputs.records ]]", expand: false}
    UBUNYE_CI_INPUT_RELEASE: {value: "$[[ inputs.release ]]", expand: false}
    UBUNYE_CI_INPUT_POLICY: {value: "$[[ inputs.policy ]]", expand: false}
    UBUNYE_CI_INPUT_SINCE: {value: "$[[ inputs.since ]]", expand: false}
    UBUNYE_CI_INPUT_WORKING_DIRECTORY: {value: "$[[ inputs.working-directory ]]", expand: false}
    UBUNYE_CI_INPUT_PYTHON: {value: "$[[ inputs.python ]]", expand: false}
    UBUNYE_CI_INPUT_COMMENT: {value: "$[[ inputs.comment ]]", expand: false}
    UBUNYE_CI_INPUT_TOKEN: "$[[ inputs.token ]]"
    UBUNYE_CI_INPUT_CACHE: {value: "$[[ inputs.cache ]]", expand: false}
    UBUNYE_CI_INPUT_ARTIFACT_NAME: "$[[ inputs.artifact-name ]]"
    UBUNYE_CI_INPUT_RETENTION_DAYS: {value: "$[[ inputs.retention-days ]]", expand: false}
    # end generated
  script:
    - |
      (
      scratch=$(mktemp -d)
      trap 'rm -rf "$scratch"' EXIT
      # begin generated fetch
      root=${UBUNYE_CI_SOURCE:-https://github.com/ubunye/action}
      unset UBUNYE_CI_SOURCE # it may hold a password
      if [ ! -d "$root" ]; then
        path=${root#*://} && path=${path#*/} && ref=v1
        case $path in *[@#]*) ref=${path#*[@#]} && root=${root%?"$ref"} ;; esac
        git init --quiet "$scratch/source"
        if ! git -C "$scratch/source" fetch --quiet --depth 1 -- "$root" "$ref"; then
          echo "error: The input 'source' must be a folder, or a git URL with @REF after it." >&2
          exit 2
        fi
        git -C "$scratch/source" checkout --quiet --detach FETCH_HEAD
        root=$scratch/source
      fi
      # end generated
      case $UBUNYE_CI_INPUT_CACHE in [FfNn0]* | [Oo][Ff]*) ;; *)
        # GitLab caches only what lies in the project. Each environment is built anew monthly.
        mkdir -p .ubunye-ci-cache/envs && echo '*' >.ubunye-ci-cache/.gitignore
        find .ubunye-ci-cache/envs -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
        export UBUNYE_CI_CACHE="${UBUNYE_CI_CACHE:-$PWD/.ubunye-ci-cache}"
      esac
      sh "$root/src/ubunye_ci/platforms/launch.sh" ci
      )
  cache:
    # No other job, and no protected branch, restores what a merge request's job saved.
    key: ubunye-$CI_JOB_NAME_SLUG-$CI_COMMIT_REF_PROTECTED-$[[ inputs.cache ]]
    paths: [.ubunye-ci-cache/envs/]
    when: always
  artifacts:
    when: always
    name: $[[ inputs.artifact-name ]]
    expire_in: $[[ inputs.retention-days ]] days
    expose_as: Ubunye results
    paths:
      - ubunye-out/$[[ inputs.job-name ]]/
    reports:
      # Each job of a `parallel` set has a subfolder, so that a later job can download them all.
      junit: ubunye-out/$[[ inputs.job-name ]]/$CI_NODE_INDEX/junit.xml
      codequality: ubunye-out/$[[ inputs.job-name ]]/$CI_NODE_INDEX/code-quality.json
      dotenv: ubunye-out/$[[ inputs.job-name ]]/$CI_NODE_INDEX/outputs.env
