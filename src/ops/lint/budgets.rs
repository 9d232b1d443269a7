//! Findings about budgets of both kinds, and about the workloads that have none.

use super::entry::{Entry, read};
use super::finding::Issue;
use super::workloads::{Workload, Workloads};
use super::{Code, Report, Severity, updates};
use crate::json;
use crate::model::{IntOrPercent, Object, Operation, Settings, WorkloadKind, counted, some_of};
use crate::rules::budget::{self, Limit, UnreadyPods};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn check<'a>(
    objects: &'a [Object<'a>],
    workloads: &'a Workloads<'a>,
    settings: &Settings,
    report: &mut Report,
) {
    let entries: Vec<Entry<'_>> =
        objects.iter().filter_map(|object| read(object, workloads, settings, report)).collect();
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
    for (entry, neighbours) in entries.iter().zip(neighbours) {
        if entry.covered.is_empty() && entry.coverage.loose_pods.is_empty() {
            check_unmatched(entry, workloads, report);
            continue;
        }
        let others =
            neighbours.iter().filter_map(|index| entries.get(*index)).filter(|other| !std::ptr::eq(*other, entry));
        let (alike, unlike): (Vec<_>, Vec<_>) =
            others.partition(|other| other.unavailable_budget.is_some() == entry.unavailable_budget.is_some());
        for group in entry.groups() {
            check_size(&group, report);
            updates::check(&group, report);
        }
        check_overlap(entry, &alike, report);
        check_topology(entry, workloads, report);
        // No one PodDisruptionBudget can stand beside a budget for each group.
        if unlike.is_empty() && !entry.is_grouped() {
            check_companion(entry, report);
        }
    }
    for (index, workload) in workloads.all.iter().enumerate().filter(|(index, workload)| workload.top == *index) {
        if !over.contains_key(&Ok(index)) {
            check_unprotected(workload, report);
        }
    }
}

fn check_unmatched(entry: &Entry<'_>, workloads: &Workloads<'_>, report: &mut Report) {
    let (field, message) = match (&entry.scope.target_ref, &entry.scope.selector) {
        (Some(target), _) => {
            ("spec.targetRef", format!("its target, {target} of {}, is not in the input", target.api_version))
        }
        (_, Some(selector)) => {
            ("spec.selector", format!("its selector `{selector}` matches no pod and no workload's template"))
        }
        (None, None) => ("spec", "it has no selector".into()),
    };
    let severity = Severity::error_if(workloads.is_live(entry.object) && !entry.coverage.is_partial);
    let fix = "point it at a workload in its namespace, or delete it".into();
    report.add(
        entry.object,
        Issue {
            code: Code::BudgetMatchesNothing,
            severity,
            field,
            message: format!("it protects nothing: {message}"),
            fix,
        },
    );
}

fn check_size(entry: &Entry<'_>, report: &mut Report) {
    let (limit, field) = (&entry.limit, &entry.limit_field());
    let mut add = |code, severity, message: String, fix| {
        let message = entry.group.as_ref().map_or(message.clone(), |group| format!("for {group}, {message}"));
        report.add(entry.object, Issue { code, severity, field, message, fix });
    };
    if entry.coverage.is_partial && entry.blocks_at_any_size() {
        let message = format!("{limit} allows no disruption, so no drain of its pods' nodes can finish");
        return add(Code::BudgetNeverAllows, Severity::Error, message, "set maxUnavailable to 1".into());
    }
    if entry.coverage.is_partial && entry.total().is_none() {
        let message = format!("{limit} was not checked: the input lacks a controller of its pods");
        return add(Code::ScaleUnknown, Severity::Warning, message, "add the pods' controllers to the input".into());
    }
    // Kubernetes reads no scale from a DaemonSet; we do, once it has a status.
    let is_unscaled = |workload: &&&Workload<'_>| match workload.owner.workload_kind() {
        WorkloadKind::DaemonSet => entry.unavailable_budget.is_none(),
        _ => workload.replicas.is_none(),
    };
    let loose = Some(&entry.coverage.loose_pods)
        .filter(|pods| !pods.is_empty())
        .map(|pods| counted(pods.len(), "pod without a workload"));
    let unscaled =
        some_of(entry.covered.iter().filter(is_unscaled).map(|w| w.owner.reference().to_string()).chain(loose));
    let needs_scale =
        !limit.is_fixed_minimum() && entry.unavailable_budget.as_ref().is_none_or(|budget| budget.total.is_none());
    if needs_scale && !unscaled.is_empty() {
        let (effect, fix) = match entry.unavailable_budget {
            Some(_) => (
                "each pod counts as one, so the total shrinks as they go",
                "set protectTotalReplicas, or use a whole number as minAvailable",
            ),
            None => (
                "Kubernetes cannot count the budget, and may refuse every eviction",
                "use a whole number as minAvailable",
            ),
        };
        return add(
            Code::ScaleUnknown,
            Severity::Warning,
            format!("{limit} needs a scale, and that of {unscaled} is unknown: {effect}"),
            fix.into(),
        );
    }
    let Some(total) = entry.total().filter(|total| *total > 0) else { return };
    let blocks = |total: i64| total > 0 && limit.desired(total) >= total;
    let least =
        entry.total_by(|workload| workload.autoscaler.as_ref().map(|scaler| scaler.minimum()).or(workload.replicas));
    let scaler = entry.covered.iter().find_map(|workload| workload.autoscaler.as_ref());
    let enough = least.and_then(|least| (least..=least.max(limit.desired(least)) + 100).find(|total| !blocks(*total)));
    if let (Some(scaler), Some(least), Some(enough)) = (scaler, least.filter(|least| blocks(*least)), enough) {
        let message = format!(
            "HorizontalPodAutoscaler {} can scale down to {}, where {limit} allows no disruption",
            scaler.name,
            counted(least, "pod")
        );
        let edit = limit.relaxation(least).map_or(String::new(), |edit| format!(", or {edit}"));
        let fix = format!("raise its minReplicas to {}{edit}", scaler.minimum() + enough - least);
        add(Code::AutoscalerMinimumBlocks, Severity::error_if(entry.is_certain()), message, fix);
    } else if blocks(total) {
        let message =
            format!("{limit} of {} allows no disruption, so no drain of their nodes can finish", counted(total, "pod"));
        add(Code::BudgetNeverAllows, Severity::error_if(entry.is_certain()), message, entry.remedy(total));
    } else if limit.desired(total) == 0
        && entry.unavailable_budget.as_ref().is_none_or(|budget| budget.options.topology_key.is_none())
    {
        let fix = if total > 1 { "set maxUnavailable to 1" } else { "run at least 2 replicas, with maxUnavailable 1" };
        add(
            Code::BudgetAllowsEverything,
            Severity::Warning,
            format!("{limit} of {} lets every pod go at once", counted(total, "pod")),
            fix.into(),
        );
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
            fix: "keep one budget of this kind for these pods".into(),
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

fn check_unprotected(workload: &Workload<'_>, report: &mut Report) {
    let is_service = workload.owner.workload_kind().has_replicas() && workload.owner.metadata.controller().is_none();
    let Some(replicas) = workload.replicas.filter(|replicas| is_service && *replicas > 0) else { return };
    let (severity, fix) = match replicas {
        1 => (Severity::Note, "run at least 2 replicas, and add a budget with maxUnavailable: 1"),
        _ => (Severity::Warning, "add a budget with maxUnavailable: 1"),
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
