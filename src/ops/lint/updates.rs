//! Whether a budget leaves room for its workloads' own updates, which delete and update pods too.

use super::entry::Entry;
use super::finding::Issue;
use super::workloads::Workload;
use super::{Code, Report, Severity};
use crate::model::{Operation, WorkloadKind, counted};
use crate::rules::rollout;

/// The pace of the workload's update. A DaemonSet's size is its nodes', which manifests do not show.
pub(super) fn pace(workload: &Workload<'_>) -> Option<(i64, i64)> {
    let replicas = workload.replicas.filter(|_| workload.owner.workload_kind() != WorkloadKind::DaemonSet)?;
    rollout::pace(workload.owner, replicas)
}

pub(super) fn check(entry: &Entry<'_>, report: &mut Report) {
    let Some(total) = entry.total().filter(|total| *total > 0) else { return };
    let protects = |operation| entry.unavailable_budget.as_ref().is_some_and(|budget| budget.protects(operation));
    let slots = total - entry.limit.desired(total);
    for workload in &entry.covered {
        let updates_in_place =
            matches!(workload.owner.workload_kind(), WorkloadKind::CloneSet | WorkloadKind::AdvancedStatefulSet);
        let is_judged =
            entry.is_guarding_pdb || protects(Operation::Delete) || (updates_in_place && protects(Operation::Update));
        let Some((down, surge)) = pace(workload).filter(|_| is_judged) else { continue };
        let (name, limit) = (workload.owner.reference(), &entry.limit);
        let field = &format!("spec.{}", limit.field().0);
        let issue = if slots.max(0) + surge == 0 {
            let message = format!("{name} can never be updated: it adds no pod first, and {limit} lets none go");
            Issue {
                code: Code::BudgetBlocksUpdate,
                severity: Severity::error_if(entry.is_certain()),
                field,
                message,
                fix: entry.remedy(total),
            }
        } else if down > slots && slots > 0 {
            let message = format!(
                "{name} updates {} at once, but {limit} allows {slots}, so the rest are refused and retried",
                counted(down, "pod")
            );
            Issue {
                code: Code::BudgetSlowsUpdate,
                severity: Severity::Note,
                field,
                message,
                fix: format!("set the workload's maxUnavailable to {slots}"),
            }
        } else {
            continue;
        };
        report.add(entry.object, issue);
    }
}
