//! Schemas, generated from the types that read and write what they describe.

mod contract;
mod definitions;
mod v1alpha1;

pub use contract::contract;
pub use definitions::definitions;
pub use v1alpha1::to_v1alpha1;
