//! An eviction that only a budget with no slot to give refuses: it asks for the pod's replacement.

use super::{Surgeable, is_on};
use crate::context::{Cluster, Lookup, NamespacePods};
use crate::model::surge::{REQUESTED, SURGE};
use crate::model::{Decision, Effect, Object, Operation, Pod, Reason, Rule, Settings, Target, counted, some_of};
use crate::rules::budget::pdb::{Eviction, Pdb, PdbState};
use crate::rules::budget::{Budget, BudgetCount, Disruption, SPECIFIED_DELETE, Verdict};

/// A budget that refuses the eviction.
struct Shortage<'a> {
    budget: &'a Object<'a>,
    numbers: String,
    /// Every pod is up, and one more would give it a slot.
    lacks_only_a_spare: bool,
}

/// The budgets' own `decision` on an eviction, or a refusal that asks for a replacement or says why none can be had.
///
/// What cannot be read leaves the decision as it is. It was safe without this, and the API server checks its own budgets.
pub fn consider(pod: &Pod<'_>, decision: Decision, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Decision> {
    use Reason::{BudgetExhausted, DisruptionBudgetExhausted};
    let is_open = decision.allowed || matches!(decision.reason, BudgetExhausted | DisruptionBudgetExhausted);
    if !is_open || !pod.is_active() || !pod.is_ready() {
        return Ok(decision);
    }
    Ok(cluster.optional(refusal(pod, &decision, cluster, settings))?.flatten().unwrap_or(decision))
}

/// For a host that cannot write: a refusal says that the option does nothing there.
pub fn note_read_only(mut decision: Decision, cluster: &Cluster<'_>) -> Decision {
    let Some(by) = decision.limited_by.as_ref() else { return decision };
    let mut budgets = cluster.budgets(Some(&by.namespace)).into_iter().flatten();
    if budgets.any(|budget| budget.name() == by.name && budget.kind == by.kind.as_str() && is_on(budget)) {
        decision.message += &format!("; {SURGE} has no effect here, since this host cannot write");
    }
    decision
}

fn refusal(pod: &Pod<'_>, decision: &Decision, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Option<Decision>> {
    if !cluster.budgets(Some(pod.namespace()))?.iter().any(is_on) {
        return Ok(None);
    }
    let pubs = if settings.applies(Rule::Budget) { Budget::covering(pod, cluster)? } else { Vec::new() };
    let (pubs, pdbs) = (Vec::from_iter(pubs.into_iter().map(|(budget, _)| budget)), Pdb::selecting(pod, cluster)?);
    let covering: Vec<_> = pubs.iter().map(|budget| budget.object).chain(pdbs.iter().map(|pdb| pdb.object)).collect();
    let may_refuse = |budget: &&Object<'_>| !decision.allowed || crate::rules::budget::is_pdb(budget);
    if pdbs.len() > 1 || !covering.iter().copied().filter(may_refuse).any(is_on) {
        return Ok(None);
    }
    let pods = NamespacePods::of(cluster, pod.namespace())?;
    let shortages = shortages(pod, if decision.allowed { &[] } else { &pubs }, pdbs, &pods)?;
    let Some(Shortage { budget, numbers, .. }) = shortages.iter().find(|shortage| is_on(shortage.budget)) else {
        return Ok(None);
    };
    let refuse = |reason, news: String| {
        let steps = decision.explanation.iter().filter(|step| step.step != "verdict").cloned().collect();
        let message = format!("{} cannot be evicted{news}", pod.pod_title());
        Decision {
            limited_by: Some(Target::of(budget).into()),
            warnings: decision.warnings.clone(),
            ..Decision::after(steps, reason, message)
        }
    };
    let cause = format!("{} has no slot: {numbers}", budget.title());
    let waiting = |news: &str| refuse(Reason::WaitingForReplacement, format!(" yet: {news}; {cause}"));
    let news = "its replacement is started first, and it goes once that is ready";
    if pod.is_surging() {
        return Ok(Some(waiting(news)));
    }
    if !shortages.iter().all(|shortage| shortage.lacks_only_a_spare) {
        return Ok(None);
    }
    let Surgeable { workload, limit, .. } = match Surgeable::of_pod(pod, covering, cluster)? {
        Ok(surgeable) => surgeable,
        Err(obstacle) => {
            let reason = if decision.allowed { Reason::DisruptionBudgetExhausted } else { decision.reason };
            return Ok(Some(refuse(
                reason,
                format!(": {cause}; no replacement can be started first: {}", obstacle.why),
            )));
        }
    };
    // Someone else has told its CloneSet to replace it, and only they may take that back.
    if pod.label(SPECIFIED_DELETE).is_some() && pod.metadata.controller().is_some_and(|own| own.kind == "CloneSet") {
        return Ok(Some(waiting(news)));
    }
    let siblings = pods.pods_of(workload)?;
    let ahead: Vec<&str> =
        siblings.iter().map(|one| one.pod).filter(|one| one.is_active() && one.is_surging()).map(Pod::name).collect();
    if ahead.len() as i64 >= limit {
        let (name, limit) = (workload.reference(), counted(limit, "pod"));
        return Ok(Some(waiting(&format!("{name} adds {limit} at a time, and is replacing {}", some_of(ahead)))));
    }
    let request = Effect::Annotate {
        target: Target::pod(pod),
        annotations: [(REQUESTED.into(), Some(cluster.now()?.ceil().to_string()))].into(),
        labels: [(SURGE.into(), Some("true".into()))].into(),
    };
    Ok(Some(Decision { effects: vec![request], ..waiting(news) }))
}

fn shortages<'p, 'a: 'p>(
    pod: &Pod<'_>,
    pubs: &[Budget<'p>],
    pdbs: Vec<Pdb<'p>>,
    pods: &'p NamespacePods<'a>,
) -> Lookup<Vec<Shortage<'p>>> {
    let (eviction, mut found) = (Disruption { pod, operation: Operation::Evict, user: "" }, Vec::new());
    for budget in pubs {
        for state in BudgetCount::states_over(pod, budget, pods)? {
            let verdict = state.judge(&eviction);
            let lacks_only_a_spare = verdict == Verdict::Exhausted && state.lacks_only_a_spare();
            found.extend(verdict.refuses().then(|| Shortage {
                budget: budget.object,
                numbers: state.arithmetic(),
                lacks_only_a_spare,
            }));
        }
    }
    for pdb in pdbs {
        let state = PdbState::live(pdb, pods)?;
        if state.judge(pod) == Eviction::Refused {
            let lacks_only_a_spare = state.lacks_only_a_spare(state.declared(pods.cluster)?);
            found.push(Shortage { budget: state.budget.object, numbers: state.arithmetic(), lacks_only_a_spare });
        }
    }
    Ok(found)
}
