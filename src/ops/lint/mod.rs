//! The `lint` operation: what is not as protected as it looks. It works on live objects and on manifests from git.
//!
//! To add a rule, give it a [`Code`], and call `report.add(object, Issue { .. })` from the `check` of the file for its
//! subject: `budgets`, `spreads`, `updates` or `labels`.

mod budgets;
mod entry;
mod finding;
mod labels;
mod run;
mod spreads;
mod updates;
mod workloads;

pub use finding::{Code, Finding, Report, Severity, Subject};
pub use run::{LintInput, custom_owners, lint, lint_cluster};
