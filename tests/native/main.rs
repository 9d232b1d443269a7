//! Runs the recorded cases of `tests/cases` on the core, without building a wasm module, and checks the list of fields.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "these are tests")]

mod answers;
mod cases;
mod narrowed;
mod pattern;
mod views;
