name: podballast lint
description: Finds disruption budgets that block drains or protect nothing, in manifests, kustomizations and Helm charts

inputs:
  path:
    description: The folders or files to check, one to a line
    default: .
  fail-on:
    description: The least severe finding that fails the step, of error, warning and note
    default: error
  exclude:
    description: Patterns of paths to leave out, as in .gitignore, one to a line
    default: ''
  values:
    description: More values files for charts, one to a line
    default: ''
  enable-helm:
    description: Whether kustomize may run helm for helmCharts; only for a repository that you trust
    default: 'false'

runs:
  using: composite
  steps:
    # The inputs pass through the environment, so that no shell reads them as code.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
      env:
        LINT_PATH: ${{ inputs.path }}
        LINT_FAIL_ON: ${{ inputs.fail-on }}
        LINT_EXCLUDE: ${{ inputs.exclude }}
        LINT_VALUES: ${{ inputs.values }}
        LINT_ENABLE_HELM: ${{ inputs.enable-helm }}
