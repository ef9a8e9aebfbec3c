# On each pull request: what does this change do to the data and the exported jobs?
name: Ubunye check

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: ubunye-check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ubunye/action@v1
