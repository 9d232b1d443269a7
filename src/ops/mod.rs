//! The operations: the entry points that every host calls.

pub mod admit;
pub mod call;
pub mod drain;
pub mod fit;
pub mod lint;
pub mod order;
pub mod reconcile;
pub mod redact;
pub mod rollout;
pub mod scale;
#[cfg(feature = "schema")]
pub mod schema;
pub mod simulate;
pub mod writing;
