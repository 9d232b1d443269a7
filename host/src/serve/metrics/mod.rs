//! Prometheus metrics.

mod objects;
mod replica;

pub use replica::Metrics;
