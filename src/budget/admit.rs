//! One disruption before all the budgets that cover its pod: all must allow, and all are charged or none.

use super::status::MAX_RESERVATIONS;
use super::{Budget, Disruption, Ledger, Operation, Scope, Verdict, is_native, native, turns, unavailability};
use crate::Error;
use crate::cluster::{Cluster, Halt, Lookup, Need, Slot, all, both};
use crate::decision::{Decision, Reason, Step, counted};
use crate::effect::{Effect, Status, Target};
use crate::objects::{Pod, WorkloadKind};
use crate::owners::{End, Lineage, Population};
use crate::settings::Settings;

const NO_PROTECT: &str = "pub.kruise.io/no-protect";

/// Why no budget has a say in this disruption, if so.
pub fn waived(disruption: &Disruption<'_>) -> Result<Option<(Reason, String)>, Error> {
    let pod = disruption.pod;
    if let Some(why) = unavailability(pod)? {
        return Ok(Some((Reason::PodUnavailable, format!("it is {}, so no budget counts it", why.describe()))));
    }
    if matches!(pod.annotation(NO_PROTECT), Some("1" | "t" | "T" | "true" | "True" | "TRUE")) {
        return Ok(Some((Reason::PodNotProtected, format!("it is annotated {NO_PROTECT}"))));
    }
    let cause = match pod.condition("DisruptionTarget").filter(|target| target.is_true()).map(|c| c.reason.as_str()) {
        _ if disruption.operation != Operation::Delete => return Ok(None),
        Some("PreemptionByScheduler") => "preemption",
        Some("DeletionByTaintManager") => "the taint manager",
        Some("DeletionByPodGC") => "pod garbage collection",
        _ if disruption.is_by_controller("namespace-controller") => "the deletion of its namespace",
        _ => return Ok(None),
    };
    Ok(Some((Reason::CannotWait, format!("{cause} cannot wait for a budget"))))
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
    let mut outcome = (Reason::NoBudget, "no PodUnavailableBudget covers it".to_owned());
    let mut binding = Vec::new();
    for (budget, why) in Budget::covering(disruption.pod, cluster)? {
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
    let ledgers = all(binding.into_iter().map(|budget| ledger(budget, &population, cluster, settings)));
    let ledgers = ledgers.map_err(|halt| cluster.now().err().into_iter().fold(halt, Halt::and))?;
    steps.extend(ledgers.iter().map(Ledger::explain));
    let verdicts: Vec<Verdict> = ledgers.iter().map(|ledger| ledger.judge(disruption)).collect();
    let judged = || ledgers.iter().zip(verdicts.iter().copied());

    if let Some((ledger, verdict)) = judged().find(|(_, verdict)| verdict.refuses()) {
        let (reason, why) = match recreating(disruption, ledger, cluster)? {
            Some(why) => (Reason::OwnerScalingDown, why),
            None => describe(ledger, verdict),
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
    let (reason, why) = obstacle.or(decisive.map(|(ledger, verdict)| describe(ledger, verdict))).unwrap_or(outcome);
    let mut decision = conclude(disruption, steps, reason, &why);
    if decision.allowed && !settings.read_only {
        for (ledger, verdict) in ledgers.into_iter().zip(verdicts) {
            decision.effects.extend(book(ledger, verdict, disruption, cluster)?);
        }
    }
    Ok(decision)
}

fn ledger<'p, 'a: 'p>(
    budget: Budget<'p>,
    population: &'p Lookup<Population<'a>>,
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<Ledger<'p>> {
    let lacking = match population {
        Ok(population) => return Ledger::live(budget, population),
        Err(lacking) => lacking.clone(),
    };
    let namespace = budget.object.namespace();
    let workloads = if budget.scope.selector.is_some() { cluster.workloads(Some(namespace)) } else { Ok(&[][..]) };
    match Ledger::stored(budget)?.filter(|_| !settings.read_only) {
        Some(stored) => Ok(stored),
        None => both(Err(lacking), workloads).map(|(ledger, _)| ledger),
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

fn describe(ledger: &Ledger<'_>, verdict: Verdict) -> (Reason, String) {
    let status = &ledger.status;
    let (reason, why) = match verdict {
        Verdict::Exhausted => (Reason::BudgetExhausted, format!("has no slot left: {}", ledger.shortage())),
        Verdict::TooManyReservations => {
            let count = status.reservation_count();
            (Reason::TooManyReservations, format!("holds {count} reservations, more than {MAX_RESERVATIONS}"))
        }
        Verdict::WithinBudget => {
            let slots = counted(status.unavailable_allowed, "slot");
            (Reason::WithinBudget, format!("has {slots}: {}", ledger.arithmetic()))
        }
        Verdict::Surplus => (Reason::OwnerScalingDown, "keeps all the pods that their owners still declare".into()),
        Verdict::AlreadyReserved => (Reason::AlreadyReserved, "holds a slot for it already".into()),
        Verdict::NothingRequired | Verdict::Ignored | Verdict::OperationNotProtected => {
            (Reason::NothingRequired, format!("requires no available pod ({})", ledger.budget.limit))
        }
    };
    (reason, format!("{} {why}", ledger.budget.object.title()))
}

fn book(
    mut ledger: Ledger<'_>,
    verdict: Verdict,
    disruption: &Disruption<'_>,
    cluster: &Cluster<'_>,
) -> Lookup<Option<Effect>> {
    if verdict.charges() {
        ledger.charge(disruption, cluster.now()?);
    } else if verdict != Verdict::AlreadyReserved || !ledger.status.renew(disruption.pod.name(), cluster.now()?) {
        return Ok(None);
    }
    Ok(Some(Effect::SetStatus { target: Target::of(ledger.budget.object), status: Status::Budget(ledger.status) }))
}

fn conclude(disruption: &Disruption<'_>, steps: Vec<Step>, reason: Reason, why: &str) -> Decision {
    let may = if reason.allows() { "may" } else { "cannot" };
    let (pod, done) = (disruption.pod.pod_title(), disruption.operation.participle());
    Decision::after(steps, reason, format!("{pod} {may} be {done}: {why}"))
}
