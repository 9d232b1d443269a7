//! The `simulate` operation: one action on a model cluster, judged by the real rules, with its effects applied.

mod actions;
mod clone_sets;
mod controllers;
mod effects;
mod nodes;
mod overview;
mod placement;
mod pods;
mod replacement;
mod revisions;
mod specs;
mod waiting;
mod world;

pub use actions::{Action, ActionType, SimulateInput, Simulation, simulate};
pub use overview::Overview;
pub use world::{Event, Snapshot};
