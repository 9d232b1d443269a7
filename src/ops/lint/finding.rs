//! A finding, and how one is suppressed.

use crate::model::Object;
use crate::model::options::IGNORE;
use crate::model::variables::is_variable;
use crate::{Error, json};
use serde::Serialize;
use serde_json::Value;

/// The spelling of [`IGNORE`] in 0.2.0, which users have stored on their objects.
const STORED_IGNORE: &str = "podballast/ignore";

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Report {
    /// The most severe first.
    pub findings: Vec<Finding>,
    /// How many more the annotation `podballast.dev/ignore` hid.
    pub suppressed: usize,
}

/// These codes are stable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "FindingCode"))]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    InvalidObject,
    BudgetMatchesNothing,
    BudgetNeverAllows,
    BudgetAllowsEverything,
    BudgetOverlap,
    BudgetBlocksUpdate,
    BudgetSlowsUpdate,
    NoDisruptionBudget,
    ScaleUnknown,
    AutoscalerMinimumBlocks,
    TopologyKeyUnknown,
    WorkloadWithoutBudget,
    SpreadMatchesNothing,
    SpreadTooSmall,
    SpreadMinimumUnmet,
    ProtectionMisspelt,
    UnknownField,
    SingleReplica,
    UnhealthyPodsBlock,
    NoRoomToDrain,
    NoRoomToRoll,
    ValueUnknown,
    // Only a host that reads files reports these two.
    UnreadableFile,
    RenderFailed,
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Severity {
    /// What the input may not show in full is at most a warning.
    pub(super) fn error_if(is_certain: bool) -> Self {
        if is_certain { Self::Error } else { Self::Warning }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub namespace: String,
    pub name: String,
    pub kind: String,
    pub api_version: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub object: Subject,
    /// The field that it concerns, such as `spec.minAvailable`.
    pub field: String,
    pub message: String,
    pub fix: String,
    /// YAML to apply, where the fix is a new object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
}

/// A finding without its object.
pub(super) struct Issue<'i> {
    pub code: Code,
    pub severity: Severity,
    pub field: &'i str,
    pub message: String,
    pub fix: String,
}

impl Report {
    /// The finding, unless the object suppresses it.
    pub(super) fn add<Spec, Status>(
        &mut self,
        object: &Object<'_, Spec, Status>,
        issue: Issue<'_>,
    ) -> Option<&mut Finding> {
        let Issue { code, severity, field, message, mut fix } = issue;
        let ignored = [IGNORE, STORED_IGNORE].into_iter().filter_map(|key| object.annotation(key));
        if ignored.flat_map(|codes| codes.split(',')).any(|word| word.trim() == code.to_string()) {
            self.suppressed += 1;
            return None;
        }
        if let Some(controller) = object.metadata.controller().filter(|_| code != Code::BudgetMatchesNothing) {
            fix = format!("{fix}; do that through {}, which manages it", controller.reference());
        }
        let crate::model::Reference { api_version, kind, name } = object.reference();
        let object = Subject { namespace: object.namespace().into(), name, kind, api_version };
        self.findings.push(Finding { code, severity, object, field: field.into(), message, fix, manifest: None });
        self.findings.last_mut()
    }

    /// A field that is invalid only until its variable is filled in gets a note.
    pub(super) fn invalid<Spec, Status>(&mut self, object: &Object<'_, Spec, Status>, error: &Error) {
        let field = field_of(object, error);
        let issue = if is_about_variable(object, error) {
            Issue::value_unknown(field, format!("{field} was not checked: it holds a variable"))
        } else {
            let (message, fix) = (Error::at(field, &error.message).to_string(), format!("correct {field}"));
            Issue { code: Code::InvalidObject, severity: Severity::Error, field, message, fix }
        };
        self.add(object, issue);
    }
}

impl<'i> Issue<'i> {
    pub fn value_unknown(field: &'i str, message: String) -> Self {
        let fix = "lint the manifests with their variables filled in".into();
        Self { code: Code::ValueUnknown, severity: Severity::Note, field, message, fix }
    }
}

fn field_of<'e, Spec, Status>(object: &Object<'_, Spec, Status>, error: &'e Error) -> &'e str {
    error.path.strip_prefix(&object.origin.path()).map_or(&error.path, |rest| rest.trim_start_matches('.'))
}

pub(super) fn is_about_variable<Spec, Status>(object: &Object<'_, Spec, Status>, error: &Error) -> bool {
    let pointer = format!("/{}", field_of(object, error).replace(['.', '['], "/").replace(']', ""));
    let value = object.view::<Value>().ok().and_then(|whole| whole.pointer(&pointer).map(json::write));
    is_variable(&error.message) || value.is_some_and(|value| value.starts_with('"') && is_variable(&value))
}
