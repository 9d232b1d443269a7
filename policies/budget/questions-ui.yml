questions:
  - variable: exempt.users
    label: Exempt users
    description: Their requests pass, with a warning.
    type: array[
    default: []
    group: Settings
    required: false
  - variable: exempt.groups
    label: Exempt groups
    description: Their members' requests pass, with a warning.
    type: array[
    default: []
    group: Settings
    required: false
  - variable: pdbsProtectDeletions
    label: PodDisruptionBudgets guard deletions
    description: "All of them do, as if each were annotated podballast.dev/protect: DELETE."
    type: boolean
    default: false
    group: Settings
    required: false
  - variable: budgets
    label: Inline budgets
    description: Budgets that need no CRD. For a selector or a number of pods, edit the settings as YAML.
    type: sequence[
    default: []
    group: Settings
    required: false
    sequence_questions:
      - { variable: metadata.namespace, label: Namespace, type: string, default: "", required: true }
      - { variable: metadata.name, label: Name, type: string, default: "", required: true }
      - { variable: spec.targetRef.apiVersion, label: Target API version, type: string, default: "", required: true }
      - { variable: spec.targetRef.kind, label: Target kind, type: string, default: "", required: true }
      - { variable: spec.targetRef.name, label: Target name, type: string, default: "", required: true }
      - { variable: spec.maxUnavailable, label: "Percentage that may be unavailable, such as 20%", type: string, default: "", required: true }
