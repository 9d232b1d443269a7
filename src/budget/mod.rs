//! PodUnavailableBudgets: how many of a workload's pods may be down at once.

mod accounts;
mod admit;
mod availability;
mod census;
mod disruption;
mod groups;
mod ledger;
pub mod native;
pub mod options;
mod spec;
mod status;
mod turns;
mod validate;
mod wording;
mod zones;

pub use accounts::{Accounts, counted_with};
pub use admit::{admit, has_selector_for, waived};
pub use availability::{Unavailable, is_unready, is_updating_in_place, outdated_sidecars, unavailability};
pub use census::Census;
pub use disruption::{Disruption, Operation, classify_update};
pub use groups::Group;
pub use ledger::{Ledger, Verdict};
pub use options::{Grouping, Options, UnreadyPods};
pub use spec::{Budget, Limit, Scope, Terms, counts_by_selector, is_native};
pub use status::BudgetStatus;
pub use validate::{conflict, faults, judge_write};
pub use zones::Zones;
