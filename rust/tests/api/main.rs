//! The library as its users meet it.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "these are tests")]

mod calls;
#[allow(dead_code, reason = "the core's own tests read more of a case")]
#[path = "../../../tests/native/cases.rs"]
mod cases;
mod contract;
mod kubernetes;
