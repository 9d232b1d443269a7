//! Kubernetes pod-safety rules as pure functions: no I/O, no clock, no randomness.
//!
//! This crate is shared by podballast's own hosts, and changes with them. Other programs use the crate `podballast`.
//!
//! Each module uses only those before it: [`model`], [`context`], [`rules`], [`ops`].

pub mod context;
pub mod model;
pub mod ops;
pub mod rules;
#[cfg(test)]
mod testing;

pub use ops::call::{MAX_INPUT_BYTES, call};
pub use podballast_json::{self as json, Error, quoted};
