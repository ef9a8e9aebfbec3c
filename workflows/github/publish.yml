# On each merge: export the jobs, and publish them as a release for your deployment to take.
name: Ubunye publish

on:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ubunye-publish

jobs:
  publish:
    runs-on: ubuntu-latest
    permissions:
      contents: write # for the release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ubunye/action@v1
        id: export
        with:
          command: export
          output: deploy
          cache: false
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          RELEASE_ID: ${{ steps.export.outputs.release-id }}
        run: |
          tar -czf jobs.tar.gz deploy
          gh release create "jobs-$GITHUB_RUN_NUMBER.$GITHUB_RUN_ATTEMPT" jobs.tar.gz \
            --target "$GITHUB_SHA" --notes "Release id: $RELEASE_ID"
