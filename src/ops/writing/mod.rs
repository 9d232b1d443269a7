//! What a host that writes must get right: how far its caches may be trusted, how requests are decided together, and
//! which reservations are kept. The host makes the reads and writes that this module asks for, and adds no rule.

mod admission;
mod batch;
mod cache;
mod controller;
mod counting;
mod entry;
mod hidden_owner;
mod pods_to_read;
mod reads;
mod recount;
mod snapshot;
#[cfg(test)]
mod tests;
mod view;
mod waiting_workloads;

pub use admission::{Progress, audit, decide_alone, decide_without_spreads, namespace_of};
pub use batch::{Batch, Job, Round, StatusWrite, WriteError};
pub use cache::{Cache, CachedKind};
pub use controller::{Work, plan_pass, plan_surges};
pub use entry::Entry;
pub use reads::{Error, Pending, Read, Reads};
pub use recount::Recounts;
pub use snapshot::Snapshot;
pub use waiting_workloads::{has_slot_for_deletion, plan_wakes};
