//! The `lint` operation: what is not as protected as it looks. It works on live objects and on manifests from git.
//!
//! To add a rule, give it a [`Code`], and call `report.add(object, Issue { .. })` from the `check` of the file for its
//! subject: `budgets`, `size`, `spreads`, `placement`, `spelling` and so on.

mod autoscalers;
mod budgets;
mod entry;
mod finding;
mod labels;
mod placement;
mod run;
mod size;
mod spelling;
mod spreads;
mod surge;
mod unhealthy;
mod unmatched;
mod unseen;
mod updates;
mod workloads;

pub use finding::{Code, Finding, Report, Severity, Subject};
pub use run::{LintInput, custom_owners, lint, lint_cluster, namespaces};
