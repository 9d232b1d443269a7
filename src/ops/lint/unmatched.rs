//! How much it matters that a budget or a spread has no pods in the input.

use super::finding::Issue;
use super::spelling::is_typo;
use super::workloads::{Workload, Workloads};
use super::{Code, Report, Severity};
use crate::model::variables::is_variable;
use crate::model::{CREATION_LABELS, LabelSelector, Object, Owner, StringMap};
use crate::quoted;
use crate::rules::budget::Scope;

/// The one word of the selector that keeps it from matching the labels, and what they have in its place.
fn typo_in<'s>(selector: &'s LabelSelector, labels: &'s StringMap<'_>) -> Option<(&'s str, &'s str)> {
    let fixed = selector.match_labels.iter().filter(|(key, value)| labels.get(key) != Some(value));
    let rules = selector.match_expressions.iter().filter(|rule| !rule.admits(labels.get(&rule.key)));
    let rules = rules.map(|rule| (&rule.key, if rule.operator == "In" { &rule.values[..] } else { &[] }));
    let mut unmet = fixed.map(|(key, value)| (key, std::slice::from_ref(value))).chain(rules);
    let (key, values) = unmet.next().filter(|_| unmet.next().is_none())?;
    match labels.get(key) {
        Some(meant) => values.iter().find(|value| is_typo(value, meant)).map(|value| (value.as_str(), meant)),
        None => labels
            .iter()
            .find(|(meant, value)| is_typo(key, meant) && values.iter().any(|wanted| wanted == value))
            .map(|(meant, _)| (key.as_str(), meant)),
    }
}

fn typo<'s>(scope: &'s Scope, workload: &'s Workload<'_>) -> Option<(&'s str, &'s str)> {
    let (name, kind) = (workload.owner.name(), &workload.owner.kind);
    match &scope.target_ref {
        Some(target) => (*kind == target.kind.as_str() && is_typo(&target.name, name)).then_some((&target.name, name)),
        None => typo_in(scope.selector.as_ref()?, &workload.labels),
    }
}

/// A workload in another namespace that has the object's name, or its target's.
fn namesake_elsewhere<'w>(object: &Object<'_>, scope: &Scope, workloads: &Workloads<'w>) -> Option<&'w Owner<'w>> {
    let name = scope.target_ref.as_ref().map_or(object.name(), |target| &target.name);
    let mut owners = workloads.cluster.known_owners(None).iter();
    owners.find(|owner| {
        owner.name() == name && owner.namespace() != object.namespace() && owner.workload_kind().is_listed()
    })
}

/// Whether variables leave open what the scope covers.
pub(super) fn depends_on_variables(object: &Object<'_>, scope: &Scope, workloads: &Workloads<'_>) -> bool {
    let has_variable = |workload: &Workload<'_>| match (&scope.target_ref, &scope.selector) {
        (None, Some(selector)) => selector.keys().any(|key| workload.labels.get(key).is_some_and(is_variable)),
        _ => is_variable(workload.owner.name()),
    };
    is_variable(object.namespace())
        || scope.target_ref.as_ref().is_some_and(|target| is_variable(&target.name))
        || scope.selector.as_ref().is_some_and(|selector| is_variable(&selector.to_string()))
        || workloads.all.iter().any(has_variable)
        || workloads.unseen.has_variable_namespace
}

/// Why the object may have pods all the same.
fn doubt(object: &Object<'_>, scope: &Scope, workloads: &Workloads<'_>) -> Option<String> {
    if let Some(controller) = object.metadata.controller() {
        return Some(format!("{} manages it", controller.reference()));
    }
    if workloads.is_live(object) {
        return None;
    }
    if depends_on_variables(object, scope, workloads) {
        return Some("that depends on a variable".into());
    }
    let mut keys = scope.selector.iter().flat_map(LabelSelector::keys);
    match keys.find(|key| CREATION_LABELS.contains(&key.as_str())) {
        Some(key) => Some(format!("pods get the label {key} when they are made")),
        None => {
            let (unseen, namespace) = (workloads.unseen, object.namespace());
            let named = scope.selector.as_ref().and_then(|selector| unseen.named_by(namespace, selector));
            named.or_else(|| unseen.any(namespace)).map(|source| format!("{source} may make such pods"))
        }
    }
}

/// `is_taken` says whether the workload at a position has such an object already, so that it was not the one meant.
pub(super) fn check(
    (object, scope): (&Object<'_>, &Scope),
    (code, is_partial): (Code, bool),
    workloads: &Workloads<'_>,
    is_taken: &dyn Fn(usize) -> bool,
    report: &mut Report,
) {
    let (field, lack) = match (&scope.target_ref, &scope.selector) {
        (Some(target), _) => {
            ("spec.targetRef", format!("its target, {target} of {}, is not in the input", target.api_version))
        }
        (_, Some(selector)) => {
            ("spec.selector", format!("its selector `{selector}` matches no pod and no workload's template"))
        }
        (None, None) => ("spec", "it has no selector".into()),
    };
    if let Some(doubt) = doubt(object, scope, workloads).filter(|_| field != "spec") {
        let (message, fix) = (format!("{lack}, but {doubt}"), "lint the cluster to see whether it has pods".into());
        report.add(object, Issue { code, severity: Severity::Note, field, message, fix });
        return;
    }
    let meant = workloads.all.iter().filter(|_| !is_partial).find_map(|workload| {
        let typo = typo(scope, workload).filter(|_| !is_taken(workload.top))?;
        Some((typo, workloads.all.get(workload.top)?.owner))
    });
    let is_certain = workloads.is_live(object) && !is_partial;
    let fix = match meant {
        Some(((written, meant), owner)) => {
            format!("write {} for {}, to match {}", quoted(meant), quoted(written), owner.reference())
        }
        None if let Some(owner) = namesake_elsewhere(object, scope, workloads) => {
            format!("if it is meant for {}, put both in one namespace", owner.title())
        }
        None if is_certain => "point it at a workload in its namespace, or delete it".into(),
        None => "point it at a workload in its namespace, unless that is deployed from elsewhere".into(),
    };
    let message =
        format!("it {} nothing: {lack}", if code == Code::SpreadMatchesNothing { "places" } else { "protects" });
    report
        .add(object, Issue { code, severity: Severity::error_if(is_certain || meant.is_some()), field, message, fix });
}
