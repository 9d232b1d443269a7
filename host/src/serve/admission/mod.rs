//! From an AdmissionReview to its answer.

mod batcher;
pub mod probe;
mod response;
mod review;

pub use batcher::Batcher;
pub use review::{LONGEST_WAIT, Route, Webhook};
