//! What a host can configure.

records! {
    /// What a host can configure. Start from the default, and set fields.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Settings {
        /// Which rules apply; all if it is `None`.
        pub rules: Option<Vec<Rule>>,
        /// Whose requests pass budgets and protection, with a warning.
        pub exempt: Exempt,
        /// The host cannot write, so there are no effects, and stored counts are never trusted.
        pub read_only: bool,
        /// Every PodDisruptionBudget also guards deletions, as if it were annotated `podballast.dev/protect: DELETE`.
        pub pdbs_protect_deletions: bool,
        /// Further kinds that a spread may target.
        pub custom_workloads: Vec<CustomWorkload>,
        /// Count a CloneSet's places in a spread per revision.
        pub clone_set_revisions: bool,
        /// A placement also sets the pod's deletion cost, which saves [`Reconcile`](crate::Reconcile) a write.
        pub cost_on_create: bool,
        /// A placement from a stored status takes percentages of the target's scale as it is now.
        pub current_caps: bool,
    }

    /// Users and groups, by name.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Exempt {
        /// Such as `system:serviceaccount:ops:upgrader`.
        pub users: Vec<String>,
        /// Such as `system:masters`.
        pub groups: Vec<String>,
    }

    /// A further kind that a spread may target.
    #[serde(deny_unknown_fields)]
    pub struct CustomWorkload {
        /// Only its group matters.
        pub api_version: String,
        /// The workload's kind.
        pub kind: String,
        /// A dotted path to the workload's replicas; `spec.replicas` if it is `None`.
        pub replicas_path: Option<String>,
    }
}

words! {
    /// A family of admission rules.
    #[serde(rename_all = "camelCase")]
    pub enum Rule {
        /// PodUnavailableBudgets, and the PodDisruptionBudgets that guard deletions.
        Budget,
        /// WorkloadSpreads.
        Spread,
        /// Deletion protection.
        Protection,
    }
}

impl CustomWorkload {
    /// A kind that keeps its replicas in `spec.replicas`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), replicas_path: None }
    }
}
