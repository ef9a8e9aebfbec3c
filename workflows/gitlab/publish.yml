# On each merge: export the jobs, and publish them as a package for your deployment to take.
include:
  - remote: https://raw.githubusercontent.com/ubunye/action/v1/gitlab/ubunye.yml
    inputs:
      job-name: ubunye-export
      command: export
      output: deploy
      rules:
        - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

ubunye-export:
  artifacts:
    paths: [deploy/, ubunye-out/ubunye-export/]

ubunye-publish:
  stage: deploy
  image: buildpack-deps:bookworm-curl
  resource_group: ubunye-publish
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - echo "Release id $UBUNYE_RELEASE_ID"
    - tar -czf jobs.tar.gz deploy
    - >-
      curl --fail --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file jobs.tar.gz
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/ubunye/latest/jobs.tar.gz"
