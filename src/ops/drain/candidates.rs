//! The pods on the drained nodes: what the tool does with each, and which budgets it is under.

use super::budgets::{Counted, Coverage, eviction};
use super::nodes::DrainedNodes;
use super::options::DrainOptions;
use super::plan::DrainedPod;
use super::stuck::{finalizers_holding, start_failure};
use super::surgeable::Surge;
use super::treatment::{Refusal, Treatment};
use super::workloads::{Workload, ask_for_controller, is_serving, with_workloads};
use crate::context::{Cluster, Lookup, NamespacePods, OwnerChain, all, both};
use crate::model::{Object, Pod};
use crate::rules::budget::pdb::{Pdb, PdbState};
use crate::rules::budget::{Budget, BudgetCount, Scope, is_pdb, unavailability, waived};
use crate::rules::webhooks::Webhooks;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A pod that the drain must evict, or one that has no node yet.
pub(super) struct DrainCandidate<'p> {
    pub pod: &'p Pod<'p>,
    pub workload: Rc<Workload<'p>>,
    pub treatment: Treatment,
    pub coverage: Coverage,
    pub fate: Fate,
    pub is_serving: bool,
    /// The finalizers that have kept it past its deletion.
    pub finalizers: Vec<String>,
    /// Even once it is evicted, it stays on its node.
    pub lingers: bool,
    /// Why its containers do not start, where that will hold for its replacement too.
    pub failure: Option<&'static str>,
    /// Why its PodUnavailableBudgets are left out, if they are.
    pub unenforced: Option<Rc<str>>,
    pub surge: Surge,
}

/// What follows a pod's eviction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Replaced,
    /// It has finished, or has its replacement already.
    NotMissed,
    /// With the reason why nothing replaces it.
    Lost(&'static str),
}

#[derive(Default)]
pub(super) struct DrainSet<'p> {
    /// By namespace and name.
    pub candidates: Vec<DrainCandidate<'p>>,
    pub skipped: Vec<(&'p Pod<'p>, &'static str)>,
    pub flags: BTreeSet<&'static str>,
    pub budgets: Vec<Counted<'p>>,
}

/// The namespaces that have a pod on one of the nodes.
pub(super) fn namespaces<'a>(cluster: &'a Cluster<'a>, nodes: &DrainedNodes<'_>) -> Lookup<Vec<NamespacePods<'a>>> {
    let is_drained = |pod: &&Pod<'_>| nodes.by_name.contains_key(pod.spec.node_name.as_str());
    let namespaces = cluster.pods(None)?.chunk_by(|a, b| a.namespace() == b.namespace());
    all(namespaces
        .filter_map(|pods| pods.iter().find(is_drained))
        .map(|pod| NamespacePods::of(cluster, pod.namespace())))
}

impl<'p> DrainSet<'p> {
    pub fn of<'a: 'p>(
        namespaces: &'p [NamespacePods<'a>],
        nodes: &DrainedNodes<'_>,
        options: &DrainOptions,
        webhooks: Option<&Webhooks<'_>>,
    ) -> Lookup<Self> {
        let (mut set, mut last_workload) = (Self::default(), 0);
        let is_down: FxHashMap<&str, bool> = nodes.by_name.values().map(|node| (node.name, node.is_down)).collect();
        let is_wanted = |pod: &Pod<'_>| match pod.spec.node_name.as_str() {
            "" => pod.is_active() && !options.lost,
            node => is_down.contains_key(node),
        };
        all(namespaces.iter().map(|namespace| {
            let (cluster, first) = (namespace.cluster, set.candidates.len());
            let pods = with_workloads(namespace.pods, cluster, is_wanted, &mut last_workload)?;
            let added = all(pods.into_iter().map(|(pod, workload)| {
                let is_node_down = is_down.get(pod.spec.node_name.as_str()) == Some(&true);
                set.add(pod, workload, is_node_down, cluster, options)
            }));
            let budgets = if options.lost { &[] } else { cluster.budgets(Some(namespace.namespace))? };
            both(added, all(budgets.iter().map(|budget| set.count(budget, namespace, first))))?;
            let webhooks = webhooks.filter(|_| options.check_enforcement);
            set.settle_coverage(first, webhooks.and_then(|w| w.unenforced(namespace.namespace)).map(Rc::from))?;
            all(set.candidates.iter_mut().skip(first).map(|candidate| {
                if candidate.fate == Fate::Replaced && candidate.is_serving {
                    let budgets = candidate.coverage.all().filter_map(|id| set.budgets.get(id));
                    candidate.surge = Surge::of(candidate.pod, budgets, (cluster, options), webhooks)?;
                }
                Ok(())
            }))
        }))?;
        Ok(set)
    }

    fn add(
        &mut self,
        pod: &'p Pod<'p>,
        workload: Rc<Workload<'p>>,
        is_node_down: bool,
        cluster: &Cluster<'_>,
        options: &DrainOptions,
    ) -> Lookup<()> {
        let is_scheduled = !pod.spec.node_name.is_empty();
        let treatment = if is_scheduled { Treatment::of(pod, cluster, options)? } else { Treatment::default() };
        self.flags.extend(treatment.flags.iter().map(|(flag, _)| *flag));
        if let Some(why) = treatment.stays.filter(|_| treatment.refusal.is_none()) {
            self.skipped.push((pod, why));
            return Ok(());
        }
        ask_for_controller(pod, cluster)?;
        let fate = match workload.why_not_replaced(pod, cluster) {
            None if pod.surge_started().is_some() => Fate::NotMissed,
            None if pod.is_active() || (workload.is_stateful() && !pod.is_finished()) => Fate::Replaced,
            Some(why) if pod.is_active() => Fate::Lost(why),
            _ => Fate::NotMissed,
        };
        let finalizers = if options.keeps_nodes() { finalizers_holding(pod, cluster)? } else { Vec::new() };
        // The API server deletes a finished pod at once, without waiting for its kubelet.
        let lingers = !finalizers.is_empty() || (is_node_down && !pod.is_finished());
        let ((coverage, unenforced), failure) = (Default::default(), start_failure(pod)?);
        self.candidates.push(DrainCandidate {
            pod,
            workload,
            treatment,
            coverage,
            fate,
            is_serving: is_serving(pod),
            finalizers,
            lingers,
            failure,
            unenforced,
            surge: Surge::NotAsked,
        });
        Ok(())
    }

    /// Counts a budget once, and notes it on the candidates from `first` on that it covers.
    fn count<'a: 'p>(&mut self, object: &'p Object<'p>, namespace: &'p NamespacePods<'a>, first: usize) -> Lookup<()> {
        let candidates = self.candidates.get_mut(first..).unwrap_or_default();
        let counted = || -> Lookup<Vec<Counted<'p>>> {
            if is_pdb(object) {
                return Ok(vec![Counted::Pdb(PdbState::live(Pdb::read(object)?, namespace)?.into())]);
            }
            let states = BudgetCount::states(&Budget::read(object)?, namespace)?;
            Ok(states.into_iter().map(|state| Counted::Pub(state.into())).collect())
        };
        let budgets = match counted() {
            Ok(budgets) => budgets,
            // A budget that cannot be counted matters only if it could cover a pod that is evicted.
            Err(error) => {
                let (scope, cluster) = (Scope::read(object)?, namespace.cluster);
                let mut pods = candidates.iter().map(|c| c.pod).filter(|pod| !pod.spec.node_name.is_empty());
                let is_relevant = pods.any(|pod| {
                    !matches!(scope.covers(pod, &OwnerChain::of(cluster, &pod.metadata), cluster), Ok(None))
                });
                return if is_relevant { Err(error) } else { Ok(()) };
            }
        };
        for budget in budgets {
            let lists: [&[&Pod<'_>]; 2] = match &budget {
                Counted::Pdb(state) => [&state.pods, &[]],
                Counted::Pub(state) => state.pod_counts.as_ref().map_or([&[], &[]], |c| [&c.pods, &c.leaving]),
            };
            for pod in lists.into_iter().flatten() {
                // Both point into one list, so their addresses are in its order.
                let found = candidates.binary_search_by_key(&std::ptr::from_ref(*pod).addr(), |candidate| {
                    std::ptr::from_ref(candidate.pod).addr()
                });
                if let Some(DrainCandidate { coverage, .. }) = found.ok().and_then(|index| candidates.get_mut(index)) {
                    let ids = if is_pdb(object) { &mut coverage.pdbs } else { &mut coverage.pubs };
                    ids.push(self.budgets.len());
                }
            }
            self.budgets.push(budget);
        }
        Ok(())
    }

    /// Works out what depends on knowing all of a candidate's budgets.
    fn settle_coverage(&mut self, first: usize, unenforced: Option<Rc<str>>) -> Lookup<()> {
        for candidate in self.candidates.iter_mut().skip(first) {
            let DrainCandidate { pod, coverage, treatment, .. } = candidate;
            treatment.refusal.take_if(|refusal| *refusal == Refusal::SystemPod && !coverage.pdbs.is_empty());
            if !coverage.pubs.is_empty() && unenforced.is_some() {
                coverage.pubs.clear();
                candidate.unenforced.clone_from(&unenforced);
            } else if !coverage.pubs.is_empty() {
                coverage.is_available = unavailability(pod)?.is_none();
                coverage.is_waived = waived(&eviction(pod))?.is_some();
            }
        }
        Ok(())
    }

    pub fn describe(&self, candidate: &DrainCandidate<'_>) -> DrainedPod {
        let budgets = candidate.coverage.all().filter_map(|id| Some(self.budgets.get(id)?.object()));
        let budgets = budgets.map(|budget| format!("under {} {}", budget.kind, budget.name()));
        let losses = candidate.treatment.flags.iter().map(|(_, loss)| (*loss).into());
        let surge =
            matches!(candidate.surge, Surge::Possible(_)).then(|| "replaced first if its budget has no slot".into());
        let mut notes: Vec<String> = budgets.chain(surge).chain(losses).collect();
        notes.dedup();
        DrainedPod::new(candidate.pod, notes.join("; "))
    }
}
