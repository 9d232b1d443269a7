//! Schemas, generated from the types that read and write what they describe.

mod contract;
mod definitions;

pub use contract::contract;
pub use definitions::definitions;
