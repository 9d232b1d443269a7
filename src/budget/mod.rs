//! PodUnavailableBudgets: how many of a workload's pods may be down at once.

mod admit;
mod availability;
mod census;
mod disruption;
mod ledger;
pub mod native;
mod spec;
mod status;
mod turns;
mod validate;

pub use admit::{admit, has_selector_for, waived};
pub use availability::{Unavailable, is_updating_in_place, outdated_sidecars, unavailability};
pub use census::Census;
pub use disruption::{Disruption, Operation, classify_update};
pub use ledger::{Ledger, Verdict};
pub use spec::{Budget, Limit, Scope, Terms, counts_by_selector, is_native};
pub use status::BudgetStatus;
pub use validate::{conflict, faults, judge_write};
