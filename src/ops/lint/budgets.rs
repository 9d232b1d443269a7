//! Findings about budgets of both kinds, and about the workloads that have none.

use super::entry::{Entry, read};
use super::finding::{Issue, is_about_variable};
use super::workloads::{Workload, Workloads};
use super::{Code, Report, Severity, size, spelling, unhealthy, unmatched, updates};
use crate::json;
use crate::model::{IntOrPercent, Object, Operation, Settings, WorkloadKind, counted, some_of};
use crate::rules::budget::{self, Limit, Scope, UnreadyPods};
use crate::rules::surge;
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn check<'a>(
    objects: &'a [Object<'a>],
    workloads: &'a Workloads<'a>,
    settings: &Settings,
    report: &mut Report,
) {
    let (mut entries, mut unjudged) = (Vec::new(), BTreeSet::new());
    for object in objects {
        let is_spelt_right = !spelling::check_policy(object, report);
        match is_spelt_right.then(|| read(object, workloads, settings, report)) {
            Some(Ok(entry)) => entries.push(entry),
            Some(Err(error)) if !is_about_variable(object, &error) => {}
            // Its workloads are not without a budget, whatever it turns out to allow.
            _ => {
                let scope = Scope::read(object).unwrap_or_default();
                unjudged.extend(workloads.coverage(object.namespace(), &scope).workloads);
            }
        }
    }
    // For each workload or loose pod, the budgets over it.
    let mut over = BTreeMap::<Result<usize, &str>, Vec<usize>>::new();
    for (index, Entry { coverage, .. }) in entries.iter().enumerate() {
        let tops =
            coverage.workloads.iter().filter_map(|index| workloads.all.get(*index)).map(|workload| Ok(workload.top));
        tops.chain(coverage.loose_pods.iter().map(|pod| Err(pod.as_str())))
            .for_each(|key| over.entry(key).or_default().push(index));
    }
    let mut neighbours = vec![BTreeSet::<usize>::new(); entries.len()];
    for budgets in over.values().collect::<BTreeSet<_>>() {
        budgets.iter().for_each(|index| neighbours.get_mut(*index).into_iter().for_each(|known| known.extend(budgets)));
    }
    let mut is_coverage_open = false;
    for (entry, neighbours) in entries.iter().zip(neighbours) {
        let is_alike = |other: &Entry<'_>| other.unavailable_budget.is_some() == entry.unavailable_budget.is_some();
        if entry.covered.is_empty() && entry.coverage.loose_pods.is_empty() {
            let budgets_over = |top| over.get(&Ok(top)).into_iter().flatten().filter_map(|index| entries.get(*index));
            let (subject, kind) =
                ((entry.object, &entry.scope), (Code::BudgetMatchesNothing, entry.coverage.is_partial));
            unmatched::check(subject, kind, workloads, &|top| budgets_over(top).any(is_alike), report);
            is_coverage_open |= unmatched::depends_on_variables(entry.object, &entry.scope, workloads);
            continue;
        }
        let others =
            neighbours.iter().filter_map(|index| entries.get(*index)).filter(|other| !std::ptr::eq(*other, entry));
        let (mut alike, unlike): (Vec<_>, Vec<_>) = others.partition(|other| is_alike(other));
        for mut group in entry.groups() {
            size::set_jobs_aside(&mut group, report);
            size::check(&group, report);
            updates::check(&group, report);
        }
        alike.retain(|other| entry.shares_pods_with(other));
        check_overlap(entry, &alike, report);
        check_topology(entry, workloads, report);
        if entry.unavailable_budget.is_none() {
            unhealthy::check(entry.object, workloads, report);
        }
        // No one PodDisruptionBudget can stand beside a budget for each group. Beside one that replaces pods first, it
        // would keep Karpenter from asking for the eviction that starts the replacement.
        if unlike.is_empty() && !entry.is_grouped() && !surge::is_on(entry.object) {
            check_companion(entry, report);
        }
    }
    for (index, workload) in workloads.all.iter().enumerate().filter(|(index, workload)| workload.top == *index) {
        if !over.contains_key(&Ok(index)) && !unjudged.contains(&index) {
            check_unprotected(workload, is_coverage_open, report);
        }
    }
}

fn check_topology(entry: &Entry<'_>, workloads: &Workloads<'_>, report: &mut Report) {
    let Some(key) = entry.unavailable_budget.as_ref().and_then(|budget| budget.options.topology_key.as_ref()) else {
        return;
    };
    let nodes = workloads.cluster.nodes().map_or(&[][..], |nodes| nodes.all());
    if !nodes.is_empty() && nodes.iter().all(|node| node.label(key).is_none()) {
        let message = format!("no node has the label {}, so its pods can go only one by one", crate::quoted(key));
        let (field, fix) =
            (&crate::model::options::path(budget::options::ONE_AT_A_TIME), "name a label that the nodes have".into());
        report.add(
            entry.object,
            Issue { code: Code::TopologyKeyUnknown, severity: Severity::Warning, field, message, fix },
        );
    }
}

fn check_overlap(entry: &Entry<'_>, alike: &[&Entry<'_>], report: &mut Report) {
    if alike.is_empty() {
        return;
    }
    let (severity, effect) = match entry.unavailable_budget {
        None => (Severity::Error, "the API server refuses to evict such pods"),
        Some(_) if alike.iter().any(|other| budget::conflict(&entry.scope, other.object).is_some()) => {
            (Severity::Error, "the second to be applied is refused")
        }
        Some(_) => (Severity::Warning, "all must allow here, while Kruise applies only one"),
    };
    let message =
        format!("it covers the same pods as {}: {effect}", some_of(alike.iter().map(|other| other.object.title())));
    let field = if entry.scope.target_ref.is_some() { "spec.targetRef" } else { "spec.selector" };
    report.add(
        entry.object,
        Issue {
            code: Code::BudgetOverlap,
            severity,
            field,
            message,
            fix: "narrow the selectors, or keep one budget that covers all of these pods".into(),
        },
    );
}

fn check_companion(entry: &Entry<'_>, report: &mut Report) {
    let of_target = || entry.covered.first()?.owner.selector().ok()?;
    let protects_evictions = entry.unavailable_budget.as_ref().is_some_and(|budget| budget.protects(Operation::Evict));
    let Some(selector) = entry.scope.selector.clone().or_else(of_target).filter(|_| protects_evictions) else { return };
    // Kubernetes counts by scale alone, so any other total becomes a fixed minimum.
    let has_scale = |workload: &&Workload<'_>| {
        workload.replicas.is_some() && workload.owner.workload_kind() != WorkloadKind::DaemonSet
    };
    let is_scaled = entry.covered.iter().all(has_scale)
        && entry.coverage.loose_pods.is_empty()
        && entry.unavailable_budget.as_ref().is_some_and(|b| b.total.is_none());
    let limit = match entry.total() {
        _ if is_scaled || entry.limit.is_fixed_minimum() => entry.limit.clone(),
        Some(total) => {
            Limit::MinAvailable(IntOrPercent::Count(entry.limit.desired(total).try_into().unwrap_or(i32::MAX)))
        }
        None => return,
    };
    let message =
        "no PodDisruptionBudget covers its pods, and Karpenter and the cluster autoscaler plan with those alone".into();
    let fix = "add this PodDisruptionBudget beside it".into();
    let issue = Issue { code: Code::NoDisruptionBudget, severity: Severity::Warning, field: "spec", message, fix };
    let Some(finding) = report.add(entry.object, issue) else { return };
    let lets_unready_go =
        entry.unavailable_budget.as_ref().is_none_or(|budget| budget.options.unready_pods == UnreadyPods::Allow);
    let policy = if lets_unready_go { "AlwaysAllow" } else { "IfHealthyBudget" };
    // JSON is YAML, and keeps whatever the names hold as text.
    let (name, namespace, (field, value)) =
        (json::write(&entry.object.name()), json::write(&entry.object.namespace()), limit.field());
    finding.manifest = Some(format!(
        "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata:\n  name: {name}\n  namespace: {namespace}\n\
         spec:\n  selector: {}\n  {field}: {}\n  unhealthyPodEvictionPolicy: {policy}\n",
        json::write(&selector),
        json::write(value),
    ));
}

/// With `is_coverage_open`, a variable decides what a budget beside it covers.
fn check_unprotected(workload: &Workload<'_>, is_coverage_open: bool, report: &mut Report) {
    let is_service = workload.owner.workload_kind().has_replicas() && workload.owner.metadata.controller().is_none();
    // Without a template it is only a patch.
    let is_whole = workload.has_template || !workload.owner.spec.selector.is_absent();
    let Some(replicas) = workload.replicas.filter(|replicas| is_service && is_whole && *replicas > 0) else { return };
    let severity = if replicas == 1 || is_coverage_open { Severity::Note } else { Severity::Warning };
    let fix = match replicas {
        1 => "if it can run as several, run 2 replicas and add a budget with maxUnavailable: 1",
        _ => "add a budget with maxUnavailable: 1",
    };
    let message = format!(
        "no budget covers its {}, so a drain may take {} at once",
        counted(replicas, "pod"),
        if replicas == 1 { "it" } else { "them all" }
    );
    report.add(
        workload.owner,
        Issue { code: Code::WorkloadWithoutBudget, severity, field: "spec.replicas", message, fix: fix.into() },
    );
}
