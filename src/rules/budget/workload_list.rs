//! When a budget's total depends on the whole list of workloads, and how a caller is made to supply that list.

use super::{Scope, is_pdb};
use crate::context::{Cluster, Lookup, LookupError, Need, Slot};
use crate::model::{Object, Reference};

impl Scope {
    /// Whether a workload with no pod can add to the total: one that the selector matches, or one below a custom target.
    pub fn needs_workload_list(&self) -> bool {
        self.selector.is_some() || self.target_ref.as_ref().is_some_and(Reference::is_custom)
    }
}

/// Whether counting this budget live takes the list of its namespace's workloads.
pub fn needs_workload_list(budget: &Object<'_>) -> bool {
    !is_pdb(budget) && Scope::read(budget).is_ok_and(|scope| scope.needs_workload_list())
}

/// Runs an operation that counts budgets, for a caller that may not send `ownersListedIn`.
///
/// For such a caller, `owners` beside `pods` is taken as listed. So the needs that would first bring the two together
/// must include the list, or it would never be asked for.
pub fn listing_owners_with_pods<T>(
    cluster: &Cluster<'_>,
    namespace: Option<&str>,
    operation: impl FnOnce() -> Lookup<T>,
) -> Lookup<T> {
    let mut needs = match operation() {
        Err(LookupError::Needs(needs)) if !cluster.tracks_listed_owners() => needs,
        result => return result,
    };
    let is_asked = |slot| needs.iter().any(|need| need.slot == slot);
    let (has_pods, has_owners) = (cluster.pods.is_some(), cluster.owners.is_some());
    if (has_pods || is_asked(Slot::Pods)) && (has_owners || is_asked(Slot::Owners)) && !(has_pods && has_owners) {
        match cluster.budgets(namespace) {
            Ok(budgets) if !budgets.iter().any(needs_workload_list) => {}
            // The budgets will show whether the list matters, so what would bring the two together can wait.
            Err(_) if is_asked(Slot::Budgets) && !has_owners => needs.retain(|need| need.slot != Slot::Owners),
            _ => needs.push(Need::list(Slot::Owners, namespace)),
        }
    }
    Err(LookupError::Needs(needs))
}
