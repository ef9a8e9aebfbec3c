# Every night, or by hand for any date or range of dates: run the tasks.
name: Ubunye run

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      dt:
        description: A date, or FIRST..LAST
        default: yesterday

permissions: {}

# Two runs never write at once, and one that has begun is never cut short.
concurrency:
  group: ubunye-run

jobs:
  run:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      actions: read # so that "yesterday" is the same day on a re-run
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ubunye/action@v1
        with:
          command: run
          dt: ${{ inputs.dt || 'yesterday' }}
          run-records: ${{ vars.UBUNYE_RUN_RECORDS }} # a store that outlives the runner
