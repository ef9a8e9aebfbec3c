# Every week: are the published jobs still what the main branch exports?
name: Ubunye drift

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ubunye-publish

jobs:
  drift:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Get the deployed jobs # or copy them from where your orchestrator reads them
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release download --pattern jobs.tar.gz --output - | tar -xz
      - uses: ubunye/action@v1
        with:
          command: export
          output: deploy
          verify: true
