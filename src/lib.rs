//! Kubernetes pod-safety rules as pure functions: no I/O, no clock, no randomness.
//!
//! [`call`] is the whole JSON contract. Hosts that hold objects already can fill a [`cluster::Cluster`] and call
//! an operation directly.

pub mod admit;
mod api;
pub mod budget;
pub mod cluster;
pub mod decision;
pub mod drain;
pub mod effect;
mod hash;
pub mod lint;
pub mod objects;
mod options;
pub mod owners;
pub mod patch;
pub mod protection;
pub mod reconcile;
pub mod request;
pub mod rollout;
#[cfg(feature = "schema")]
pub mod schema;
pub mod settings;
pub mod simulate;
mod sort;
pub mod spread;

pub use api::{Answer, MAX_INPUT_BYTES, call};
pub use podballast_json::{self as json, Error, quoted};
