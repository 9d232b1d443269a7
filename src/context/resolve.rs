//! The loop that every host runs: call an operation, meet its needs, and call again.

use super::{Cluster, Lookup, LookupError, Need};
use crate::Error;

/// Why an operation has no result, though the host tried to meet its needs.
#[derive(Debug)]
pub enum ResolveError<E> {
    /// The input is wrong.
    Invalid(Error),
    /// The host answered, and these are still needed.
    Unmet(Vec<Need>),
    /// The host's own failure to fetch.
    Fetch(E),
}

impl<'a> Cluster<'a> {
    /// Runs `operation` until it has a result. Each time, `meet` must supply at least one of the needs, mark one as
    /// unmet, or fail. Needs that come back unchanged are taken as unmet.
    pub fn resolve<T, E>(
        &mut self,
        operation: impl Fn(&Self) -> Lookup<T>,
        mut meet: impl FnMut(&mut Self, &[Need]) -> Result<(), E>,
    ) -> Result<T, ResolveError<E>> {
        if self.owners.is_none() {
            self.owners_listed_in.get_or_insert_default();
        }
        let mut previous = Vec::new();
        loop {
            let needs = match operation(self).map_err(LookupError::tidy) {
                Ok(result) => return Ok(result),
                Err(LookupError::Error(error)) => return Err(ResolveError::Invalid(error)),
                Err(LookupError::Needs(needs)) => needs,
            };
            let open: Vec<Need> = needs.iter().filter(|need| !self.is_unmet(need)).cloned().collect();
            if open.is_empty() {
                return Err(ResolveError::Unmet(needs));
            } else if open == previous {
                // The operation may be able to do without them.
                self.unmet.extend(open);
            } else {
                meet(self, &open).map_err(ResolveError::Fetch)?;
                previous = open;
            }
        }
    }
}
