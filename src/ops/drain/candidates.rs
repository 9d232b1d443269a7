//! The pods on the drained nodes: what kubectl does with each, and which budgets it is under.

use super::{DrainOptions, DrainedPod};
use crate::context::{Cluster, End, Lookup, NamespacePods, OwnerChain, all, both};
use crate::model::{Object, Pod, Scheduling};
use crate::rules::budget::pdb::{Pdb, PdbState};
use crate::rules::budget::{Budget, BudgetCount, BudgetState, Scope, is_pdb};
use std::collections::BTreeSet;

const FORCE: &str = "--force";
const IGNORE_DAEMONSETS: &str = "--ignore-daemonsets";
const DELETE_EMPTY_DIRS: &str = "--delete-emptydir-data";

/// What `kubectl drain` does with a pod.
#[derive(Debug, Default)]
pub struct Treatment {
    /// Why it stays on the node, if it does.
    pub stays: Option<&'static str>,
    /// The flags without which kubectl refuses to start, each with what it gives up.
    pub flags: Vec<(&'static str, &'static str)>,
}

pub fn treatment(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Treatment> {
    let mut treatment = Treatment::default();
    let controller = pod.metadata.controller();
    if let Some(set) = controller.filter(|controller| controller.kind == "DaemonSet" && !pod.is_finished()) {
        // kubectl looks for it in the apps group, so it takes the pods of Kruise's DaemonSets for orphans.
        let is_known =
            set.api_version.starts_with("apps/") && cluster.owner(pod.namespace(), &set.reference())?.is_some();
        if is_known {
            return Ok(Treatment {
                stays: Some("a DaemonSet runs it"),
                flags: vec![(IGNORE_DAEMONSETS, "a DaemonSet runs it")],
            });
        }
        treatment.flags.push((FORCE, "kubectl does not find its DaemonSet"));
    }
    if pod.annotation("kubernetes.io/config.mirror").is_some() {
        treatment.stays = Some("it mirrors a static pod");
    } else if !pod.is_finished() {
        treatment
            .flags
            .extend(Scheduling::of(pod)?.has_empty_dir().then_some((DELETE_EMPTY_DIRS, "its emptyDir data is lost")));
        treatment.flags.extend(controller.is_none().then_some((FORCE, "it has no controller, so it is lost")));
    }
    Ok(treatment)
}

impl DrainOptions {
    pub fn has(self, flag: &str) -> bool {
        match flag {
            FORCE => self.force,
            IGNORE_DAEMONSETS => self.ignore_daemonsets,
            _ => self.delete_emptydir_data,
        }
    }
}

/// A pod that the drain must evict.
pub(super) struct DrainCandidate<'p> {
    pub pod: &'p Pod<'p>,
    pub flags: Vec<(&'static str, &'static str)>,
    /// Whether a controller will make another.
    pub is_managed: bool,
    /// Positions in [`DrainSet::states`] and [`DrainSet::natives`].
    pub states: Vec<usize>,
    pub natives: Vec<usize>,
}

pub(super) struct DrainSet<'p> {
    pub cluster: &'p Cluster<'p>,
    pub options: DrainOptions,
    /// By namespace and name.
    pub candidates: Vec<DrainCandidate<'p>>,
    pub skipped: Vec<(&'p Pod<'p>, &'static str)>,
    pub flags: BTreeSet<&'static str>,
    pub states: Vec<BudgetState<'p>>,
    pub natives: Vec<PdbState<'p>>,
}

pub(super) struct PodsByNamespace<'a>(&'a Cluster<'a>, Vec<NamespacePods<'a>>);

/// The namespaces that have a pod on one of the nodes.
pub(super) fn pods_by_namespace<'a>(cluster: &'a Cluster<'a>, nodes: &BTreeSet<&str>) -> Lookup<PodsByNamespace<'a>> {
    let namespaces = cluster.pods(None)?.chunk_by(|a, b| a.namespace() == b.namespace());
    let aboard = namespaces.filter_map(|pods| pods.iter().find(|pod| nodes.contains(pod.spec.node_name.as_str())));
    let pods_by_namespace = all(aboard.map(|pod| NamespacePods::of(cluster, pod.namespace())))?;
    // One list of workloads must serve every namespace.
    if cluster.budgets(None)?.iter().any(crate::rules::budget::counts_by_selector) {
        cluster.workloads(None)?;
    }
    Ok(PodsByNamespace(cluster, pods_by_namespace))
}

impl<'p> DrainSet<'p> {
    pub fn of<'a: 'p>(
        PodsByNamespace(cluster, pods_by_namespace): &'p PodsByNamespace<'a>,
        nodes: &BTreeSet<&str>,
        options: DrainOptions,
    ) -> Lookup<Self> {
        let (candidates, skipped, states, natives) = Default::default();
        let mut drain_set = Self { cluster, options, candidates, skipped, flags: BTreeSet::new(), states, natives };
        all(pods_by_namespace.iter().map(|namespace_pods| {
            let first = drain_set.candidates.len();
            let aboard = namespace_pods.pods.iter().filter(|pod| nodes.contains(pod.spec.node_name.as_str()));
            let boarded = all(aboard.map(|pod| drain_set.board(pod)));
            let budgets = cluster.budgets(Some(namespace_pods.namespace))?.iter();
            both(boarded, all(budgets.map(|budget| drain_set.enlist(budget, namespace_pods, first))))
        }))?;
        Ok(drain_set)
    }

    fn board(&mut self, pod: &'p Pod<'p>) -> Lookup<()> {
        let Treatment { stays, flags } = treatment(pod, self.cluster)?;
        self.flags.extend(flags.iter().map(|(flag, _)| *flag));
        if let Some(why) = stays.filter(|_| flags.iter().all(|(flag, _)| self.options.has(flag))) {
            self.skipped.push((pod, why));
            return Ok(());
        }
        let chain = OwnerChain::of(self.cluster, &pod.metadata);
        let is_managed = match chain.owners.first() {
            Some(controller) => !controller.is_terminating(),
            None => matches!(chain.end, End::Unfetched(_)),
        };
        self.candidates.push(DrainCandidate { pod, flags, is_managed, states: Vec::new(), natives: Vec::new() });
        Ok(())
    }

    /// Counts a budget once, and notes it on the candidates from `first` on that it covers.
    fn enlist<'a: 'p>(
        &mut self,
        object: &'p Object<'p>,
        namespace_pods: &'p NamespacePods<'a>,
        first: usize,
    ) -> Lookup<()> {
        let candidates = self.candidates.get_mut(first..).unwrap_or_default();
        let mut note = |pods: &[&Pod<'_>], note: &dyn Fn(&mut DrainCandidate<'_>)| {
            for pod in pods {
                let found = candidates.binary_search_by(|candidate| candidate.pod.name().cmp(pod.name()));
                found.ok().and_then(|index| candidates.get_mut(index)).into_iter().for_each(note);
            }
        };
        let counted = if is_pdb(object) {
            let index = self.natives.len();
            Pdb::read(object).map_err(Into::into).and_then(|b| PdbState::live(b, namespace_pods)).map(|state| {
                note(&state.pods, &|candidate| candidate.natives.push(index));
                self.natives.push(state);
            })
        } else {
            Budget::read(object)
                .map_err(Into::into)
                .and_then(|budget| BudgetCount::states(&budget, namespace_pods))
                .map(|states| {
                    for state in states {
                        let index = self.states.len();
                        state
                            .pod_counts
                            .iter()
                            .for_each(|pod_counts| note(&pod_counts.pods, &|candidate| candidate.states.push(index)));
                        self.states.push(state);
                    }
                })
        };
        let Err(error) = counted else { return Ok(()) };
        // A budget that cannot be counted matters only if it could cover a candidate.
        let scope = Scope::read(object)?;
        let covers = |DrainCandidate { pod, .. }: &DrainCandidate<'_>| {
            scope.covers(pod, &OwnerChain::of(self.cluster, &pod.metadata), self.cluster)
        };
        let is_relevant = self.candidates.iter().skip(first).any(|candidate| !matches!(covers(candidate), Ok(None)));
        if is_relevant { Err(error) } else { Ok(()) }
    }

    pub fn describe(&self, candidate: &DrainCandidate<'_>) -> DrainedPod {
        let ours = candidate.states.iter().filter_map(|index| Some(self.states.get(*index)?.budget.object));
        let natives = candidate.natives.iter().filter_map(|index| Some(self.natives.get(*index)?.budget.object));
        let budgets = ours.chain(natives).map(|budget| format!("under {} {}", budget.kind, budget.name()));
        let mut notes: Vec<String> = budgets.chain(candidate.flags.iter().map(|(_, loss)| (*loss).into())).collect();
        notes.dedup();
        DrainedPod::new(candidate.pod, notes.join("; "))
    }
}
