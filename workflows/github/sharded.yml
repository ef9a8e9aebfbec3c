# Run the tasks on several machines, then join their results into one report.
name: Ubunye sharded run

on:
  workflow_dispatch:
    inputs:
      dt:
        description: A date, or FIRST..LAST
        default: yesterday

permissions: {}

concurrency:
  group: ubunye-run

jobs:
  run:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      actions: read # so that "yesterday" is the same day on a re-run
    strategy:
      fail-fast: false
      matrix:
        shard: [1/2, 2/2]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ubunye/action@v1
        with:
          command: run
          dt: ${{ inputs.dt }}
          shard: ${{ matrix.shard }}
          run-records: ${{ vars.UBUNYE_RUN_RECORDS }} # a store that outlives the runner

  merge:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ubunye-run-*
          path: shards
      - uses: ubunye/action@v1
        with:
          command: merge
          folders: shards
