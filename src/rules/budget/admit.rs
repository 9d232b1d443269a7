//! One disruption before all the budgets that cover its pod: all must allow, and all are charged or none.

use super::{
    Budget, BudgetCount, BudgetState, Disruption, Options, Refusal, Scope, Unavailable, UnreadyPods, Verdict, is_pdb,
    judge_all, pdb, pdb_deletion, turns, unavailability,
};
use crate::Error;
use crate::context::{Cluster, End, Lookup, LookupError, NamespacePods, Need, OwnerChain, Slot, all, both};
use crate::model::{Decision, Effect, Object, Operation, Phase, Reason, Settings, Status, Step, Target, WorkloadKind};

const NO_PROTECT: &str = "pub.kruise.io/no-protect";

/// Why no budget has a say in this disruption, if so. Each budget decides for itself about removing an unready pod.
pub fn waived(disruption: &Disruption<'_>) -> Result<Option<(Reason, String)>, Error> {
    let excuse = excuse(disruption);
    if excuse.is_none() && disruption.removes_unready_pod() {
        return Ok(None);
    }
    match unavailability(disruption.pod) {
        Ok(Some(why)) => Ok(Some(not_counted(why))),
        Err(error) if excuse.is_none() => Err(error),
        _ => Ok(excuse),
    }
}

fn not_counted(why: Unavailable) -> (Reason, String) {
    (Reason::PodUnavailable, format!("it is {}, so no budget counts it", why.describe()))
}

/// Why even an available pod passes every budget, if it does.
fn excuse(disruption: &Disruption<'_>) -> Option<(Reason, String)> {
    let pod = disruption.pod;
    if matches!(pod.annotation(NO_PROTECT), Some("1" | "t" | "T" | "true" | "True" | "TRUE")) {
        return Some((Reason::PodNotProtected, format!("it is annotated {NO_PROTECT}")));
    }
    let cause = match pod.condition("DisruptionTarget").filter(|target| target.is_true()).map(|c| c.reason.as_str()) {
        _ if disruption.operation != Operation::Delete => return None,
        Some("PreemptionByScheduler") => "preemption",
        Some("DeletionByTaintManager") => "the taint manager",
        Some("DeletionByPodGC") => "pod garbage collection",
        _ if disruption.is_by_controller("namespace-controller") => "the deletion of its namespace",
        _ => return None,
    };
    Some((Reason::CannotWait, format!("{cause} cannot wait for a budget")))
}

/// Judges a disruption by every budget that covers its pod. With `predicts_pdb`, an eviction that would take a slot is
/// refused if a PodDisruptionBudget is about to refuse it.
pub fn admit(
    disruption: &Disruption<'_>,
    cluster: &Cluster<'_>,
    settings: &Settings,
    predicts_pdb: bool,
) -> Lookup<Decision> {
    if let Some((reason, why)) = waived(disruption)? {
        return Ok(conclude(disruption, Vec::new(), reason, &why));
    }
    let decision = judge(disruption, cluster, settings, predicts_pdb)?;
    Ok(Decision { warnings: forbidden_targets(disruption.pod.namespace(), cluster), ..decision })
}

/// A warning for each budget whose target the host may not read.
fn forbidden_targets(namespace: &str, cluster: &Cluster<'_>) -> Vec<String> {
    let warning = |budget: &Object<'_>| {
        let target = Scope::read(budget).ok()?.target_ref.filter(|target| cluster.is_forbidden(namespace, target))?;
        let (title, api_version) = (budget.title(), &target.api_version);
        Some(format!("{title} was not applied: podballast may not read its target, {target} of {api_version}"))
    };
    let budgets = cluster.budgets(Some(namespace)).ok().filter(|_| cluster.has_forbidden_owners());
    budgets.into_iter().flatten().filter_map(warning).collect()
}

fn judge(
    disruption: &Disruption<'_>,
    cluster: &Cluster<'_>,
    settings: &Settings,
    predicts_pdb: bool,
) -> Lookup<Decision> {
    let mut steps = Vec::new();
    let mut outcome = match disruption.pod.status.phase {
        _ if !disruption.removes_unready_pod() => (Reason::NoBudget, "no PodUnavailableBudget covers it".to_owned()),
        Phase::Running => not_counted(Unavailable::NotReady),
        _ => not_counted(Unavailable::NotRunning),
    };
    let has_a_say = |budget: &Object<'_>| {
        !settings.applies_pdbs_alone
            && (!disruption.removes_unready_pod() || Options::read(budget).0.unready_pods != UnreadyPods::Allow)
    };
    let mut covering = Budget::covering_among(disruption.pod, cluster, &has_a_say)?;
    if disruption.operation == Operation::Delete {
        let pdbs = pdb_deletion::covering(disruption.pod, cluster, settings)?;
        covering.extend(pdbs.into_iter().filter(|(budget, _)| budget.overlooks(disruption).is_none()));
    }
    let mut binding = Vec::new();
    for (budget, why) in covering {
        let title = budget.object.title();
        steps.push(Step::new("match", why).about(&title));
        match budget.overlooks(disruption) {
            Some(Verdict::Ignored) => outcome = (Reason::PodNotProtected, format!("{title} ignores it")),
            Some(_) => {
                let word = disruption.operation.word();
                outcome = (Reason::OperationNotProtected, format!("{title} does not protect against {word}"));
            }
            None => {
                binding.push(budget);
                continue;
            }
        }
        steps.push(Step::new("skip", outcome.1.clone()).about(&title));
    }
    if binding.is_empty() {
        return Ok(conclude(disruption, steps, outcome.0, &outcome.1));
    }

    let namespace_pods = NamespacePods::of(cluster, disruption.pod.namespace());
    let states = all(binding.into_iter().map(|budget| states(budget, disruption, &namespace_pods, cluster, settings)));
    let states = states.map_err(|error| cluster.now().err().into_iter().fold(error, LookupError::and))?;
    let states: Vec<BudgetState<'_>> = states.into_iter().flatten().collect();
    steps.extend(states.iter().map(BudgetState::explain));
    let approval = match judge_all(&states, 0..states.len(), disruption) {
        Ok(approval) => approval,
        Err(Refusal { index, verdict }) => {
            let state = states.get(index).ok_or_else(|| Error::new("a budget that refused is missing"))?;
            let (reason, why) = match recreating(disruption, state, cluster)? {
                Some(why) => (Reason::OwnerScalingDown, why),
                None => state.describe(verdict, disruption),
            };
            let limited_by = (!reason.allows()).then(|| Target::of(state.budget.object).into());
            return Ok(Decision { limited_by, ..conclude(disruption, steps, reason, &why) });
        }
    };
    let judged = || states.iter().zip(approval.verdicts.iter().map(|(_, verdict)| *verdict));
    let charged: Vec<&BudgetState<'_>> = approval.charged().filter_map(|index| states.get(index)).collect();
    let mut retry_at = None;
    let obstacle = match (charged.is_empty(), settings.read_only) {
        (true, _) => None,
        (_, true) => {
            let wait = turns::wait(disruption, &charged, namespace_pods.as_ref().map_err(Clone::clone)?, &mut steps)?;
            retry_at = wait.as_ref().and_then(|wait| wait.retry_at);
            wait.map(|wait| (Reason::WaitingForTurn, wait.why))
        }
        // Charging for an eviction that a PodDisruptionBudget then refuses would waste the slot.
        // The API server enforces that one itself, so a failure to predict it stops nothing.
        _ if predicts_pdb && disruption.operation == Operation::Evict => {
            let foreseen = cluster.optional(pdb::foresee(disruption.pod, cluster, &namespace_pods))?;
            foreseen.flatten().filter(|(reason, _)| !reason.allows())
        }
        _ => None,
    };
    let decisive = judged().min_by_key(|(state, verdict)| (!verdict.charges(), state.status.unavailable_allowed));
    let (reason, why) =
        obstacle.or(decisive.map(|(state, verdict)| state.describe(verdict, disruption))).unwrap_or(outcome);
    let mut decision = Decision { retry_at, ..conclude(disruption, steps, reason, &why) };
    if decision.allowed && !settings.read_only {
        for judged in judged().collect::<Vec<_>>().chunk_by(|a, b| std::ptr::eq(a.0.budget.object, b.0.budget.object)) {
            decision.effects.extend(reservation(judged, disruption, cluster)?);
        }
    }
    Ok(decision)
}

fn states<'p, 'a: 'p>(
    budget: Budget<'p>,
    disruption: &Disruption<'_>,
    namespace_pods: &'p Lookup<NamespacePods<'a>>,
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<Vec<BudgetState<'p>>> {
    let lacking = match namespace_pods {
        _ if is_pdb(budget.object) => {
            return Ok(vec![pdb_deletion::count(budget, namespace_pods.as_ref().map_err(Clone::clone)?)?]);
        }
        Ok(namespace_pods) => return BudgetCount::states_over(disruption.pod, &budget, namespace_pods),
        Err(lacking) => lacking.clone(),
    };
    let (namespace, options) = (budget.object.namespace(), &budget.options);
    let workloads = if budget.scope.needs_workload_list() { cluster.workloads(Some(namespace)) } else { Ok(&[][..]) };
    let nodes = options.topology_key.as_ref().map(|_| cluster.nodes()).transpose();
    // A stored status does not record groups, zones or unready pods, so those need a live count.
    let is_enough = !(options.is_grouped() || options.topology_key.is_some() || disruption.removes_unready_pod());
    match BudgetState::stored(budget)?.filter(|_| is_enough && !settings.read_only) {
        Some(stored) => Ok(vec![stored]),
        None => both(Err(lacking), both(workloads, nodes)).map(|(states, _)| states),
    }
}

/// Whether a DELETE that the budget refuses is a `Recreate` Deployment's own, which no waiting would help.
fn recreating(disruption: &Disruption<'_>, state: &BudgetState<'_>, cluster: &Cluster<'_>) -> Lookup<Option<String>> {
    let pod = disruption.pod;
    if disruption.operation != Operation::Delete {
        return Ok(None);
    }
    let chain = OwnerChain::of(cluster, &pod.metadata);
    let is_deleted = chain.owners.iter().any(|owner| owner.is_terminating())
        || (chain.owners.is_empty() && matches!(chain.end, End::Gone));
    if is_deleted && state.pod_counts.is_none() {
        // A stored status does not say what the remaining owners declare.
        return Err(Need::list(Slot::Pods, Some(pod.namespace())).into());
    }
    let controller = pod.metadata.controller();
    let Some(controller) = controller.filter(|owner| owner.workload_kind() == WorkloadKind::ReplicaSet) else {
        return Ok(None);
    };
    let Some(replica_set) = chain.find(&controller.reference())? else { return Ok(None) };
    let Some(above) = replica_set.metadata.controller().filter(|_| replica_set.spec.replicas == Some(0)) else {
        return Ok(None);
    };
    match chain.find(&above.reference())? {
        Some(owner) if owner.recreates()? => Ok(Some(format!("{} is recreating all its pods", owner.reference()))),
        _ => Ok(None),
    }
}

/// The status write that reserves or renews the pod's slot in one budget. `judged` has the groups that cover the pod.
fn reservation(
    judged: &[(&BudgetState<'_>, Verdict)],
    disruption: &Disruption<'_>,
    cluster: &Cluster<'_>,
) -> Lookup<Option<Effect>> {
    let Some((state, _)) = judged.first() else { return Ok(None) };
    let fewest_slots =
        judged.iter().filter(|(_, verdict)| verdict.charges()).map(|(state, _)| state.status.unavailable_allowed).min();
    if fewest_slots.is_none() && judged.iter().all(|(_, verdict)| *verdict != Verdict::AlreadyReserved) {
        return Ok(None);
    }
    if is_pdb(state.budget.object) {
        return Ok(Some(pdb_deletion::reservation(state, disruption.pod, fewest_slots.is_some(), cluster.now()?)?));
    }
    let (mut status, pod, now) = (state.stored_status().clone(), disruption.pod.name(), cluster.now()?);
    if let Some(slots) = fewest_slots {
        status.unavailable_allowed = status.unavailable_allowed.min(slots.saturating_sub(1)).max(0);
        status.reserve(pod, disruption.operation, now);
    } else if !status.renew(pod, now) {
        return Ok(None);
    }
    Ok(Some(Effect::SetStatus { target: Target::of(state.budget.object), status: Status::Budget(status) }))
}

fn conclude(disruption: &Disruption<'_>, steps: Vec<Step>, reason: Reason, why: &str) -> Decision {
    let may = if reason.allows() { "may" } else { "cannot" };
    let (pod, done) = (disruption.pod.pod_title(), disruption.operation.participle());
    Decision::after(steps, reason, format!("{pod} {may} be {done}: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{budget, cluster, pods_of, reference, view, with_ready, workload};
    use serde_json::{Value, json};

    fn evict(pod: &Value, slots: Value) -> Decision {
        let pod = view(pod);
        let disruption = Disruption { pod: &pod, operation: Operation::Evict, user: "" };
        admit(&disruption, &cluster(slots), &Settings::default(), true).unwrap()
    }

    fn over(name: &str, target: &Value, max_unavailable: i32) -> Value {
        budget(name, json!({"targetRef": reference(target), "maxUnavailable": max_unavailable}))
    }

    #[test]
    fn an_unready_pod_holds_the_only_slot_and_may_itself_go() {
        let db = workload("StatefulSet", "db", 3);
        let mut pods = pods_of(&db);
        pods[2] = with_ready(pods[2].clone(), false);
        let slots = json!({"pods": pods, "owners": [db], "budgets": [over("a", &db, 1)]});
        assert_eq!(evict(&pods[0], slots.clone()).reason, Reason::BudgetExhausted);
        assert_eq!(evict(&pods[2], slots).reason, Reason::PodUnavailable);
    }

    #[test]
    fn every_budget_is_charged_or_none() {
        let db = workload("StatefulSet", "db", 3);
        let pods = pods_of(&db);
        let decide = |second| {
            evict(
                &pods[0],
                json!({"pods": pods, "owners": [db], "budgets": [over("a", &db, 1), over("b", &db, second)]}),
            )
        };
        assert_eq!((decide(2).allowed, decide(2).effects.len()), (true, 2));
        assert_eq!((decide(0).allowed, decide(0).effects.len()), (false, 0));
    }

    #[test]
    fn a_reservation_takes_the_slot_from_others_and_lets_its_own_pod_retry() {
        let db = workload("StatefulSet", "db", 3);
        let (pods, mut guard) = (pods_of(&db), over("a", &db, 1));
        guard["status"] = json!({"disruptedPods": {"db-0": crate::testing::NOW}});
        let slots = json!({"pods": pods, "owners": [db], "budgets": [guard]});
        assert_eq!(evict(&pods[0], slots.clone()).reason, Reason::AlreadyReserved);
        assert_eq!(evict(&pods[1], slots).reason, Reason::BudgetExhausted);
    }
}
