//! The total of a custom owner: the larger of its own scale and the sum of the workloads below it.
//!
//! An operator's `replicas` often counts shards, or the pods of one shard, and not all of its pods.

use crate::Error;
use crate::context::LONGEST_CHAIN;
use crate::model::{Owner, WorkloadKind};
use rustc_hash::FxHashMap;

/// For each custom owner, by its address, the workloads directly below it.
#[derive(Debug, Clone, Default)]
pub struct WorkloadTree<'p>(FxHashMap<usize, Vec<&'p Owner<'p>>>);

fn address(owner: &Owner<'_>) -> usize {
    std::ptr::from_ref(owner).addr()
}

impl<'p> WorkloadTree<'p> {
    /// Takes in a chain of owners, nearest first.
    pub fn add(&mut self, chain: &[&'p Owner<'p>]) {
        for (below, above) in chain.iter().zip(chain.iter().skip(1)) {
            // ReplicaSets and ReplicationControllers are revisions of one workload, so they do not add up.
            let is_revision =
                matches!(below.workload_kind(), WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController);
            if !is_revision && above.workload_kind() == WorkloadKind::Custom {
                self.insert(address(above), below);
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (above, workloads) in &other.0 {
            workloads.iter().for_each(|below| self.insert(*above, below));
        }
    }

    fn insert(&mut self, above: usize, below: &'p Owner<'p>) {
        let known = self.0.entry(above).or_default();
        if let Err(position) = known.binary_search_by_key(&address(below), |known| address(known)) {
            known.insert(position, below);
        }
    }

    /// How many pods the owner should have. One that is being deleted should have none.
    pub fn total(&self, owner: &Owner<'_>) -> Result<i64, Error> {
        self.total_within(owner, LONGEST_CHAIN)
    }

    /// The depth is bounded, since owners may form a cycle.
    fn total_within(&self, owner: &Owner<'_>, depth: usize) -> Result<i64, Error> {
        if owner.is_terminating() || depth == 0 {
            return Ok(0);
        }
        let below = self.0.get(&address(owner)).into_iter().flatten();
        let sum = below.map(|workload| self.total_within(workload, depth - 1)).sum::<Result<i64, Error>>()?;
        Ok(sum.max(owner.scale()?.unwrap_or(0)))
    }
}
