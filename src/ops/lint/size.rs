//! Whether a budget's limit suits the number of its pods.

use super::entry::Entry;
use super::finding::Issue;
use super::workloads::Workload;
use super::{Code, Report, Severity, surge};
use crate::model::{WorkloadKind, counted, some_of};
use crate::rules::surge::OFFER;

fn add(entry: &Entry<'_>, mut issue: Issue<'_>, report: &mut Report) {
    if let Some(group) = &entry.group {
        issue.message = format!("for {group}, {}", issue.message);
    }
    report.add(entry.object, issue);
}

fn names<'w>(workloads: impl IntoIterator<Item = &'w &'w Workload<'w>>) -> impl Iterator<Item = String> {
    workloads.into_iter().map(|workload| workload.owner.reference().to_string())
}

/// Reports the Jobs whose pods fall under an app's budget, and leaves the app to be judged as it is between their runs.
pub(super) fn set_jobs_aside(entry: &mut Entry<'_>, report: &mut Report) {
    let (jobs, apps): (Vec<&Workload<'_>>, Vec<_>) = entry.covered.iter().partition(|workload| workload.is_job());
    if jobs.is_empty() || apps.is_empty() {
        return;
    }
    let effect = match entry.unavailable_budget {
        None if !entry.limit.is_fixed_minimum() => "Kubernetes cannot count the budget, and may refuse every eviction",
        _ => "they count as available, so more of the app's pods may go",
    };
    let jobs = some_of(names(&jobs));
    let message = format!("it also covers the pods of {jobs}, whose scale is unknown: while those exist, {effect}");
    let fix = format!("give the pods of {jobs} labels that its selector does not match");
    add(
        entry,
        Issue { code: Code::ScaleUnknown, severity: Severity::Warning, field: "spec.selector", message, fix },
        report,
    );
    entry.covered = apps;
}

/// What keeps the budget's pods from being counted, if anything.
fn uncounted<'f>(entry: &Entry<'_>, field: &'f str) -> Option<Issue<'f>> {
    let limit = &entry.limit;
    let issue = |code, severity, message, fix: &str| Some(Issue { code, severity, field, message, fix: fix.into() });
    let unknown = some_of(names(entry.covered.iter().filter(|workload| workload.is_size_unknown)));
    if (entry.coverage.is_partial || !unknown.is_empty()) && entry.blocks_at_any_size() {
        let message = format!("{limit} allows no disruption, so no drain of its pods' nodes can finish");
        let fix = "with at least 2 pods running, use maxUnavailable: 1";
        return issue(Code::BudgetNeverAllows, Severity::error_if(entry.is_certain()), message, fix);
    }
    if !unknown.is_empty() {
        return Some(Issue::value_unknown(
            field,
            format!("{limit} was not checked: the size of {unknown} is not known"),
        ));
    }
    if entry.coverage.is_partial && entry.total().is_none() {
        let message = format!("{limit} was not checked: the input lacks a controller of its pods");
        return issue(Code::ScaleUnknown, Severity::Warning, message, "add the pods' controllers to the input");
    }
    // Kubernetes reads no scale from a DaemonSet; we do, once it has a status.
    let is_unscaled = |workload: &&&Workload<'_>| match workload.owner.workload_kind() {
        WorkloadKind::DaemonSet => entry.unavailable_budget.is_none(),
        _ => workload.replicas.is_none(),
    };
    let loose = Some(&entry.coverage.loose_pods)
        .filter(|pods| !pods.is_empty())
        .map(|pods| counted(pods.len(), "pod without a workload"));
    let unscaled = some_of(names(entry.covered.iter().filter(is_unscaled)).chain(loose));
    let needs_scale =
        !limit.is_fixed_minimum() && entry.unavailable_budget.as_ref().is_none_or(|budget| budget.total.is_none());
    if !needs_scale || unscaled.is_empty() {
        return None;
    }
    let (effect, fix) = match entry.unavailable_budget {
        Some(_) => (
            "each pod counts as one, so the total shrinks as they go",
            "set protectTotalReplicas, or use a whole number as minAvailable",
        ),
        None => {
            ("Kubernetes cannot count the budget, and may refuse every eviction", "use a whole number as minAvailable")
        }
    };
    let message = format!("{limit} needs a scale, and that of {unscaled} is unknown: {effect}");
    issue(Code::ScaleUnknown, Severity::Warning, message, fix)
}

fn misfit<'f>(entry: &Entry<'_>, field: &'f str) -> Option<Issue<'f>> {
    let (limit, total) = (&entry.limit, entry.total().filter(|total| *total > 0)?);
    let issue = |code, severity, message, fix| Some(Issue { code, severity, field, message, fix });
    let blocks = |total: i64| total > 0 && limit.desired(total) >= total;
    let least = entry.total_by(|workload| workload.fewest());
    let scaler = entry.covered.iter().find_map(|workload| workload.autoscaler.as_ref());
    let enough = least.and_then(|least| (least..=least.max(limit.desired(least)) + 100).find(|total| !blocks(*total)));
    let lets_all_go = limit.desired(total) == 0
        && entry.unavailable_budget.as_ref().is_none_or(|budget| budget.options.topology_key.is_none());
    if let (Some(scaler), Some(least), Some(enough)) = (scaler, least.filter(|least| blocks(*least)), enough) {
        let pods = counted(least, "pod");
        let message = format!("{} can scale down to {pods}, where {limit} allows no disruption", scaler.reference);
        let edit = limit.relaxation(least).map_or(String::new(), |edit| format!(", or {edit}"));
        let fix = format!("raise its {} to {}{edit}", scaler.minimum_field, scaler.minimum? + enough - least);
        issue(Code::AutoscalerMinimumBlocks, Severity::error_if(entry.is_certain()), message, fix)
    } else if blocks(total) {
        let message =
            format!("{limit} of {} allows no disruption, so no drain of their nodes can finish", counted(total, "pod"));
        let fix = match (scaler, least) {
            // Relaxing the limit is safe only if it is safe at the autoscaler's minimum.
            (Some(scaler), Some(1)) => {
                format!("raise the {} of {} to 2, and use maxUnavailable: 1", scaler.minimum_field, scaler.reference)
            }
            _ => entry.remedy(total),
        };
        issue(Code::BudgetNeverAllows, Severity::error_if(entry.is_certain()), message, fix)
    } else if lets_all_go && total == 1 {
        let message = format!("it covers 1 pod, which {limit} lets any drain take down");
        let mut fix = "if it can run as several, run 2 replicas".to_owned();
        if surge::would_work(entry) {
            fix += &format!("; or use minAvailable: 1 and, {OFFER}");
        }
        issue(Code::SingleReplica, Severity::Note, message, fix)
    } else if lets_all_go {
        let message = format!("{limit} of {} lets every pod go at once", counted(total, "pod"));
        issue(Code::BudgetAllowsEverything, Severity::Warning, message, "use maxUnavailable: 1".into())
    } else {
        None
    }
}

pub(super) fn check(entry: &Entry<'_>, report: &mut Report) {
    let field = &entry.limit_field();
    let issue = uncounted(entry, field).or_else(|| misfit(entry, field)).and_then(|issue| match issue.code {
        Code::BudgetNeverAllows | Code::AutoscalerMinimumBlocks => surge::reconsider(entry, issue),
        _ => Some(issue),
    });
    let Some(mut issue) = issue else { return };
    if let Some(source) = entry.source_of_more_pods() {
        (issue.severity, issue.message) = (Severity::Note, format!("{}; but {source} may add pods", issue.message));
    }
    add(entry, issue, report);
}
