//! What a run of `lint` found, and what it looked at.

use podballast_core::model::{counted, some_of, title};
use podballast_core::ops::lint::{Code, Finding, Severity, Subject};
use podballast_manifests::{Location, ManifestError};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Clone, Serialize)]
pub struct Located {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The overlays, charts or folders that have the fault. The message is that of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

impl Located {
    /// An error about a file or a folder, which stands in for the objects in it.
    pub fn unchecked(code: Code, (kind, name): (&str, &str), error: ManifestError, fix: &str) -> Self {
        let object =
            Subject { namespace: String::new(), name: name.into(), kind: kind.into(), api_version: String::new() };
        let (severity, field, message, fix) = (Severity::Error, String::new(), error.message, fix.into());
        let finding = Finding { code, severity, object, field, message, fix, manifest: None };
        Self { finding, location: Some(error.location), sources: Vec::new() }
    }

    pub fn title(&self) -> String {
        let Subject { kind, namespace, name, .. } = &self.finding.object;
        title(kind, namespace, name)
    }

    pub fn is_unmatched(&self) -> bool {
        matches!(self.finding.code, Code::BudgetMatchesNothing | Code::SpreadMatchesNothing)
    }

    /// The whole finding, for a format that has one text for it.
    pub fn text(&self) -> String {
        let Finding { message, fix, manifest, .. } = &self.finding;
        let sources = if self.sources.is_empty() { String::new() } else { format!(" in {}", some_of(&self.sources)) };
        let manifest = manifest.as_ref().map_or(String::new(), |manifest| format!("\n{manifest}"));
        format!("{}{sources}: {message}. Fix: {fix}.{manifest}", self.title())
    }
}

#[derive(Default, Serialize)]
pub struct Outcome {
    pub findings: Vec<Located>,
    pub suppressed: usize,
    /// The one that was chosen, or else all that have a workload, a budget or a spread.
    pub namespaces: BTreeSet<String>,
    /// The overlays and charts that were rendered and checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rendered: Vec<String>,
    /// A line that says what was looked at.
    #[serde(skip)]
    pub extent: Option<String>,
    /// A sign that saving a cluster failed, which is bad input even though the rest was checked.
    #[serde(skip)]
    pub partial_dump: Option<ManifestError>,
}

impl Outcome {
    /// Says which of a cluster's namespaces were checked.
    pub fn name_namespaces(&mut self, chosen: Option<&str>) {
        self.extent = Some(match chosen {
            Some(namespace) => format!("checked only the namespace {namespace}; -A checks them all"),
            None if self.namespaces.is_empty() => "checked every namespace, and none has a workload".into(),
            None => format!("checked every namespace: {}", some_of(&self.namespaces)),
        });
    }

    pub fn totals(&self) -> String {
        let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
            counted(
                self.findings.iter().filter(|found| found.finding.severity == severity).count(),
                &severity.to_string(),
            )
        });
        let hidden = if self.suppressed > 0 { format!(", {} suppressed", self.suppressed) } else { String::new() };
        counts.join(", ") + &hidden
    }
}
