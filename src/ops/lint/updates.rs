//! Whether a budget leaves room for its workloads' own updates, which delete and update pods too.

use super::entry::Entry;
use super::finding::Issue;
use super::workloads::Workload;
use super::{Code, Report, Severity};
use crate::model::{IntOrPercent, Operation, Round, WorkloadKind, counted};
use crate::rules::rollout::CloneSet;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    strategy: Strategy,
    update_strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: Rolling,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rolling {
    max_unavailable: Option<IntOrPercent>,
    max_surge: Option<IntOrPercent>,
}

/// How many pods the workload's update takes down at once, and how many it adds first. `None` if it never waits
/// for a budget.
pub(super) fn pace(workload: &Workload<'_>) -> Option<(i64, i64)> {
    let (owner, replicas) = (workload.owner, workload.replicas?);
    let value =
        |value: Option<IntOrPercent>, default: IntOrPercent, round| value.unwrap_or(default).of(replicas, round).ok();
    let quarter = || IntOrPercent::Text("25%".into());
    match owner.workload_kind() {
        WorkloadKind::Deployment => {
            let Strategy { r#type, rolling_update } = owner.spec_view::<Spec>().ok()?.strategy;
            let down = value(rolling_update.max_unavailable, quarter(), Round::Down);
            down.zip(value(rolling_update.max_surge, quarter(), Round::Up)).filter(|_| r#type != "Recreate")
        }
        kind if kind.is_stateful() => {
            let Strategy { r#type, rolling_update } = owner.spec_view::<Spec>().ok()?.update_strategy;
            value(rolling_update.max_unavailable, IntOrPercent::Count(1), Round::Down)
                .map(|down| (down, 0))
                .filter(|_| r#type != "OnDelete")
        }
        WorkloadKind::CloneSet => CloneSet::read(owner)
            .ok()
            .filter(CloneSet::updates_by_itself)
            .map(|set| (set.max_unavailable, set.max_surge)),
        _ => None,
    }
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
