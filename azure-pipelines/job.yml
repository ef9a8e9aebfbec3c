# A job that runs one Ubunye command. Its outputs belong to the step named ubunye.
parameters:
  - name: job
    type: string
    default: ubunye
  - name: pool
    type: object
    default:
      vmImage: ubuntu-latest
  - name: dependsOn
    type: object
    default: []
  - name: condition
    type: string
    default: succeeded()
  - name: parallel # jobs that share the tasks between them
    type: number
    default: 1
  - name: preSteps
    type: stepList
    default: []
  - name: postSteps
    type: stepList
    default: []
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

jobs:
  - job: ${{ parameters.job }}
    pool: ${{ parameters.pool }}
    dependsOn: ${{ parameters.dependsOn }}
    condition: ${{ parameters.condition }}
    ${{ if gt(parameters.parallel, 1) }}:
      strategy:
        parallel: ${{ parameters.parallel }}
    steps:
      - ${{ parameters.preSteps }}
      - template: steps.yml
        parameters:
          env: ${{ parameters.env }}
          source: ${{ parameters.source }}
          # begin generated azure-forwarded
          command: ${{ parameters['command'] }}
          dir: ${{ parameters['dir'] }}
          usecase: ${{ parameters['usecase'] }}
          package: ${{ parameters['package'] }}
          tasks: ${{ parameters['tasks'] }}
          config: ${{ parameters['config'] }}
          changed: ${{ parameters['changed'] }}
          all: ${{ parameters['all'] }}
          base: ${{ parameters['base'] }}
          mode: ${{ parameters['mode'] }}
          dt: ${{ parameters['dt'] }}
          dtf: ${{ parameters['dtf'] }}
          vars: ${{ parameters['vars'] }}
          backend: ${{ parameters['backend'] }}
          jobs: ${{ parameters['jobs'] }}
          shard: ${{ parameters['shard'] }}
          requirements: ${{ parameters['requirements'] }}
          deploy-target: ${{ parameters['deploy-target'] }}
          run-records: ${{ parameters['run-records'] }}
          run-records-fallback: ${{ parameters['run-records-fallback'] }}
          rerun: ${{ parameters['rerun'] }}
          resume: ${{ parameters['resume'] }}
          target: ${{ parameters['target'] }}
          output: ${{ parameters['output'] }}
          group: ${{ parameters['group'] }}
          verify: ${{ parameters['verify'] }}
          update: ${{ parameters['update'] }}
          prune: ${{ parameters['prune'] }}
          archive: ${{ parameters['archive'] }}
          worker-folder: ${{ parameters['worker-folder'] }}
          install: ${{ parameters['install'] }}
          operator: ${{ parameters['operator'] }}
          pod-image: ${{ parameters['pod-image'] }}
          expect-release: ${{ parameters['expect-release'] }}
          live-inputs: ${{ parameters['live-inputs'] }}
          samples: ${{ parameters['samples'] }}
          secrets: ${{ parameters['secrets'] }}
          folders: ${{ parameters['folders'] }}
          records: ${{ parameters['records'] }}
          release: ${{ parameters['release'] }}
          policy: ${{ parameters['policy'] }}
          since: ${{ parameters['since'] }}
          working-directory: ${{ parameters['working-directory'] }}
          python: ${{ parameters['python'] }}
          comment: ${{ parameters['comment'] }}
          token: ${{ parameters['token'] }}
          cache: ${{ parameters['cache'] }}
          artifact-name: ${{ parameters['artifact-name'] }}
          retention-days: ${{ parameters['retention-days'] }}
          # end generated
      - ${{ parameters.postSteps }}
