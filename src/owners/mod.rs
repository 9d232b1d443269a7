//! Who controls a pod, and which pods a workload has.

mod lineage;
mod population;
mod scale;

pub use lineage::{End, Lineage, distinct, highest_scale};
pub use population::{LabelIndex, Member, Population};
pub use scale::{Scale, ScaleInput, scale};
