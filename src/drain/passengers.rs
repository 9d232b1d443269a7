//! The pods on the drained nodes: what kubectl does with each, and which budgets it is under.

use super::{DrainOptions, DrainedPod};
use crate::budget::native::{DisruptionBudget, DisruptionLedger};
use crate::budget::{Accounts, Budget, Ledger, Scope, is_native};
use crate::cluster::{Cluster, Lookup, all, both};
use crate::objects::{Object, Pod, Scheduling};
use crate::owners::{End, Lineage, Population};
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
pub(super) struct Passenger<'p> {
    pub pod: &'p Pod<'p>,
    pub flags: Vec<(&'static str, &'static str)>,
    /// Whether a controller will make another.
    pub is_managed: bool,
    /// Positions in [`Roster::ledgers`] and [`Roster::natives`].
    pub ledgers: Vec<usize>,
    pub natives: Vec<usize>,
}

pub(super) struct Roster<'p> {
    pub cluster: &'p Cluster<'p>,
    pub options: DrainOptions,
    /// By namespace and name.
    pub passengers: Vec<Passenger<'p>>,
    pub skipped: Vec<(&'p Pod<'p>, &'static str)>,
    pub flags: BTreeSet<&'static str>,
    pub ledgers: Vec<Ledger<'p>>,
    pub natives: Vec<DisruptionLedger<'p>>,
}

pub(super) struct Populations<'a>(&'a Cluster<'a>, Vec<Population<'a>>);

/// The namespaces that have a pod on one of the nodes.
pub(super) fn populations<'a>(cluster: &'a Cluster<'a>, nodes: &BTreeSet<&str>) -> Lookup<Populations<'a>> {
    let namespaces = cluster.pods(None)?.chunk_by(|a, b| a.namespace() == b.namespace());
    let aboard = namespaces.filter_map(|pods| pods.iter().find(|pod| nodes.contains(pod.spec.node_name.as_str())));
    let populations = all(aboard.map(|pod| Population::of(cluster, pod.namespace())))?;
    // One list of workloads must serve every namespace.
    if cluster.budgets(None)?.iter().any(crate::budget::counts_by_selector) {
        cluster.workloads(None)?;
    }
    Ok(Populations(cluster, populations))
}

impl<'p> Roster<'p> {
    pub fn of<'a: 'p>(
        Populations(cluster, populations): &'p Populations<'a>,
        nodes: &BTreeSet<&str>,
        options: DrainOptions,
    ) -> Lookup<Self> {
        let (passengers, skipped, ledgers, natives) = Default::default();
        let mut roster = Self { cluster, options, passengers, skipped, flags: BTreeSet::new(), ledgers, natives };
        all(populations.iter().map(|population| {
            let first = roster.passengers.len();
            let aboard = population.pods.iter().filter(|pod| nodes.contains(pod.spec.node_name.as_str()));
            let boarded = all(aboard.map(|pod| roster.board(pod)));
            let budgets = cluster.budgets(Some(population.namespace))?.iter();
            both(boarded, all(budgets.map(|budget| roster.enlist(budget, population, first))))
        }))?;
        Ok(roster)
    }

    fn board(&mut self, pod: &'p Pod<'p>) -> Lookup<()> {
        let Treatment { stays, flags } = treatment(pod, self.cluster)?;
        self.flags.extend(flags.iter().map(|(flag, _)| *flag));
        if let Some(why) = stays.filter(|_| flags.iter().all(|(flag, _)| self.options.has(flag))) {
            self.skipped.push((pod, why));
            return Ok(());
        }
        let lineage = Lineage::of(self.cluster, &pod.metadata);
        let is_managed = match lineage.owners.first() {
            Some(controller) => !controller.is_terminating(),
            None => matches!(lineage.end, End::Unfetched(_)),
        };
        self.passengers.push(Passenger { pod, flags, is_managed, ledgers: Vec::new(), natives: Vec::new() });
        Ok(())
    }

    /// Counts a budget once, and notes it on the passengers from `first` on that it covers.
    fn enlist<'a: 'p>(&mut self, object: &'p Object<'p>, population: &'p Population<'a>, first: usize) -> Lookup<()> {
        let passengers = self.passengers.get_mut(first..).unwrap_or_default();
        let mut note = |pods: &[&Pod<'_>], note: &dyn Fn(&mut Passenger<'_>)| {
            for pod in pods {
                let found = passengers.binary_search_by(|passenger| passenger.pod.name().cmp(pod.name()));
                found.ok().and_then(|index| passengers.get_mut(index)).into_iter().for_each(note);
            }
        };
        let counted = if is_native(object) {
            let index = self.natives.len();
            DisruptionBudget::read(object).map_err(Into::into).and_then(|b| DisruptionLedger::live(b, population)).map(
                |ledger| {
                    note(&ledger.pods, &|passenger| passenger.natives.push(index));
                    self.natives.push(ledger);
                },
            )
        } else {
            Budget::read(object).map_err(Into::into).and_then(|budget| Accounts::ledgers(&budget, population)).map(
                |ledgers| {
                    for ledger in ledgers {
                        let index = self.ledgers.len();
                        ledger
                            .census
                            .iter()
                            .for_each(|census| note(&census.pods, &|passenger| passenger.ledgers.push(index)));
                        self.ledgers.push(ledger);
                    }
                },
            )
        };
        let Err(halt) = counted else { return Ok(()) };
        // A budget that cannot be counted matters only if it could cover a passenger.
        let scope = Scope::read(object)?;
        let covers = |Passenger { pod, .. }: &Passenger<'_>| {
            scope.covers(pod, &Lineage::of(self.cluster, &pod.metadata), self.cluster)
        };
        let is_relevant = self.passengers.iter().skip(first).any(|passenger| !matches!(covers(passenger), Ok(None)));
        if is_relevant { Err(halt) } else { Ok(()) }
    }

    pub fn describe(&self, passenger: &Passenger<'_>) -> DrainedPod {
        let ours = passenger.ledgers.iter().filter_map(|index| Some(self.ledgers.get(*index)?.budget.object));
        let natives = passenger.natives.iter().filter_map(|index| Some(self.natives.get(*index)?.budget.object));
        let budgets = ours.chain(natives).map(|budget| format!("under {} {}", budget.kind, budget.name()));
        let mut notes: Vec<String> = budgets.chain(passenger.flags.iter().map(|(_, loss)| (*loss).into())).collect();
        notes.dedup();
        DrainedPod::new(passenger.pod, notes.join("; "))
    }
}
