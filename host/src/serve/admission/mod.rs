//! From an AdmissionReview to its answer.

mod batcher;
mod response;
mod review;

pub use batcher::Batcher;
pub use review::{LONGEST_WAIT, Webhook};
