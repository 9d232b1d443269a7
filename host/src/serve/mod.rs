//! `podballast serve`: feeds the core from watch caches, and commits its effects. It holds no rule of its own.

mod admission;
mod cache;
mod controller;
mod handshakes;
mod http;
mod metrics;
mod options;
mod run;
mod setup;

pub use admission::probe;
pub use controller::undo_surges;
pub use options::{Feature, NAME, Serve};
pub use run::run;
pub use setup::{configurations, kruise};
