//! Groups nodes that do not compete: for a budget's slots, for its one zone, or for a workload's last ready pod.

use super::budgets::BudgetId;
use super::model::Model;
use super::nodes::DrainedNode;
use rustc_hash::FxHashMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Limited {
    Budget(BudgetId),
    Workload(usize),
}

/// What a node's first wave takes of one thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Demand<'p> {
    of: Limited,
    amount: i64,
    limit: i64,
    zone: Option<&'p str>,
}

/// A node that needs several waves takes all of that budget's slots in the first, so it has them to itself.
pub(super) fn demands<'p>(model: &Model<'p, '_>, node: &'p DrainedNode<'p>) -> Vec<Demand<'p>> {
    let mut demands = FxHashMap::<Limited, Demand<'p>>::default();
    let mut take = |of, limit: i64, zone| {
        let demand = demands.entry(of).or_insert(Demand { of, amount: 0, limit: limit.max(1), zone });
        demand.amount = demand.limit.min(demand.amount + 1);
    };
    for mover in model.movers_on(node.name) {
        let (workload, (pod, coverage)) = (&mover.candidate.workload, model.counted_as(mover));
        if workload.is_service() && mover.is_serving() {
            take(Limited::Workload(workload.id), workload.ready - 1, None);
        }
        for (id, budget) in coverage.all().filter_map(|id| Some((id, model.budgets.get(id)?))) {
            if budget.judge(id, &pod) != Ok(false) {
                take(Limited::Budget(id), budget.slots(), budget.zone(node.name));
            }
        }
    }
    demands.into_values().collect()
}

#[derive(Default)]
pub(super) struct Group<'p> {
    pub nodes: Vec<&'p DrainedNode<'p>>,
    taken: FxHashMap<Limited, (i64, Option<&'p str>)>,
}

impl<'p> Group<'p> {
    pub fn allows(&self, demand: &Demand<'p>) -> bool {
        self.taken
            .get(&demand.of)
            .is_none_or(|(taken, zone)| taken + demand.amount <= demand.limit && *zone == demand.zone)
    }

    pub fn add(&mut self, node: &'p DrainedNode<'p>, demands: &[Demand<'p>]) {
        self.nodes.push(node);
        demands.iter().for_each(|demand| self.taken.entry(demand.of).or_insert((0, demand.zone)).0 += demand.amount);
    }
}

/// Puts each node into the first group that has room for it.
pub(super) struct Packing<'p> {
    groups: Vec<Group<'p>>,
    largest: usize,
    /// The groups before this one are full, or have been taken out.
    first_open: usize,
    taken_out: usize,
    /// The first group that might meet each demand. Groups only fill up, so no group is tried twice for one.
    first_for: FxHashMap<Demand<'p>, usize>,
}

impl<'p> Packing<'p> {
    pub fn new(largest: usize) -> Self {
        Self { groups: Vec::new(), largest, first_open: 0, taken_out: 0, first_for: FxHashMap::default() }
    }

    pub fn add(&mut self, node: &'p DrainedNode<'p>, demands: &[Demand<'p>]) {
        while self.groups.get(self.first_open).is_some_and(|group| group.nodes.len() >= self.largest) {
            self.first_open += 1;
        }
        let start = demands.iter().map(|demand| self.first_that_allows(demand)).max().unwrap_or(self.first_open);
        let fits = |group: &Group<'p>| group.nodes.len() < self.largest && demands.iter().all(|d| group.allows(d));
        let position = self.groups.iter().skip(start).position(fits).map_or(self.groups.len(), |offset| start + offset);
        self.groups.resize_with(self.groups.len().max(position + 1), Group::default);
        self.groups.get_mut(position).into_iter().for_each(|group| group.add(node, demands));
    }

    fn first_that_allows(&mut self, demand: &Demand<'p>) -> usize {
        let known = match self.first_for.get(demand) {
            Some(known) => *known,
            // A zone that is new to a budget can go only where no other zone has.
            None if demand.zone.is_some() => self.first_that_allows(&Demand { zone: None, ..*demand }),
            None => 0,
        };
        let start = known.max(self.first_open);
        let first = start + self.groups.iter().skip(start).take_while(|group| !group.allows(demand)).count();
        self.first_for.insert(*demand, first);
        first
    }

    /// Takes out the first group. Nodes that are added from then on go into later ones.
    pub fn take_next(&mut self) -> Option<Vec<&'p DrainedNode<'p>>> {
        let group = std::mem::take(self.groups.get_mut(self.taken_out)?);
        self.taken_out += 1;
        self.first_open = self.first_open.max(self.taken_out);
        Some(group.nodes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODE: DrainedNode<'static> = DrainedNode { name: "node", object: None, is_down: false, autoscaler: None };

    fn sizes(largest: usize, demands: &[(i64, Option<&'static str>)]) -> Vec<usize> {
        let mut packing = Packing::new(largest);
        for &(amount, zone) in demands {
            packing.add(&NODE, &[Demand { of: Limited::Budget(0), amount, limit: 3, zone }]);
        }
        std::iter::from_fn(|| packing.take_next()).map(|nodes| nodes.len()).collect()
    }

    #[test]
    fn a_later_node_takes_the_slots_that_an_earlier_group_has_left() {
        assert_eq!(sizes(9, &[(2, None), (2, None), (1, None)]), [2, 1]);
    }

    #[test]
    fn a_group_has_one_zone_and_a_largest_size() {
        assert_eq!(sizes(9, &[(1, Some("a")), (1, Some("b")), (1, Some("a"))]), [2, 1]);
        assert_eq!(sizes(2, &[(1, None); 3]), [2, 1]);
    }
}
