//! The context bundle: the objects around a request, what is still needed of them, and who owns each pod.

mod autoscaler;
mod cluster;
mod describe;
mod fetch;
mod label_index;
mod listing;
mod matching_pods;
mod misspelt_kind;
mod namespace_pods;
mod need;
mod owner_chain;
mod resolve;
mod resources;
mod slot;
mod supply;

pub use autoscaler::Autoscaler;
pub use cluster::{Cluster, NotFound};
pub use describe::describe_error;
pub use fetch::{Fetch, MOST_GETS, fetch_named};
pub use label_index::LabelIndex;
pub use listing::Listing;
pub use misspelt_kind::misspelt_kind;
pub use namespace_pods::{Member, NamespacePods};
pub use need::{Lookup, LookupError, Need, all, both};
pub use owner_chain::{End, LONGEST_CHAIN, OwnerChain, distinct, highest_scale};
pub use resolve::ResolveError;
pub use resources::{RESOURCES, Resource};
pub use slot::Slot;
pub use supply::Supply;
