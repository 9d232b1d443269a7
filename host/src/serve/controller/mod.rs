//! The work of the one replica that holds the Lease: keeping statuses, deletion costs and adoptions.

mod events;
mod lease;
mod reconciler;
mod surges;
mod work_queue;

pub use events::{Event, emit};
pub use lease::{Candidate, Leadership};
pub use reconciler::Reconciler;
pub use surges::{Surges, undo_surges};
pub use work_queue::WorkQueue;
