//! What `doctor` found.

use crate::cli::print::{BAD, NOTABLE, PLAIN, Page};
use crate::client;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Outcome {
    Ok,
    /// It could not be checked, which never counts as fine.
    Unknown,
    Problem,
}

#[derive(Serialize)]
pub struct Check {
    check: &'static str,
    outcome: Outcome,
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub outcome: Outcome,
    pub enforced_by: Vec<&'static str>,
    pub notes: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    checks: Vec<Check>,
    pub objects: Vec<Subject>,
}

impl Report {
    pub fn add(&mut self, check: &'static str, outcome: Outcome, message: impl Into<String>) {
        self.checks.push(Check { check, outcome, message: message.into() });
    }

    /// A check that fails to read what it needs is reported, and stops no other.
    pub fn add_result(&mut self, check: &'static str, result: client::Result<(Outcome, String)>) {
        let (outcome, message) = result.unwrap_or_else(|error| (Outcome::Unknown, error.to_string()));
        self.add(check, outcome, message);
    }

    pub fn is_fine(&self) -> bool {
        let mut outcomes = self.checks.iter().map(|one| one.outcome).chain(self.objects.iter().map(|one| one.outcome));
        outcomes.all(|outcome| outcome == Outcome::Ok)
    }

    pub fn page(&self) -> Page {
        let shown = |outcome| match outcome {
            Outcome::Ok => (PLAIN, "ok"),
            Outcome::Unknown => (NOTABLE, "unknown"),
            Outcome::Problem => (BAD, "problem"),
        };
        let mut page = Page::default();
        let checks = self.checks.iter().map(|Check { check, outcome, message }| {
            let (style, word) = shown(*outcome);
            (style, [*check, word, message.as_str()].map(String::from))
        });
        page.table(["CHECK", "RESULT", "DETAIL"], checks);
        let objects = self.objects.iter().map(|Subject { kind, namespace, name, outcome, enforced_by, notes }| {
            let (style, word) = shown(*outcome);
            let by = if enforced_by.is_empty() { "-".into() } else { enforced_by.join(", ") };
            (style, [namespace.clone(), kind.clone(), name.clone(), word.into(), by, notes.join("; ")])
        });
        page.table(["NAMESPACE", "KIND", "NAME", "RESULT", "ENFORCED BY", "NOTE"], objects);
        if self.objects.is_empty() {
            page.gap();
            page.text("No budget, spread or protection label was found.");
        }
        page
    }
}
