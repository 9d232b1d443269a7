questions:
  - variable: cloneSetRevisions
    label: Count CloneSet places per revision
    description: A rolling update then keeps its shape, as a Deployment's does.
    type: boolean
    default: false
    group: Settings
    required: false
  - variable: customWorkloads
    label: Custom workloads
    description: Further kinds that a spread may target. Each must also be a context-aware resource.
    type: sequence[
    default: []
    group: Settings
    required: false
    sequence_questions:
      - { variable: apiVersion, label: API version, type: string, default: "", required: true }
      - { variable: kind, label: Kind, type: string, default: "", required: true }
      - { variable: replicasPath, label: Path to its replicas, type: string, default: "", required: false }
