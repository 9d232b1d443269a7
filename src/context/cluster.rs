//! The objects of a cluster that an operation may read. Each lookup gives a value, or says what to fetch.

use super::{Listing, Lookup, LookupError, Need, Slot};
use crate::Error;
use crate::model::{LabelSelector, Node, Object, Origin, Owner, Pod, Reference, Sort, Time, WorkloadKind, group_of};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeSet;

/// An object that was looked up and does not exist.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NotFound {
    pub name: String,
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

/// Stands for every namespace in `ownersListedIn`.
pub(super) const ALL_NAMESPACES: &str = "*";

/// The context bundle. A slot that is absent was not fetched; a list that is present is complete.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", remote = "Self")]
pub struct Cluster<'a> {
    pub now: Option<Time>,
    #[serde(borrow)]
    pub pod: Option<Pod<'a>>,
    pub node: Option<Node<'a>>,
    pub pods: Option<Listing<Pod<'a>>>,
    /// May be partial: an owner that is neither here nor in `not_found` is asked for by name.
    pub owners: Option<Listing<Owner<'a>>>,
    pub budgets: Option<Listing<Object<'a>>>,
    pub spreads: Option<Listing<Object<'a>>>,
    pub nodes: Option<Listing<Node<'a>>>,
    pub claims: Option<Listing<Object<'a>>>,
    pub revisions: Option<Listing<Object<'a>>>,
    pub custom_objects: Option<Listing<Object<'a>>>,
    pub autoscalers: Option<Listing<Object<'a>>>,
    /// Objects of any other kind, whose labels `lint` checks.
    pub objects: Option<Listing<Object<'a>>>,
    /// PersistentVolumes and StorageClasses.
    pub volumes: Option<Listing<Object<'a>>>,
    pub namespaces: Option<Listing<Object<'a>>>,
    /// Mutating and validating webhook configurations. They are used if they are there, and never asked for.
    pub webhooks: Option<Listing<Object<'a>>>,
    /// Sorted by name.
    pub(super) not_found: Vec<NotFound>,
    /// The namespaces whose Deployments, StatefulSets and CloneSets are all in `owners`. `None` if the caller does not
    /// say, and then `owners` is taken to have them all.
    pub(super) owners_listed_in: Option<Vec<String>>,
    /// The needs that the host could not meet. An operation goes on without them only where that is safe.
    pub(super) unmet: BTreeSet<Need>,
    /// Signs that the objects are only part of a cluster, such as a file that held none. Only `lint` goes on despite them.
    pub gaps: Vec<String>,
    /// The owners that the host is not allowed to read.
    #[serde(skip)]
    pub(super) forbidden: BTreeSet<Need>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Cluster<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fn settle<Spec, Status>(listing: &mut Option<Listing<Object<'_, Spec, Status>>>, slot: Slot) {
            listing.iter_mut().for_each(|listing| listing.settle(slot.path()));
        }
        let mut cluster = Self::deserialize(deserializer)?;
        cluster.pod.iter_mut().for_each(|pod| pod.origin = Origin::at(Slot::Pod.path()));
        cluster.node.iter_mut().for_each(|node| node.origin = Origin::at(Slot::Node.path()));
        settle(&mut cluster.pods, Slot::Pods);
        settle(&mut cluster.owners, Slot::Owners);
        settle(&mut cluster.budgets, Slot::Budgets);
        settle(&mut cluster.spreads, Slot::Spreads);
        settle(&mut cluster.nodes, Slot::Nodes);
        settle(&mut cluster.claims, Slot::Claims);
        settle(&mut cluster.revisions, Slot::Revisions);
        settle(&mut cluster.custom_objects, Slot::CustomObjects);
        settle(&mut cluster.autoscalers, Slot::Autoscalers);
        settle(&mut cluster.objects, Slot::Objects);
        settle(&mut cluster.volumes, Slot::Volumes);
        settle(&mut cluster.namespaces, Slot::Namespaces);
        settle(&mut cluster.webhooks, Slot::Webhooks);
        cluster.not_found.arrange();
        Ok(cluster)
    }
}

fn listed<'c, 'a, Spec, Status>(
    listing: &'c Option<Listing<Object<'a, Spec, Status>>>,
    slot: Slot,
    namespace: Option<&str>,
) -> Lookup<&'c [Object<'a, Spec, Status>]> {
    listing.as_ref().map(|listing| listing.within(namespace)).ok_or_else(|| Need::list(slot, namespace).into())
}

/// Lookups. A `namespace` of `None` means the whole cluster.
impl<'a> Cluster<'a> {
    /// Fails if the input is known to be partial.
    pub fn check_gaps(&self) -> Result<(), Error> {
        self.gaps.first().map_or(Ok(()), |gap| Err(Error::new(gap.clone())))
    }

    pub fn now(&self) -> Lookup<Time> {
        self.now.ok_or_else(|| Need::list(Slot::Now, None).into())
    }

    pub fn pods(&self, namespace: Option<&str>) -> Lookup<&[Pod<'a>]> {
        self.check_gaps()?;
        listed(&self.pods, Slot::Pods, namespace)
    }

    /// The owners, once they include every Deployment, StatefulSet and CloneSet, even one that has no pod.
    pub fn workloads(&self, namespace: Option<&str>) -> Lookup<&[Owner<'a>]> {
        let covers = |listed: &String| listed == ALL_NAMESPACES || Some(listed.as_str()) == namespace;
        match &self.owners_listed_in {
            None => listed(&self.owners, Slot::Owners, namespace),
            Some(namespaces) if namespaces.iter().any(covers) => Ok(self.known_owners(namespace)),
            Some(_) => Err(Need::list(Slot::Owners, namespace).into()),
        }
    }

    /// The owners that are at hand, which may be only some.
    pub fn known_owners(&self, namespace: Option<&str>) -> &[Owner<'a>] {
        self.owners.as_ref().map_or(&[], |owners| owners.within(namespace))
    }

    /// Whether the host says which owners it listed, so that the list can be asked for at any time.
    pub fn tracks_listed_owners(&self) -> bool {
        self.owners_listed_in.is_some()
    }

    /// Whether the host has tried to meet the need, and failed.
    pub fn is_unmet(&self, need: &Need) -> bool {
        self.unmet.contains(need) || self.forbidden.contains(need)
    }

    /// Whether fetching cannot help: the input is wrong, or the host has failed to meet one of the needs.
    pub fn is_final(&self, error: &LookupError) -> bool {
        match error {
            LookupError::Error(_) => true,
            LookupError::Needs(needs) => needs.iter().any(|need| self.is_unmet(need)),
        }
    }

    /// The result of a lookup that an answer can do without: `None` if it cannot be had.
    pub fn optional<T>(&self, lookup: Lookup<T>) -> Lookup<Option<T>> {
        lookup.map(Some).or_else(|error| if self.is_final(&error) { Ok(None) } else { Err(error) })
    }

    pub fn has_forbidden_owners(&self) -> bool {
        !self.forbidden.is_empty()
    }

    /// Whether the host is not allowed to read this owner.
    pub fn is_forbidden(&self, namespace: &str, owner: &Reference) -> bool {
        self.has_forbidden_owners() && self.forbidden.contains(&Need::object(Slot::Owners, namespace, owner.clone()))
    }

    pub fn budgets(&self, namespace: Option<&str>) -> Lookup<&[Object<'a>]> {
        self.check_gaps()?;
        listed(&self.budgets, Slot::Budgets, namespace)
    }

    pub fn spreads(&self, namespace: Option<&str>) -> Lookup<&[Object<'a>]> {
        listed(&self.spreads, Slot::Spreads, namespace)
    }

    pub fn claims(&self, namespace: Option<&str>) -> Lookup<&[Object<'a>]> {
        listed(&self.claims, Slot::Claims, namespace)
    }

    pub fn revisions(&self, namespace: Option<&str>) -> Lookup<&[Object<'a>]> {
        listed(&self.revisions, Slot::Revisions, namespace)
    }

    pub fn volumes(&self) -> Lookup<&[Object<'a>]> {
        listed(&self.volumes, Slot::Volumes, None)
    }

    pub fn namespaces(&self) -> Lookup<&[Object<'a>]> {
        listed(&self.namespaces, Slot::Namespaces, None)
    }

    pub fn nodes(&self) -> Lookup<&Listing<Node<'a>>> {
        self.nodes.as_ref().ok_or_else(|| Need::list(Slot::Nodes, None).into())
    }

    pub fn not_found(&self) -> &[NotFound] {
        &self.not_found
    }

    pub fn is_not_found(&self, namespace: &str, api_version: &str, kind: &str, name: &str) -> bool {
        let start = self.not_found.partition_point(|gone| gone.name.as_str() < name);
        self.not_found.iter().skip(start).take_while(|gone| gone.name == name).any(|gone| {
            gone.kind == kind
                && group_of(&gone.api_version) == group_of(api_version)
                && (gone.namespace == namespace || gone.namespace.is_empty())
        })
    }

    /// An owner that is at hand. One without a namespace can own objects in any.
    pub fn known_owner(&self, namespace: &str, api_version: &str, kind: &str, name: &str) -> Option<&Owner<'a>> {
        let owners = self.owners.as_ref()?;
        let mut named = [namespace, ""].into_iter().flat_map(|namespace| owners.named(namespace, name));
        named.find(|owner| owner.kind == kind && owner.group() == group_of(api_version))
    }

    /// `None` if it does not exist.
    pub fn owner(&self, namespace: &str, reference: &Reference) -> Lookup<Option<&Owner<'a>>> {
        let Reference { api_version, kind, name } = reference;
        match self.known_owner(namespace, api_version, kind, name) {
            None if !self.is_not_found(namespace, api_version, kind, name) => {
                Err(Need::object(Slot::Owners, namespace, reference.clone()).into())
            }
            found => Ok(found),
        }
    }

    /// A selector for the pods below `target`, of which `pod` is one. A custom kind's need not match them all.
    pub fn selector_of(&self, target: &Reference, pod: &Pod<'_>) -> Lookup<Option<LabelSelector>> {
        if target.workload_kind() == WorkloadKind::Custom {
            return Ok(None);
        }
        let selector = self.owner(pod.namespace(), target)?.map(|owner| owner.selector()).transpose()?.flatten();
        Ok(selector.filter(|selector| selector.matches(&pod.metadata.labels)))
    }

    /// `None` if it does not exist. Absence from a list proves nothing, and with `uncached` a list does not count.
    pub fn pod_named(&self, namespace: &str, name: &str, uncached: bool) -> Lookup<Option<&Pod<'a>>> {
        let fetched = self.pod.as_ref().filter(|pod| pod.name() == name && pod.namespace() == namespace);
        if fetched.is_some() || self.is_not_found(namespace, "v1", "Pod", name) {
            return Ok(fetched);
        }
        let listed = self.pods.as_ref().filter(|_| !uncached).and_then(|pods| pods.named(namespace, name).first());
        listed.map(Some).ok_or_else(|| Need::object(Slot::Pod, namespace, Reference::new("v1", "Pod", name)).into())
    }

    /// The node as it is now, not as a list has it. `None` if it does not exist.
    pub fn uncached_node(&self, name: &str) -> Lookup<Option<&Node<'a>>> {
        match self.node.as_ref().filter(|node| node.name() == name) {
            None if !self.is_not_found("", "v1", "Node", name) => {
                Err(Need::object(Slot::Node, "", Reference::new("v1", "Node", name)).into())
            }
            found => Ok(found),
        }
    }
}
