name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade tests run the last release
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      # The runner's own conda installs act; Java, Node and Chrome are there already.
      - run: .ci/run

  action:
    name: action (${{ matrix.os }}, ${{ matrix.backend }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        backend: [pandas, spark]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-java@b6effb05e454b25005698d916606bdc6ffcbf961 # v5.7.0
        if: matrix.backend == 'spark'
        with:
          distribution: temurin
          java-version: "17"
      - uses: ./ # zizmor: ignore[self-repository] actionlint knows only this form
        id: example
        with:
          command: run
          dir: examples/pipelines
          backend: ${{ matrix.backend }}
          python: "3.12"
      - name: Every selected task left a record
        env:
          OUT: ${{ steps.example.outputs.out }}
          TASKS: ${{ steps.example.outputs.tasks }}
        run: |
          records=$(find "$OUT/records" -name '*.json' | wc -l)
          test "$records" -gt 0
          test "$records" -eq "$(jq length <<<"$TASKS")"
