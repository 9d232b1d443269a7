//! Findings about misspelt fields and kinds. The API server drops an unknown field or refuses its object.

use super::finding::Issue;
use super::{Code, Report, Severity};
use crate::context::misspelt_kind;
use crate::json::{Raw, Text};
use crate::model::fields::{UnknownField, unknown_in_policy, unknown_in_selector};
use crate::model::{Object, Owner, WorkloadKind};
use crate::quoted;
use crate::rules::budget::Scope;
use std::collections::BTreeMap;

fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&a.to_ascii_lowercase(), &b.to_ascii_lowercase())
}

/// Whether `written` is one slip of the hand from `meant`. Siblings such as `db-1` and `db-2`, or `zone-a` and
/// `zone-b`, differ on purpose.
pub(super) fn is_typo(written: &str, meant: &str) -> bool {
    let stem = |text: &str| {
        let letters = text.replace(|c: char| c.is_ascii_digit(), "");
        letters.split(['-', '.', '_']).map(|word| if word.len() > 1 { word } else { "" }).collect::<Vec<_>>().join("-")
    };
    let separators = |text: &str| text.replace(|c: char| c.is_alphanumeric(), "");
    // One slip leaves all but two letters of the start and the end alike, which is quicker to see than the distance.
    let alike = |(a, b): &(u8, u8)| a.eq_ignore_ascii_case(b);
    let start = written.bytes().zip(meant.bytes()).take_while(alike).count();
    let end = written.bytes().rev().zip(meant.bytes().rev()).take_while(alike).count();
    written != meant
        && start + end + 2 >= written.len().max(meant.len())
        && distance(written, meant) <= 1
        && (stem(written) != stem(meant) || separators(written) != separators(meant))
}

/// True if it reported what is probably a known field, so that the object does not say what its author meant.
fn add<Spec, Status>(object: &Object<'_, Spec, Status>, unknown: Vec<UnknownField>, report: &mut Report) -> bool {
    let mut is_misspelt = false;
    for UnknownField { parent, key, known } in unknown {
        let nearest = known.iter().map(|name| (distance(&key, name), *name)).min();
        let nearest = nearest.filter(|(distance, name)| *distance <= (name.len() / 3).max(2)).map(|(_, name)| name);
        let place = if parent.is_empty() { &object.kind } else { parent.as_str() };
        let effect = if parent == "spec.selector" { ", and a selector with no terms matches every pod" } else { "" };
        let issue = Issue {
            code: Code::UnknownField,
            severity: Severity::Error,
            field: &format!("{parent}{}{key}", if parent.is_empty() { "" } else { "." }),
            message: format!("{} is not a field of {place}: it is dropped or refused{effect}", quoted(&key)),
            fix: match nearest {
                Some(name) => format!("write {name}"),
                None => format!("move it to where it belongs; the fields here are {}", known.join(", ")),
            },
        };
        is_misspelt |= report.add(object, issue).is_some() && (nearest.is_some() || parent == "spec.selector");
    }
    is_misspelt
}

/// `prefix` is the path to the `apiVersion` and `kind`.
fn add_kind<Spec, Status>(
    object: &Object<'_, Spec, Status>,
    (prefix, api_version, kind): (&str, &str, &str),
    report: &mut Report,
) -> bool {
    misspelt_kind(api_version, kind).is_some_and(|(error, fix)| {
        let (field, message) = (&format!("{prefix}{}", error.path), error.message);
        report.add(object, Issue { code: Code::UnknownField, severity: Severity::Error, field, message, fix }).is_some()
    })
}

pub(super) fn check_kind<Spec, Status>(object: &Object<'_, Spec, Status>, report: &mut Report) {
    add_kind(object, ("", &object.api_version, &object.kind), report);
}

/// Checks a budget or a spread. True if it is misspelt, in which case other findings would only repeat that.
pub(super) fn check_policy(object: &Object<'_>, report: &mut Report) -> bool {
    let target = Scope::read(object).ok().and_then(|scope| scope.target_ref).filter(|target| target.error().is_none());
    add(object, unknown_in_policy(&object.api_version, &object.kind, object.text, object.spec), report)
        | target.is_some_and(|target| add_kind(object, ("spec.targetRef.", &target.api_version, &target.kind), report))
}

/// True if the workload's selector is misspelt.
pub(super) fn check_selector(owner: &Owner<'_>, report: &mut Report) -> bool {
    if matches!(owner.workload_kind(), WorkloadKind::Custom | WorkloadKind::ReplicationController) {
        return false;
    }
    if !owner.spec.selector.is_absent() {
        return add(owner, unknown_in_selector(owner.spec.selector), report);
    }
    let spec: BTreeMap<Text<'_>, Raw<'_>> = owner.spec_view().unwrap_or_default();
    let close = spec.keys().filter(|key| **key != "selector" && distance(key, "selector") <= 2);
    let unknown =
        close.map(|key| UnknownField { parent: "spec".into(), key: key.to_string(), known: vec!["selector"] });
    add(owner, unknown.collect(), report)
}

#[cfg(test)]
mod tests {
    use super::is_typo;

    #[test]
    fn a_slip_is_a_typo_and_a_sibling_is_not() {
        for (written, meant) in [("chekout", "checkout"), ("wbe", "web"), ("Web", "web"), ("my_app", "my-app")] {
            assert!(is_typo(written, meant), "{written}");
        }
        for (written, meant) in [("db-1", "db-2"), ("zone-a", "zone-b"), ("web2", "web"), ("api", "web"), ("a", "a")] {
            assert!(!is_typo(written, meant), "{written}");
        }
    }
}
