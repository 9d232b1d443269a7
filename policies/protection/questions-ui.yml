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
