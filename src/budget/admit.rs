//! One disruption before all the budgets that cover its pod: all must allow, and all are charged or none.

use super::{
    Accounts, Budget, Disruption, Ledger, Operation, Options, Scope, UnreadyPods, Verdict, is_native, native, turns,
    unavailability,
};
use crate::Error;
use crate::cluster::{Cluster, Halt, Lookup, Need, Slot, all, both};
use crate::decision::{Decision, Reason, Step};
use crate::effect::{Effect, Status, Target};
use crate::objects::{Object, Pod, WorkloadKind};
use crate::owners::{End, Lineage, Population};
use crate::settings::Settings;

const NO_PROTECT: &str = "pub.kruise.io/no-protect";

/// Why no budget has a say in this disruption, if so. Each has its own in the removal of an unready pod.
pub fn waived(disruption: &Disruption<'_>) -> Result<Option<(Reason, String)>, Error> {
    let excuse = excuse(disruption);
    let is_open = excuse.is_none() && disruption.removes_unready_pod();
    Ok(uncounted(disruption.pod)?.filter(|_| !is_open).or(excuse))
}

fn uncounted(pod: &Pod<'_>) -> Result<Option<(Reason, String)>, Error> {
    Ok(unavailability(pod)?
        .map(|why| (Reason::PodUnavailable, format!("it is {}, so no budget counts it", why.describe()))))
}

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

/// Whether a budget selects the pod by label. Counting that one live takes the list of workloads.
pub fn has_selector_for(pod: &Pod<'_>, cluster: &Cluster<'_>) -> bool {
    let budgets = cluster.budgets(Some(pod.namespace())).unwrap_or_default().iter();
    let mut selectors = budgets.filter(|budget| !is_native(budget)).filter_map(|b| Scope::read(b).ok()?.selector);
    selectors.any(|selector| selector.matches(&pod.metadata.labels))
}

pub fn admit(disruption: &Disruption<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Decision> {
    if let Some((reason, why)) = waived(disruption)? {
        return Ok(conclude(disruption, Vec::new(), reason, &why));
    }
    let mut steps = Vec::new();
    let mut outcome =
        uncounted(disruption.pod)?.unwrap_or((Reason::NoBudget, "no PodUnavailableBudget covers it".to_owned()));
    let has_a_say = |budget: &Object<'_>| {
        !disruption.removes_unready_pod() || Options::read(budget).0.unready_pods != UnreadyPods::Allow
    };
    let mut binding = Vec::new();
    for (budget, why) in Budget::covering_among(disruption.pod, cluster, &has_a_say)? {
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

    let population = Population::of(cluster, disruption.pod.namespace());
    let ledgers = all(binding.into_iter().map(|budget| ledgers(budget, disruption, &population, cluster, settings)));
    let ledgers = ledgers.map_err(|halt| cluster.now().err().into_iter().fold(halt, Halt::and))?;
    let ledgers: Vec<Ledger<'_>> = ledgers.into_iter().flatten().collect();
    steps.extend(ledgers.iter().map(Ledger::explain));
    let verdicts: Vec<Verdict> = ledgers.iter().map(|ledger| ledger.judge(disruption)).collect();
    let judged = || ledgers.iter().zip(verdicts.iter().copied());

    if let Some((ledger, verdict)) = judged().find(|(_, verdict)| verdict.refuses()) {
        let (reason, why) = match recreating(disruption, ledger, cluster)? {
            Some(why) => (Reason::OwnerScalingDown, why),
            None => ledger.describe(verdict, disruption),
        };
        return Ok(conclude(disruption, steps, reason, &why));
    }
    let charged: Vec<&Ledger<'_>> = judged().filter(|(_, v)| v.charges()).map(|(ledger, _)| ledger).collect();
    let obstacle = match (charged.is_empty(), settings.read_only) {
        (true, _) => None,
        (_, true) => turns::wait(disruption, &charged, population.as_ref().map_err(Clone::clone)?, &mut steps)?,
        // Charging for an eviction that a PodDisruptionBudget then refuses would waste the slot.
        _ if disruption.operation == Operation::Evict => {
            native::foresee(disruption.pod, cluster, &population)?.filter(|(reason, _)| !reason.allows())
        }
        _ => None,
    };
    let decisive = judged().min_by_key(|(ledger, verdict)| (!verdict.charges(), ledger.status.unavailable_allowed));
    let (reason, why) =
        obstacle.or(decisive.map(|(ledger, verdict)| ledger.describe(verdict, disruption))).unwrap_or(outcome);
    let mut decision = conclude(disruption, steps, reason, &why);
    if decision.allowed && !settings.read_only {
        for judged in judged().collect::<Vec<_>>().chunk_by(|a, b| std::ptr::eq(a.0.budget.object, b.0.budget.object)) {
            decision.effects.extend(book(judged, disruption, cluster)?);
        }
    }
    Ok(decision)
}

fn ledgers<'p, 'a: 'p>(
    budget: Budget<'p>,
    disruption: &Disruption<'_>,
    population: &'p Lookup<Population<'a>>,
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<Vec<Ledger<'p>>> {
    let lacking = match population {
        Ok(population) => return Accounts::ledgers_over(disruption.pod, &budget, population),
        Err(lacking) => lacking.clone(),
    };
    let (namespace, options) = (budget.object.namespace(), &budget.options);
    let workloads = if budget.scope.selector.is_some() { cluster.workloads(Some(namespace)) } else { Ok(&[][..]) };
    let nodes = options.topology_key.as_ref().map(|_| cluster.nodes()).transpose();
    // A status has no room for groups, zones or unready pods.
    let is_enough = !(options.is_grouped() || options.topology_key.is_some() || disruption.removes_unready_pod());
    match Ledger::stored(budget)?.filter(|_| is_enough && !settings.read_only) {
        Some(stored) => Ok(vec![stored]),
        None => both(Err(lacking), both(workloads, nodes)).map(|(ledgers, _)| ledgers),
    }
}

/// Whether a DELETE that the budget refuses is a `Recreate` Deployment's own, which no waiting would help.
fn recreating(disruption: &Disruption<'_>, ledger: &Ledger<'_>, cluster: &Cluster<'_>) -> Lookup<Option<String>> {
    let pod = disruption.pod;
    if disruption.operation != Operation::Delete {
        return Ok(None);
    }
    let lineage = Lineage::of(cluster, &pod.metadata);
    let is_deleted = lineage.owners.iter().any(|owner| owner.is_terminating())
        || (lineage.owners.is_empty() && matches!(lineage.end, End::Gone));
    if is_deleted && ledger.census.is_none() {
        // A stored status does not say what the remaining owners declare.
        return Err(Need::list(Slot::Pods, Some(pod.namespace())).into());
    }
    let controller = pod.metadata.controller();
    let Some(controller) = controller.filter(|owner| owner.workload_kind() == WorkloadKind::ReplicaSet) else {
        return Ok(None);
    };
    let Some(replica_set) = lineage.find(&controller.reference())? else { return Ok(None) };
    let Some(above) = replica_set.metadata.controller().filter(|_| replica_set.spec.replicas == Some(0)) else {
        return Ok(None);
    };
    match lineage.find(&above.reference())? {
        Some(owner) if owner.recreates()? => Ok(Some(format!("{} is recreating all its pods", owner.reference()))),
        _ => Ok(None),
    }
}

/// The write for one budget, of whose ledgers these have a say about the pod.
fn book(
    judged: &[(&Ledger<'_>, Verdict)],
    disruption: &Disruption<'_>,
    cluster: &Cluster<'_>,
) -> Lookup<Option<Effect>> {
    let Some((ledger, _)) = judged.first() else { return Ok(None) };
    let fewest_slots =
        judged.iter().filter(|(_, verdict)| verdict.charges()).map(|(l, _)| l.status.unavailable_allowed).min();
    if fewest_slots.is_none() && judged.iter().all(|(_, verdict)| *verdict != Verdict::AlreadyReserved) {
        return Ok(None);
    }
    let (mut status, pod, now) = (ledger.stored_status().clone(), disruption.pod.name(), cluster.now()?);
    if let Some(slots) = fewest_slots {
        status.unavailable_allowed = status.unavailable_allowed.min(slots.saturating_sub(1)).max(0);
        status.reserve(pod, disruption.operation, now);
    } else if !status.renew(pod, now) {
        return Ok(None);
    }
    Ok(Some(Effect::SetStatus { target: Target::of(ledger.budget.object), status: Status::Budget(status) }))
}

fn conclude(disruption: &Disruption<'_>, steps: Vec<Step>, reason: Reason, why: &str) -> Decision {
    let may = if reason.allows() { "may" } else { "cannot" };
    let (pod, done) = (disruption.pod.pod_title(), disruption.operation.participle());
    Decision::after(steps, reason, format!("{pod} {may} be {done}: {why}"))
}
