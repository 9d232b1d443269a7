//! The loop that every host runs: call an operation, meet its needs, and call again.

use super::{Cluster, Lookup, LookupError, Need};
use crate::Error;
use crate::model::some_of;

/// Why an operation has no result, though the host tried to meet its needs.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError<E> {
    /// The input is wrong.
    #[error(transparent)]
    Invalid(Error),
    /// The host answered, and these are still needed.
    #[error("the answer depends on {}", some_of(.0.iter().map(ToString::to_string)))]
    Unmet(Vec<Need>),
    /// The host's own failure to fetch.
    #[error(transparent)]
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::{Slot, Supply};
    use crate::testing::workload;

    #[test]
    fn an_owner_that_came_by_name_does_not_pass_for_the_list() {
        let (text, mut cluster) = (workload("Deployment", "web", 1).to_string(), Cluster::default());
        cluster.supply(Slot::Owners, Supply::Each(&[&text])).unwrap();
        assert!(cluster.workloads(Some("shop")).is_err());
        cluster.mark_listed(&Need::list(Slot::Owners, Some("shop")));
        assert_eq!(cluster.workloads(Some("shop")).unwrap().len(), 1);
        assert!(cluster.workloads(Some("other")).is_err() && cluster.workloads(None).is_err());
    }

    #[test]
    fn a_need_that_is_never_met_ends_the_loop_unless_the_operation_can_do_without() {
        let do_nothing = |_: &mut Cluster<'_>, _: &[Need]| Ok::<_, Error>(());
        let required = Cluster::default().resolve(|cluster| cluster.spreads(None).map(<[_]>::len), do_nothing);
        assert_eq!(required.unwrap_err().to_string(), "the answer depends on the spreads");
        let optional = |cluster: &Cluster<'_>| cluster.optional(cluster.spreads(None).map(<[_]>::len));
        assert_eq!(Cluster::default().resolve(optional, do_nothing).unwrap(), None);
    }
}
