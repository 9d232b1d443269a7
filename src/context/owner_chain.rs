//! The walk from an object up through its controllers.

use super::{Cluster, Lookup, LookupError, Need, Slot};
use crate::Error;
use crate::model::{Metadata, Owner, OwnerReference, Reference, Sort, WorkloadKind};

/// The most owners that are followed. Real chains have three or four, and a bound keeps the walk over many pods linear.
pub const LONGEST_CHAIN: usize = 64;

/// An object's controllers, nearest first, as far as the cluster shows them.
#[derive(Debug, Clone)]
pub struct OwnerChain<'a> {
    pub namespace: &'a str,
    pub owners: Vec<&'a Owner<'a>>,
    pub end: End<'a>,
}

#[derive(Debug, Clone, Copy)]
pub enum End<'a> {
    /// The last owner has no controller.
    Top,
    /// The next controller does not exist.
    Gone,
    /// The next controller was made anew under the same name.
    Replaced,
    Unfetched(&'a OwnerReference<'a>),
    Cycle,
}

impl<'a> OwnerChain<'a> {
    pub fn of(cluster: &'a Cluster<'a>, metadata: &'a Metadata<'a>) -> Self {
        let namespace = metadata.namespace.as_str();
        let mut owners: Vec<&Owner<'_>> = Vec::new();
        let mut next = metadata.controller();
        let end = loop {
            // A mirror pod names its node, which is no workload.
            let Some(reference) = next.filter(|next| next.kind != "Node" || next.api_version != "v1") else {
                break End::Top;
            };
            let OwnerReference { api_version, kind, name, uid, .. } = reference;
            let Some(owner) = cluster.known_owner(namespace, api_version, kind, name) else {
                let is_gone = cluster.is_not_found(namespace, api_version, kind, name);
                break if is_gone { End::Gone } else { End::Unfetched(reference) };
            };
            // Manifests that were never applied have no uid to compare.
            if *uid != owner.metadata.uid && !uid.is_empty() && !owner.metadata.uid.is_empty() {
                break End::Replaced;
            }
            if owners.len() == LONGEST_CHAIN || owners.iter().any(|seen| std::ptr::eq(*seen, owner)) {
                break End::Cycle;
            }
            owners.push(owner);
            next = owner.metadata.controller();
        };
        Self { namespace, owners, end }
    }

    /// Like [`Self::of`], with `owner` itself first.
    pub fn from_owner(cluster: &'a Cluster<'a>, owner: &'a Owner<'a>) -> Self {
        let mut chain = Self::of(cluster, &owner.metadata);
        chain.owners.insert(0, owner);
        chain
    }

    fn error(&self) -> Option<LookupError> {
        match self.end {
            End::Unfetched(reference) => Some(Need::object(Slot::Owners, self.namespace, reference.reference()).into()),
            End::Cycle => self.owners.last().map(|owner| {
                let message =
                    format!("the owners of {} form a cycle, or a chain of more than {LONGEST_CHAIN}", owner.title());
                owner.locate(Error::at("metadata.ownerReferences", message)).into()
            }),
            End::Top | End::Gone | End::Replaced => None,
        }
    }

    /// Whether the walk stopped at an owner of a custom kind, other than `target`, that the host may not read.
    pub fn ends_at_forbidden_owner(&self, cluster: &Cluster<'_>, target: &Reference) -> bool {
        let End::Unfetched(next) = self.end else { return false };
        next.workload_kind() == WorkloadKind::Custom
            && !target.matches(next)
            && cluster.is_forbidden(self.namespace, &next.reference())
    }

    /// The owners up to `top` and including it, if it is one of them.
    pub fn up_to(&self, top: &Owner<'_>) -> Option<&[&'a Owner<'a>]> {
        self.owners.get(..=self.owners.iter().position(|owner| std::ptr::eq(*owner, top))?)
    }

    /// Every owner, once the walk has reached its end.
    pub fn complete(&self) -> Lookup<&[&'a Owner<'a>]> {
        self.error().map_or(Ok(&self.owners), Err)
    }

    /// The owner that `target` names. It asks only for owners through which `target` could be reached.
    pub fn find(&self, target: &Reference) -> Lookup<Option<&'a Owner<'a>>> {
        let found = self.owners.iter().copied().find(|owner| target.names(owner));
        let must_go_on = match self.end {
            End::Unfetched(next) if found.is_none() => {
                target.matches(next) || target.workload_kind().may_control(next.workload_kind())
            }
            End::Cycle => found.is_some(),
            _ => false,
        };
        if must_go_on { self.complete().map(|_| found) } else { Ok(found) }
    }
}

/// The highest of `owners` whose scale is known, with that scale.
pub fn highest_scale<'a>(owners: &[&'a Owner<'a>]) -> Result<Option<(&'a Owner<'a>, i64)>, Error> {
    for owner in owners.iter().rev() {
        if let Some(scale) = owner.scale()? {
            return Ok(Some((owner, scale)));
        }
    }
    Ok(None)
}

/// Keeps each workload once, in the order of the `owners` slot.
pub fn distinct(scales: &mut Vec<(&Owner<'_>, i64)>) {
    scales.arrange_by(|a, b| std::ptr::from_ref(a.0).cmp(&std::ptr::from_ref(b.0)));
    scales.dedup_by_key(|(owner, _)| std::ptr::from_ref(*owner));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Pod;
    use crate::testing::{cluster, owned_by, pod, reference, view, workload};
    use serde_json::{Value, json};

    fn walk(pod: &Value, owners: &[&Value]) -> Result<Vec<String>, LookupError> {
        let (cluster, pod) = (cluster(json!({"owners": owners})), view::<Pod<'_>>(pod));
        Ok(OwnerChain::of(&cluster, &pod.metadata).complete()?.iter().map(|owner| owner.name().into()).collect())
    }

    #[test]
    fn it_asks_for_the_next_owner_and_ends_at_one_with_another_uid() {
        let mut web = workload("Deployment", "web", 1);
        let set = owned_by(workload("ReplicaSet", "web-a", 1), &web);
        let pod = pod("web-a-0", &set);
        assert_eq!(walk(&pod, &[&web, &set]).unwrap(), ["web-a", "web"]);
        let next = Need::object(Slot::Owners, "shop", view(&reference(&web)));
        assert!(matches!(walk(&pod, &[&set]), Err(LookupError::Needs(needs)) if needs == [next]));
        web["metadata"]["uid"] = "made-anew".into();
        assert_eq!(walk(&pod, &[&web, &set]).unwrap(), ["web-a"]);
    }

    #[test]
    fn a_cycle_is_an_error() {
        let (a, b) = (workload("ReplicaSet", "a", 1), workload("ReplicaSet", "b", 1));
        let owners = [&owned_by(a.clone(), &b), &owned_by(b, &a)];
        assert!(
            matches!(walk(&pod("a-0", &a), &owners), Err(LookupError::Error(error)) if error.message.contains("cycle"))
        );
    }
}
