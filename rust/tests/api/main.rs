//! The library as its users meet it.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "these are tests")]

mod calls;
#[path = "../../../tests/native/cases.rs"]
mod cases;
mod contract;
mod kubernetes;
