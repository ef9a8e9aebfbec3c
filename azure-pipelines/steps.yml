# The steps of one Ubunye command, for a job of your own. job.yml wraps them in a job.
parameters:
  - name: name # of the step that has the outputs; a second use in one job needs another
    type: string
    default: ubunye
  - name: env # for tasks; Azure gives a script no secret variable unless it is named here
    type: object
    default: {}
  - name: source # where this project comes from: a git URL with @REF after it, or a folder
    type: string
    default: https://github.com/ubunye/action@v1
  # begin generated azure-parameters
  - {name: command, type: string, default: "check"}
  - {name: dir, type: string, default: ""}
  - {name: usecase, type: string, default: ""}
  - {name: package, type: string, default: ""}
  - {name: tasks, type: string, default: ""}
  - {name: config, type: string, default: ""}
  - {name: changed, type: string, default: ""}
  - {name: all, type: string, default: ""}
  - {name: base, type: string, default: ""}
  - {name: mode, type: string, default: ""}
  - {name: dt, type: string, default: ""}
  - {name: dtf, type: string, default: ""}
  - {name: vars, type: string, default: ""}
  - {name: backend, type: string, default: ""}
  - {name: jobs, type: string, default: ""}
  - {name: shard, type: string, default: ""}
  - {name: requirements, type: string, default: ""}
  - {name: deploy-target, type: string, default: ""}
  - {name: run-records, type: string, default: ""}
  - {name: run-records-fallback, type: string, default: ""}
  - {name: rerun, type: string, default: ""}
  - {name: resume, type: string, default: ""}
  - {name: target, type: string, default: ""}
  - {name: output, type: string, default: ""}
  - {name: group, type: string, default: ""}
  - {name: verify, type: string, default: ""}
  - {name: update, type: string, default: ""}
  - {name: prune, type: string, default: ""}
  - {name: archive, type: string, default: ""}
  - {name: worker-folder, type: string, default: ""}
  - {name: install, type: string, default: ""}
  - {name: operator, type: string, default: ""}
  - {name: pod-image, type: string, default: ""}
  - {name: expect-release, type: string, default: ""}
  - {name: live-inputs, type: string, default: ""}
  - {name: samples, type: string, default: ""}
  - {name: secrets, type: string, default: ""}
  - {name: folders, type: string, default: ""}
  - {name: records, type: string, default: ""}
  - {name: release, type: string, default: ""}
  - {name: policy, type: string, default: ""}
  - {name: since, type: string, default: ""}
  - {name: working-directory, type: string, default: ""}
  - {name: python, type: string, default: ""}
  - {name: comment, type: string, default: "true"}
  - {name: token, type: string, default: ""}
  - {name: cache, type: string, default: "true"}
  - {name: artifact-name, type: string, default: ""}
  - {name: retention-days, type: string, default: ""}
  # end generated

steps:
  - bash: |
      set -e
      scratch=$(mktemp -d "$AGENT_TEMPDIRECTORY/ubunye-XXXXXX")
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
      sh "$root/src/ubunye_ci/platforms/launch.sh" restore
    name: ${{ parameters.name }}_setup
    displayName: Get Ubunye CI
    env:
      UBUNYE_CI_SOURCE: ${{ parameters.source }}
      UBUNYE_CI_INPUT_PYTHON: ${{ parameters.python }}
      UBUNYE_CI_INPUT_COMMAND: ${{ parameters.command }}
      UBUNYE_CI_INPUT_CACHE: ${{ parameters.cache }}

  # The key is fixed before the work, so it changes daily to take in new environments.
  - task: Cache@2
    displayName: Cache the environments
    condition: and(succeeded(), ne(variables['${{ parameters.name }}_setup.own'], ''))
    continueOnError: true
    inputs:
      path: $(${{ parameters.name }}_setup.path)
      key: '"$(${{ parameters.name }}_setup.own)" | "$(${{ parameters.name }}_setup.day)"'
      restoreKeys: |
        "$(${{ parameters.name }}_setup.own)"
        "$(${{ parameters.name }}_setup.shared)"

  - bash: exec sh "$UBUNYE_CI_LAUNCH" ci
    name: ${{ parameters.name }}
    displayName: Ubunye
    env:
      ${{ insert }}: ${{ parameters.env }}
      UBUNYE_CI_LAUNCH: $(${{ parameters.name }}_setup.launch)
      UBUNYE_CI_CACHE: $(${{ parameters.name }}_setup.root)
      SYSTEM_ACCESSTOKEN: $(System.AccessToken)
      # begin generated azure-variables
      UBUNYE_CI_INPUT_COMMAND: ${{ parameters['command'] }}
      UBUNYE_CI_INPUT_DIR: ${{ parameters['dir'] }}
      UBUNYE_CI_INPUT_USECASE: ${{ parameters['usecase'] }}
      UBUNYE_CI_INPUT_PACKAGE: ${{ parameters['package'] }}
      UBUNYE_CI_INPUT_TASKS: ${{ parameters['tasks'] }}
      UBUNYE_CI_INPUT_CONFIG: ${{ parameters['config'] }}
      UBUNYE_CI_INPUT_CHANGED: ${{ parameters['changed'] }}
      UBUNYE_CI_INPUT_ALL: ${{ parameters['all'] }}
      UBUNYE_CI_INPUT_BASE: ${{ parameters['base'] }}
      UBUNYE_CI_INPUT_MODE: ${{ parameters['mode'] }}
      UBUNYE_CI_INPUT_DT: ${{ parameters['dt'] }}
      UBUNYE_CI_INPUT_DTF: ${{ parameters['dtf'] }}
      UBUNYE_CI_INPUT_VARS: ${{ parameters['vars'] }}
      UBUNYE_CI_INPUT_BACKEND: ${{ parameters['backend'] }}
      UBUNYE_CI_INPUT_JOBS: ${{ parameters['jobs'] }}
      UBUNYE_CI_INPUT_SHARD: ${{ parameters['shard'] }}
      UBUNYE_CI_INPUT_REQUIREMENTS: ${{ parameters['requirements'] }}
      UBUNYE_CI_INPUT_DEPLOY_TARGET: ${{ parameters['deploy-target'] }}
      UBUNYE_CI_INPUT_RUN_RECORDS: ${{ parameters['run-records'] }}
      UBUNYE_CI_INPUT_RUN_RECORDS_FALLBACK: ${{ parameters['run-records-fallback'] }}
      UBUNYE_CI_INPUT_RERUN: ${{ parameters['rerun'] }}
      UBUNYE_CI_INPUT_RESUME: ${{ parameters['resume'] }}
      UBUNYE_CI_INPUT_TARGET: ${{ parameters['target'] }}
      UBUNYE_CI_INPUT_OUTPUT: ${{ parameters['output'] }}
      UBUNYE_CI_INPUT_GROUP: ${{ parameters['group'] }}
      UBUNYE_CI_INPUT_VERIFY: ${{ parameters['verify'] }}
      UBUNYE_CI_INPUT_UPDATE: ${{ parameters['update'] }}
      UBUNYE_CI_INPUT_PRUNE: ${{ parameters['prune'] }}
      UBUNYE_CI_INPUT_ARCHIVE: ${{ parameters['archive'] }}
      UBUNYE_CI_INPUT_WORKER_FOLDER: ${{ parameters['worker-folder'] }}
      UBUNYE_CI_INPUT_INSTALL: ${{ parameters['install'] }}
      UBUNYE_CI_INPUT_OPERATOR: ${{ parameters['operator'] }}
      UBUNYE_CI_INPUT_POD_IMAGE: ${{ parameters['pod-image'] }}
      UBUNYE_CI_INPUT_EXPECT_RELEASE: ${{ parameters['expect-release'] }}
      UBUNYE_CI_INPUT_LIVE_INPUTS: ${{ parameters['live-inputs'] }}
      UBUNYE_CI_INPUT_SAMPLES: ${{ parameters['samples'] }}
      UBUNYE_CI_INPUT_SECRETS: ${{ parameters['secrets'] }}
      UBUNYE_CI_INPUT_FOLDERS: ${{ parameters['folders'] }}
      UBUNYE_CI_INPUT_RECORDS: ${{ parameters['records'] }}
      UBUNYE_CI_INPUT_RELEASE: ${{ parameters['release'] }}
      UBUNYE_CI_INPUT_POLICY: ${{ parameters['policy'] }}
      UBUNYE_CI_INPUT_SINCE: ${{ parameters['since'] }}
      UBUNYE_CI_INPUT_WORKING_DIRECTORY: ${{ parameters['working-directory'] }}
      UBUNYE_CI_INPUT_PYTHON: ${{ parameters['python'] }}
      UBUNYE_CI_INPUT_COMMENT: ${{ parameters['comment'] }}
      UBUNYE_CI_INPUT_TOKEN: ${{ parameters['token'] }}
      UBUNYE_CI_INPUT_CACHE: ${{ parameters['cache'] }}
      UBUNYE_CI_INPUT_ARTIFACT_NAME: ${{ parameters['artifact-name'] }}
      UBUNYE_CI_INPUT_RETENTION_DAYS: ${{ parameters['retention-days'] }}
      # end generated

  - task: PublishPipelineArtifact@1
    displayName: Upload the results
    condition: and(always(), ne(variables['${{ parameters.name }}.out'], ''))
    inputs:
      targetPath: $(${{ parameters.name }}.out)
      artifact: $(${{ parameters.name }}.artifact-name)

  - task: PublishTestResults@2
    displayName: Show the tasks as tests
    condition: and(always(), ne(variables['${{ parameters.name }}.out'], ''))
    inputs:
      testResultsFormat: JUnit
      testResultsFiles: junit.xml
      searchFolder: $(${{ parameters.name }}.out)
      testRunTitle: $(${{ parameters.name }}.artifact-name)
