//! `podballast serve`: feeds the core from watch caches, and commits its effects. It holds no rule of its own.

mod admission;
mod cache;
mod controller;
mod http;
mod metrics;
mod options;
mod run;
mod setup;

pub use options::Serve;
pub use run::{remove_webhooks, run};
