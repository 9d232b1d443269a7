//! What a host can configure.

use super::group_of;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// Which rules apply; all by default.
    pub rules: Option<Vec<Rule>>,
    /// Whose requests pass budgets and protection, with a warning.
    pub exempt: Exempt,
    /// The host cannot write: there are no effects, and stored counts are never trusted.
    pub read_only: bool,
    /// Every PodDisruptionBudget also guards deletions, as if it were annotated `podballast.dev/protect: DELETE`.
    pub pdbs_protect_deletions: bool,
    /// Further kinds that a spread may target.
    pub custom_workloads: Vec<CustomWorkload>,
    /// Count a CloneSet's places per revision.
    pub clone_set_revisions: bool,
    /// A placement also sets the pod's deletion cost, which saves `reconcile` a write. Always so under `readOnly`.
    pub cost_on_create: bool,
    /// A placement takes percentages of the target's scale as it is now, which a stored status may not have caught up with.
    pub current_caps: bool,
    /// PodDisruptionBudgets guard deletions although `rules` leaves budgets out. The webhook sets it beside Kruise.
    #[serde(skip)]
    pub applies_pdbs_alone: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Rule {
    Budget,
    Spread,
    Protection,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Exempt {
    pub users: Vec<String>,
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CustomWorkload {
    pub api_version: String,
    pub kind: String,
    /// A dotted path to the workload's replicas; `spec.replicas` by default.
    pub replicas_path: Option<String>,
}

impl Settings {
    pub fn applies(&self, rule: Rule) -> bool {
        self.rules.as_ref().is_none_or(|rules| rules.contains(&rule))
    }

    /// Whether a budget of some kind may refuse a pod's deletion.
    pub fn judges_deletions(&self) -> bool {
        self.applies(Rule::Budget) || self.applies_pdbs_alone
    }

    pub fn custom_workload(&self, api_version: &str, kind: &str) -> Option<&CustomWorkload> {
        let mut kinds = self.custom_workloads.iter();
        kinds.find(|custom| custom.kind == kind && group_of(&custom.api_version) == group_of(api_version))
    }
}
