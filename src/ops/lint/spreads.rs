//! Findings about spreads.

use super::finding::Issue;
use super::workloads::Workloads;
use super::{Code, Report, Severity, spelling, unmatched};
use crate::Error;
use crate::context::LookupError;
use crate::model::{IntOrPercent, Object, Settings};
use crate::rules::budget::Scope;
use crate::rules::spread::{self, Spread};
use std::collections::BTreeMap;

pub(super) fn check(objects: &[Object<'_>], workloads: &Workloads<'_>, settings: &Settings, report: &mut Report) {
    let mut targeted = BTreeMap::new();
    for object in objects {
        if spelling::check_policy(object, report) {
            continue;
        }
        match spread::errors(object, workloads.cluster, settings) {
            Ok(errors) => errors.iter().for_each(|error| report.invalid(object, error)),
            // The target's error is reported on the target, and its absence below.
            Err(LookupError::Error(_) | LookupError::Needs(_)) => {}
        }
        let Ok(spread) = Spread::read(object) else { continue };
        let target = &spread.scope.target_ref;
        let Some((index, workload)) =
            workloads.named(object.namespace(), target).and_then(|i| Some((i, workloads.all.get(i)?)))
        else {
            let scope = Scope { target_ref: Some(target.clone()), selector: None };
            let is_taken = |top| {
                let mut targets = objects.iter().filter_map(|other| Scope::read(other).ok()?.target_ref);
                targets.any(|target| workloads.named(object.namespace(), &target) == Some(top))
            };
            unmatched::check((object, &scope), (Code::SpreadMatchesNothing, false), workloads, &is_taken, report);
            continue;
        };
        if let Some(other) = targeted.insert(index, object.title()) {
            report.invalid(object, &Error::at("spec.targetRef", format!("{other} has this target already")));
        }

        let least: i64 = (0..spread.subsets.len()).map(|subset| spread.minimum(subset)).sum();
        let fewest = workload.fewest().filter(|_| workload.is_declared);
        if let Some(fewest) = fewest.filter(|fewest| (1..least).contains(fewest)) {
            let message = format!("its minimums add up to {least} pods, but {target} may have {fewest}");
            let (field, fix) = (
                &crate::model::options::path(spread::MIN_REPLICAS),
                format!("run at least {least} replicas, or lower the minimums"),
            );
            report.add(
                object,
                Issue { code: Code::SpreadMinimumUnmet, severity: Severity::Warning, field, message, fix },
            );
        }

        // Percentages add up to 100, or validation has said so.
        let count = |cap: &Option<IntOrPercent>| {
            if let Some(IntOrPercent::Count(count)) = cap { Some(i64::from(*count)) } else { None }
        };
        let Some(places) = spread.subsets.iter().map(|subset| count(&subset.max_replicas)).sum::<Option<i64>>() else {
            continue;
        };
        let filter = &spread.scope.target_filter;
        let is_whole = filter.selector.is_empty() && filter.replicas_path_list.is_empty();
        let declared = workload
            .replicas
            .filter(|_| is_whole && workload.is_declared)
            .or(spread.replicas_of(workload.owner, settings).ok().filter(|_| !workload.is_size_unknown));
        let most = workload.autoscaler.as_ref().filter(|_| is_whole).and_then(|scaler| scaler.maximum);
        let (severity, wants, replicas) = match (declared, most) {
            (Some(replicas), _) if replicas > places => {
                (Severity::error_if(is_whole || !filter.replicas_path_list.is_empty()), "has", replicas)
            }
            (_, Some(most)) if most > places => (Severity::Warning, "may be autoscaled to", most),
            _ => continue,
        };
        let message =
            format!("its caps hold {places} pods, but {target} {wants} {replicas}; the rest are admitted unplaced");
        let fix = format!("remove the last subset's maxReplicas, or raise the caps by {}", replicas - places);
        report.add(object, Issue { code: Code::SpreadTooSmall, severity, field: "spec.subsets", message, fix });
    }
}
