//! Findings about the deletion-protection label.

use super::finding::Issue;
use super::{Code, Report, Severity};
use crate::model::Object;
use crate::quoted;
use crate::rules::protection::{Dependents, LABEL, Protection, resembles_label};

pub(super) fn check<Spec, Status>(object: &Object<'_, Spec, Status>, report: &mut Report) {
    // What a controller made only repeats the label of its template.
    if object.metadata.controller().is_some() {
        return;
    }
    let mut add = |severity, map: &str, key: &str, message: String, fix: String| {
        report.add(
            object,
            Issue { code: Code::ProtectionMisspelt, severity, field: &format!("metadata.{map}[{key}]"), message, fix },
        );
    };
    let Some(value) = object.label(LABEL) else {
        for (map, entries) in [("labels", &object.metadata.labels), ("annotations", &object.metadata.annotations)] {
            for (key, _) in entries.iter().filter(|(key, _)| resembles_label(key)) {
                let message = format!("{} among its {map} protects nothing", quoted(key));
                add(Severity::Error, map, key, message, format!("set the label {LABEL}"));
            }
        }
        return;
    };
    let (severity, message, fix) = match Protection::parse(value) {
        None if value.is_empty() => {
            (Severity::Error, "an empty value protects nothing".into(), "use Always or Cascading")
        }
        None => (
            Severity::Error,
            format!(
                "{} is no value of this label: Kruise ignores it, and podballast refuses every deletion",
                quoted(value)
            ),
            "use Always or Cascading",
        ),
        Some(Protection::Cascading) if Dependents::of(object.group(), &object.kind) == Dependents::Nothing => {
            (Severity::Warning, format!("a {} has no dependents for Cascading to count", object.kind), "use Always")
        }
        Some(_) if !matches!(value, "Always" | "Cascading") => (
            Severity::Warning,
            format!("{} works here, but Kruise ignores it", quoted(value)),
            "write Always or Cascading exactly",
        ),
        Some(_) => return,
    };
    add(severity, "labels", LABEL, message, fix.into());
}
