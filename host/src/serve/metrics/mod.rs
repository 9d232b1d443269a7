//! Prometheus metrics.

mod objects;
mod register;
mod replica;

pub use replica::Metrics;
