//! The rules, with a folder for each subject.

pub mod budget;
pub mod protection;
pub mod rollout;
pub mod scheduling;
pub mod spread;
pub mod surge;
pub mod webhooks;
