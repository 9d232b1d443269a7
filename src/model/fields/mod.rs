//! The one list of the fields that the rules read, and what is derived from it.
//!
//! A rule that reads a new field adds it here. The webhook's caches, Kubewarden's masks, share links and snapshots
//! then keep it.

mod cluster;
mod common;
mod field;
mod kinds;
mod masks;
mod placeholders;
mod pods;
mod policies;
pub mod readers;
mod redactor;
mod trim;
mod unknown;
mod workloads;

pub use masks::{masks, paths};
pub(crate) use redactor::Redactor;
pub use trim::trim;
pub(crate) use unknown::{UnknownField, unknown_in_policy, unknown_in_selector};
