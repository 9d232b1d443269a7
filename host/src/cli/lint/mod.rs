//! `podballast lint`, on a cluster or on a repository.

mod args;
mod cluster;
mod explain;
mod github;
mod groups;
mod helm;
mod kustomize;
mod manifests;
mod merge;
mod neighbours;
mod outcome;
mod repository;
mod run;
mod sarif;
mod subcharts;
mod table;
mod tool;
mod unit;
mod walk;

pub use args::Args;
pub use run::run;
