//! The command line, with a file for each command.

mod admit;
mod args;
mod call;
mod can_i;
mod decision;
mod doctor;
mod drain;
mod files;
mod fit;
mod flags;
mod hand_over;
mod lint;
mod live;
mod migrate_crds;
mod order;
mod print;
mod rollout;
mod run;
mod session;
mod snapshot;
mod status;

pub use run::main;
