//! Whether pods that are not ready would hold a drain up under a PodDisruptionBudget.

use super::finding::Issue;
use super::workloads::Workloads;
use super::{Code, Report, Severity};
use crate::model::{Object, some_of};
use crate::rules::budget::pdb::{Eviction, Pdb, PdbState};

pub(super) fn check<'a>(object: &'a Object<'a>, workloads: &'a Workloads<'a>, report: &mut Report) {
    let Some(budget) = Pdb::read(object).ok().filter(|budget| budget.always_evicts_unhealthy.is_none()) else { return };
    let state = workloads.namespace_pods.as_ref().and_then(|pods| PdbState::live(budget, pods).ok());
    let held = state.iter().flat_map(|state| {
        // A pod from a manifest has no conditions.
        let unready = state.pods.iter().filter(|pod| pod.condition("Ready").is_some_and(|ready| !ready.is_true()));
        unready.filter(|pod| state.judge(pod) == Eviction::Refused).map(|pod| pod.name())
    });
    let (severity, effect) = match some_of(held) {
        none if none.is_empty() => (Severity::Note, "pods that crash-loop can block a drain".into()),
        pods => (Severity::Warning, format!("it now refuses to evict pods that are not ready: {pods}")),
    };
    let issue = Issue {
        code: Code::UnhealthyPodsBlock,
        severity,
        field: "spec",
        message: format!("it has no unhealthyPodEvictionPolicy, so {effect}"),
        fix: "set unhealthyPodEvictionPolicy to AlwaysAllow, or to IfHealthyBudget if unready pods must stay".into(),
    };
    report.add(object, issue);
}
