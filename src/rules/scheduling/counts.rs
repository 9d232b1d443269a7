//! How many pods each topology domain has, kept up to date as pods move and nodes change.

use super::nodes::{Nodes, Tolerations};
use super::table::{CounterId, DomainId, EligibleId, NodeId, NodeSetId, SelectionId, Table, TopologyId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Adds to the count under `key`, and forgets a count of zero. Returns the new count.
fn add_to(counts: &mut FxHashMap<DomainId, i32>, key: DomainId, change: i32) -> i32 {
    let count = counts.entry(key).or_default();
    *count += change;
    let count = *count;
    if count == 0 {
        counts.remove(&key);
    }
    count
}

/// Which nodes a topology spread constraint takes into account.
#[derive(Clone)]
pub(super) struct Eligibility {
    pub topology: TopologyId,
    /// A node must have the labels of all of the pod's constraints.
    pub topologies: Vec<TopologyId>,
    pub affinity: Option<NodeSetId>,
    pub tolerations: Option<Rc<Tolerations>>,
}

impl Eligibility {
    /// `None` if the node is left out.
    fn domain(&self, nodes: &Nodes<'_>, id: NodeId) -> Option<DomainId> {
        let node = nodes.entries.get(id)?;
        let is_eligible = node.state.is_present
            && self.topologies.iter().all(|topology| nodes.domain(*topology, id).is_some())
            && self.affinity.is_none_or(|set| nodes.is_in(set, id))
            && self.tolerations.as_ref().is_none_or(|tolerations| tolerations.tolerate(node));
        nodes.domain(self.topology, id).filter(|_| is_eligible)
    }
}

struct EligibleNodes {
    rule: Eligibility,
    per_domain: FxHashMap<DomainId, i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Counted {
    /// The selected pods, for an affinity or anti-affinity term.
    Selected,
    /// The selected pods that are on eligible nodes and not terminating, for a spread constraint.
    Spread(EligibleId),
    /// The pods whose own anti-affinity keeps the selected pods away.
    Repelling,
}

pub(super) struct Counter {
    counted: Counted,
    pub topology: TopologyId,
    per_domain: FxHashMap<DomainId, i32>,
    /// For a spread: how many domains have each count above zero.
    histogram: BTreeMap<i32, u32>,
}

impl Counter {
    pub fn is_empty(&self) -> bool {
        self.per_domain.is_empty()
    }

    /// The count in the node's domain; `None` if it is in none.
    pub fn around(&self, nodes: &Nodes<'_>, node: NodeId) -> Option<i32> {
        Some(self.per_domain.get(&nodes.domain(self.topology, node)?).copied().unwrap_or(0))
    }
}

type EligibilityKey = (TopologyId, Vec<TopologyId>, Option<NodeSetId>, Option<*const Tolerations>);

#[derive(Default)]
pub(super) struct Counts {
    eligible: Table<EligibleId, EligibleNodes>,
    eligible_ids: FxHashMap<EligibilityKey, EligibleId>,
    pub counters: Table<CounterId, Counter>,
    ids: FxHashMap<(SelectionId, TopologyId, Counted), CounterId>,
    /// The counters that a selection's pods add to.
    selected: FxHashMap<SelectionId, Vec<CounterId>>,
    /// The counters of the pods that keep a selection's pods away.
    repelling: FxHashMap<SelectionId, Vec<CounterId>>,
}

impl Counts {
    pub fn eligible(&mut self, rule: Eligibility, nodes: &Nodes<'_>) -> EligibleId {
        let key = (rule.topology, rule.topologies.clone(), rule.affinity, rule.tolerations.as_ref().map(Rc::as_ptr));
        *self.eligible_ids.entry(key).or_insert_with(|| {
            let mut per_domain = FxHashMap::default();
            for domain in nodes.entries.iter().filter_map(|(id, _)| rule.domain(nodes, id)) {
                add_to(&mut per_domain, domain, 1);
            }
            self.eligible.push(EligibleNodes { rule, per_domain })
        })
    }

    /// The counter, and whether it is new. A new one has counted no pod yet.
    pub fn counter(&mut self, selection: SelectionId, topology: TopologyId, counted: Counted) -> (CounterId, bool) {
        if let Some(id) = self.ids.get(&(selection, topology, counted)) {
            return (*id, false);
        }
        let id = self.counters.push(Counter {
            counted,
            topology,
            per_domain: FxHashMap::default(),
            histogram: BTreeMap::new(),
        });
        self.ids.insert((selection, topology, counted), id);
        let lists = if counted == Counted::Repelling { &mut self.repelling } else { &mut self.selected };
        lists.entry(selection).or_default().push(id);
        (id, true)
    }

    /// The counters of the pods that keep a pod of these selections away.
    pub fn repelling(&self, selections: &[SelectionId]) -> impl Iterator<Item = CounterId> {
        selections.iter().filter_map(|selection| self.repelling.get(selection)).flatten().copied()
    }

    /// Counts the node in, or with a `change` of -1 out.
    pub fn count_node(&mut self, nodes: &Nodes<'_>, node: NodeId, change: i32) {
        for eligible in self.eligible.values_mut() {
            if let Some(domain) = eligible.rule.domain(nodes, node) {
                add_to(&mut eligible.per_domain, domain, change);
            }
        }
    }

    /// Counts a pod of these selections in, or out.
    pub fn count_selected(&mut self, selections: &[SelectionId], nodes: &Nodes<'_>, pod: PodChange) {
        for id in selections.iter().filter_map(|selection| self.selected.get(selection)).flatten() {
            self.counters.get_mut(*id).into_iter().for_each(|counter| pod.apply(counter, &self.eligible, nodes));
        }
    }

    pub fn count_in(&mut self, id: CounterId, nodes: &Nodes<'_>, pod: PodChange) {
        self.counters.get_mut(id).into_iter().for_each(|counter| pod.apply(counter, &self.eligible, nodes));
    }

    /// The fewest pods in any eligible domain. With fewer domains than `min_domains`, the missing ones have none.
    pub fn minimum(&self, counter: &Counter, min_domains: i32) -> i32 {
        let Counted::Spread(eligible) = counter.counted else { return 0 };
        let domains = self.eligible.get(eligible).map_or(0, |eligible| eligible.per_domain.len());
        let has_empty_domain = counter.per_domain.len() < domains || (domains as i64) < min_domains.into();
        counter.histogram.keys().next().copied().filter(|_| !has_empty_domain).unwrap_or(0)
    }
}

/// A pod that comes to a node, or with a `change` of -1 leaves it.
#[derive(Clone, Copy)]
pub(super) struct PodChange {
    pub node: NodeId,
    pub is_terminating: bool,
    pub change: i32,
}

impl PodChange {
    fn apply(self, counter: &mut Counter, eligible: &Table<EligibleId, EligibleNodes>, nodes: &Nodes<'_>) {
        let Counted::Spread(id) = counter.counted else {
            nodes
                .domain(counter.topology, self.node)
                .map(|domain| add_to(&mut counter.per_domain, domain, self.change));
            return;
        };
        let domain = eligible.get(id).and_then(|eligible| eligible.rule.domain(nodes, self.node));
        let Some(domain) = domain.filter(|_| !self.is_terminating) else { return };
        let after = add_to(&mut counter.per_domain, domain, self.change);
        let before = after - self.change;
        match counter.histogram.get_mut(&before) {
            Some(domains @ 2..) => *domains -= 1,
            _ => drop(counter.histogram.remove(&before)),
        }
        if after > 0 {
            *counter.histogram.entry(after).or_default() += 1;
        }
    }
}
