//! `podballast doctor`: whether each budget, spread and protection label is really enforced, and by whom.

mod enforcers;
mod installation;
mod protected;
mod report;
mod rights;
mod run;

pub use run::run;
