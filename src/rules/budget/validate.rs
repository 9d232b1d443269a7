//! What is checked when a budget is written.

use super::spec::{TOTAL_ANNOTATION, Terms, annotated_operations, annotated_total};
use super::{Limit, Options, Scope, is_pdb};
use crate::context::{Cluster, Lookup};
use crate::model::options::path as annotation_path;
use crate::model::{Decision, Object, Operation};
use crate::{Error, quoted};

/// Everything that is wrong with the budget on its own, with paths from the object's root.
pub fn errors(object: &Object<'_>) -> Vec<Error> {
    let (scope, terms) = match (object.spec.read::<Scope>("spec"), object.spec.read::<Terms>("spec")) {
        (Ok(scope), Ok(terms)) => (scope, terms),
        (Err(error), _) | (_, Err(error)) => return vec![error],
    };
    let mut errors: Vec<Error> = [
        scope.check().err(),
        check_total(object, terms.protect_total_replicas).err(),
        annotated_operations(object).err(),
        Limit::of(terms.max_unavailable, terms.min_available).err(),
    ]
    .into_iter()
    .flatten()
    .chain(Options::read(object).1)
    .collect();
    for (index, word) in terms.protect_operations.iter().enumerate() {
        if !Operation::ALL.iter().any(|operation| operation.word() == word) {
            let message = format!("{} is not DELETE, EVICT, UPDATE or RESIZE", quoted(word));
            errors.push(Error::at(format!("spec.protectOperations[{index}]"), message));
        }
    }
    match terms.ignored_pod_selector {
        Some(ignored) if ignored.is_empty() => errors.push(Error::at("spec.ignoredPodSelector", "must not be empty")),
        Some(ignored) => errors.extend(ignored.check("spec.ignoredPodSelector").err()),
        None => {}
    }
    errors
}

fn check_total(object: &Object<'_>, in_spec: Option<i32>) -> Result<(), Error> {
    match (in_spec, annotated_total(object)?) {
        (Some(..1), _) => Err(Error::at("spec.protectTotalReplicas", "must be at least 1")),
        (_, Some(..1)) => Err(Error::at(annotation_path(TOTAL_ANNOTATION), "must be at least 1")),
        (Some(field), Some(annotated)) if field != annotated => {
            Err(Error::at(annotation_path(TOTAL_ANNOTATION), "must equal spec.protectTotalReplicas"))
        }
        _ => Ok(()),
    }
}

/// The error of a budget with this scope beside `other`, if they may not coexist.
pub fn conflict(scope: &Scope, other: &Object<'_>) -> Option<Error> {
    let other_scope = Scope::read(other).ok()?;
    let same_target = scope.target_ref.as_ref().zip(other_scope.target_ref).is_some_and(|(a, b)| a.same_as(&b));
    let same_pods = scope.selector.as_ref().zip(other_scope.selector);
    let field = match same_pods {
        _ if same_target => "spec.targetRef",
        Some((a, b)) if a.has_same_keys(&b) && a.intersects(&b) => "spec.selector",
        _ => return None,
    };
    Some(Error::at(field, format!("covers the same pods as {}", other.title())))
}

pub fn judge_write(new: &Object<'_>, old: Option<&Object<'_>>, cluster: &Cluster<'_>) -> Lookup<Decision> {
    let mut errors = errors(new);
    let scope = Scope::read(new).unwrap_or_default();
    // A scope that was never valid may be repaired.
    if let Some(old) = old.and_then(|old| Scope::read(old).ok()).filter(|old| old.check().is_ok()) {
        if old.selector != scope.selector {
            errors.push(Error::at("spec.selector", "cannot be changed"));
        }
        let same_target = match (&old.target_ref, &scope.target_ref) {
            (Some(old), Some(new)) => old.same_as(new),
            (old, new) => old == new,
        };
        if !same_target {
            errors.push(Error::at("spec.targetRef", "cannot be changed"));
        }
    }
    if errors.is_empty() {
        let others = cluster.budgets(Some(new.namespace()))?.iter();
        let mut others = others.filter(|other| !is_pdb(other) && other.name() != new.name());
        errors.extend(others.find_map(|other| conflict(&scope, other)));
    }
    Ok(Decision::on_write(&new.title(), &errors))
}
