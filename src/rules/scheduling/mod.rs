//! kube-scheduler's filters, over a model of a cluster whose nodes and pods can be changed and changed back.

mod answer;
mod counts;
mod filters;
mod nodes;
mod read_pod;
mod replacement;
mod scheduler;
mod selections;
mod spares;
mod spec;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod usage;
mod volumes;

pub use answer::{Fit, Refused, Requested, Rule, Unknown, UnknownReason};
pub use replacement::Replacement;
pub use scheduler::{Arena, Checkpoint, Scheduler};
pub use selections::namespace_matches;
pub use spares::{spare_name, spare_node};
pub use table::{Id, NodeId, PodId, TemplateId};
