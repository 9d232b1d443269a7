//! A pod in the update order.

use super::replica::Replica;

#[derive(Clone, Copy)]
pub(super) struct Queued<'r> {
    pub replica: &'r Replica<'r>,
    /// Lowest first.
    pub priority: (i64, i64),
    pub is_scattered: bool,
}
