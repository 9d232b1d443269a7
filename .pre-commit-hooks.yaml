- id: podballast-lint
  name: podballast lint
  description: Finds disruption budgets that block drains or protect nothing
  entry: podballast lint -f .
  language: system
  # A change to one file can break an overlay elsewhere, so the whole repository is checked.
  pass_filenames: false
  files: (\.(ya?ml|json|tpl)|Kustomization)$
