//! Changing a pod's JSON without disturbing the fields that we do not know.

mod diff;
mod edit;
mod strategic;

pub use diff::{PatchOperation, apply, diff};
pub use edit::{append, entry, merge};
pub use strategic::merge_into_pod;
