name: Stand-in for actions/setup-python
description: Offers the python3 on PATH for any version, and refuses to change PATH.
inputs:
  python-version: {description: Logged}
  update-environment: {description: Must be false, default: "true"}
outputs:
  python-path: {description: The interpreter, value: "${{ steps.find.outputs.path }}"}
runs:
  using: composite
  steps:
    - id: find
      shell: bash
      env:
        VERSION: ${{ inputs.python-version }}
        UPDATE: ${{ inputs.update-environment }}
      run: |
        test "$UPDATE" = false
        echo "Asked for Python $VERSION"
        echo "path=$(command -v python3)" >>"$GITHUB_OUTPUT"
