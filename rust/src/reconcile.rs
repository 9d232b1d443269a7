//! Counting budgets and spreads from their pods.

use crate::effect::{BudgetStatus, Effect, Status};
use crate::settings::Settings;

operation!("reconcile": Reconcile => Reconciliation);

records! {
    /// Counts every budget and spread in the context.
    #[derive(Default)]
    pub struct Reconcile {
        /// The host's settings.
        #[serde(default)]
        pub settings: Settings,
    }

    /// The statuses, and the writes that make them so.
    pub struct Reconciliation {
        /// Each PodUnavailableBudget and PodDisruptionBudget.
        pub budgets: Vec<ObjectStatus>,
        /// Each WorkloadSpread.
        pub spreads: Vec<ObjectStatus>,
        /// Only the writes that change something.
        pub effects: Vec<Effect>,
        /// The first time at which the clock alone changes the answer, in RFC 3339.
        pub recheck_at: Option<String>,
    }

    /// One budget's or spread's status.
    pub struct ObjectStatus {
        /// The object's kind.
        pub kind: String,
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// Its status, counted from the pods.
        pub status: Status,
        /// For a budget that applies to each group separately.
        #[serde(default)]
        pub groups: Vec<GroupStatus>,
    }

    /// The status of one of a budget's groups.
    pub struct GroupStatus {
        /// The group, in words.
        pub group: String,
        /// Its own counts.
        pub status: BudgetStatus,
    }
}
