//! The entry point: checks the input, plans the nodes together or in batches, and sums the plan up.

use super::candidates::{self, DrainSet};
use super::forecast::Evicted;
use super::model::{Afterwards, Model};
use super::options::{DrainInput, DrainOptions, DrainTool, FailOn};
use super::plan::{Blocker, DrainOutcome, DrainPlan, DrainedPod, ObjectsRead};
use super::together::{ALLOWANCE, assess};
use super::{batches, headline, nodes, notes, spares, stuck};
use crate::Error;
use crate::context::{Cluster, Lookup, both};
use crate::model::{Sort, some_of};
use crate::rules::scheduling::Arena;
use crate::rules::webhooks::Webhooks;

/// As many nodes as a cluster of Kubernetes may have.
const MOST_SPARE_NODES: u32 = 5000;

pub fn drain(input: DrainInput<'_>) -> Lookup<DrainPlan> {
    plan(&input.nodes, &input.options, &input.context)
}

pub fn plan(names: &[String], options: &DrainOptions, cluster: &Cluster<'_>) -> Lookup<DrainPlan> {
    let is_batched = names.is_empty() && (options.selector.is_none() || options.batch_size.is_some());
    if options.lost && is_batched {
        return Err(Error::at("options.lost", "say which nodes are lost, by name or with a selector").into());
    } else if options.spare_nodes > MOST_SPARE_NODES {
        return Err(Error::at("options.spareNodes", format!("must be at most {MOST_SPARE_NODES}")).into());
    }
    let lists = both(both(cluster.pods(None), cluster.budgets(None)), both(cluster.nodes(), cluster.workloads(None)));
    let ((pods, budgets), (listed, _)) = lists?;
    let missing_pods = stuck::by_missing_pods(cluster)?;
    let nodes = nodes::choose(names, options, cluster)?;
    let (namespaces, webhooks) = (candidates::namespaces(cluster, &nodes)?, Webhooks::of(cluster)?);
    let set = DrainSet::of(&namespaces, &nodes, options, webhooks.as_ref())?;
    let arena = Arena::new();
    let mut model = Model::new(&set, &nodes, options, (cluster, &arena), webhooks.as_ref())?;
    let notes = notes::of(&set, &mut model)?;
    let drained: Vec<_> = nodes.by_name.values().collect();
    spares::add(&mut model, &drained, 0..options.spare_nodes as usize);

    let mut plan = if is_batched {
        batches::plan(&mut model, &nodes)?
    } else {
        let drain =
            model.drain_of(drained, if options.keeps_nodes() { Afterwards::Cordoned } else { Afterwards::Deleted });
        let found = assess(&mut model, &drain, ALLOWANCE)?;
        let describe = |pod: &Evicted<'_>| DrainedPod { surges: pod.surges, ..set.describe(pod.mover.candidate) };
        DrainPlan {
            waves: found.waves.iter().map(|wave| wave.iter().map(describe).collect()).collect(),
            blockers: found.blockers,
            stranded: found.stranded,
            downtime: found.downtime,
            duration_seconds: (!options.lost).then_some(found.seconds),
            spare_nodes: found.spare_nodes.map(|more| options.spare_nodes + more as u32),
            skipped: set.skipped.iter().map(|(pod, why)| DrainedPod::new(pod, (*why).into())).collect(),
            ..DrainPlan::default()
        }
    };
    plan.blockers.extend(missing_pods);
    plan.notes = notes;
    plan.flags = set.flags.iter().copied().collect();
    plan.read = ObjectsRead { nodes: listed.all().len(), pods: pods.len(), budgets: budgets.len() };
    plan.assumptions = assumptions(options, is_batched);
    sum_up(&mut plan, options);
    let names = some_of(nodes.by_name.keys().copied());
    plan.message = match (is_batched, options.lost) {
        (true, _) => headline::of_batches(nodes.by_name.len(), &plan),
        (_, true) => headline::of_loss(&names, &plan),
        _ => headline::of_drain(&names, &plan),
    };
    options.namespace.iter().for_each(|namespace| plan.narrow_to(namespace));
    Ok(plan)
}

/// Lists each cause and each workload once, and works out the outcome.
fn sum_up(plan: &mut DrainPlan, options: &DrainOptions) {
    plan.blockers = Blocker::merged(std::mem::take(&mut plan.blockers));
    plan.stranded.arrange_by(|a, b| (&a.workload, b.certain).cmp(&(&b.workload, a.certain)));
    plan.stranded.dedup_by(|next, kept| next.workload == kept.workload);
    plan.downtime.arrange_by(|a, b| a.workload.cmp(&b.workload));
    plan.downtime.dedup_by(|next, kept| next.workload == kept.workload);
    plan.outcome = plan.blockers.iter().map(|blocker| blocker.outcome).max().unwrap_or_default();
    let finishes = plan.outcome == DrainOutcome::Finishes;
    plan.duration_seconds.take_if(|_| !finishes);
    let is_met = |failure: &FailOn| match failure {
        FailOn::Stranded => !plan.stranded.is_empty(),
        FailOn::Downtime => !plan.downtime.is_empty(),
    };
    plan.passes = finishes && !options.fail_on.iter().any(is_met);
}

fn assumptions(options: &DrainOptions, is_batched: bool) -> Vec<&'static str> {
    let assumptions = [
        (true, "a replacement turns ready once it has a node, unless the pod that it replaces fails to start"),
        (true, "pods that are unavailable elsewhere stay so, and nothing else is disrupted meanwhile"),
        (options.force, "where pods race for a slot, those that nothing replaces win"),
        (options.lost, "the lost nodes and their pods are deleted; until they are, no StatefulSet replaces its pods"),
        (options.tool == DrainTool::Karpenter, "no terminationGracePeriod of a NodePool forces the drain to an end"),
        (is_batched, "each batch's nodes come back empty before the next, and replacements prefer them"),
    ];
    assumptions.into_iter().filter(|(applies, _)| *applies).map(|(_, assumption)| assumption).collect()
}
