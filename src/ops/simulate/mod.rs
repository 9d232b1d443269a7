//! The `simulate` operation: one action on a model cluster, judged by the real rules, with its effects applied.

mod actions;
mod controllers;
mod overview;
mod pods;
mod world;

pub use actions::{Action, ActionType, SimulateInput, Simulation, simulate};
pub use overview::Overview;
pub use world::{Event, Snapshot};
