//! One namespace's part of the caches at one moment. It shares their objects, so it is cheap and holds no lock.

use super::reads::is_rule;
use super::{Entry, Recounts};
use crate::context::{Resource, Slot};
use crate::model::Time;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The objects of one kind in one namespace, by name.
pub(super) type Objects = BTreeMap<String, Entry>;

#[derive(Clone)]
pub(super) struct KindSnapshot {
    pub resource: &'static Resource,
    pub objects: Option<Arc<Objects>>,
    /// The namespace was listed within the last few seconds, so no watch has to be trusted.
    pub is_recent: bool,
}

#[derive(Clone)]
pub struct Snapshot {
    pub(super) namespace: String,
    pub(super) now: Time,
    /// A kind whose watch is broken is left out, unless it is recent.
    pub(super) kinds: Vec<KindSnapshot>,
    pub(super) recounts: Arc<Recounts>,
}

impl Snapshot {
    pub(super) fn kind(&self, resource: &Resource) -> Option<&KindSnapshot> {
        self.kinds.iter().find(|kind| kind.resource == resource)
    }

    /// The PodUnavailableBudgets or the WorkloadSpreads.
    pub(super) fn rules(&self, slot: Slot) -> Option<&KindSnapshot> {
        self.kind(rule_resource(slot)?)
    }

    /// The kinds of budgets that have not been listed within the last few seconds.
    pub(super) fn budgets_to_list(&self) -> impl Iterator<Item = &'static Resource> {
        Resource::listed_for(Slot::Budgets).filter(|resource| !self.kind(resource).is_some_and(|kind| kind.is_recent))
    }

    pub(super) fn get(&self, api_version: &str, kind: &str, name: &str) -> Option<&Entry> {
        self.kind(Resource::of(api_version, kind)?)?.get(name)
    }

    /// `None` unless every kind of the slot is cached.
    pub(super) fn list(&self, slot: Slot) -> Option<Vec<&Entry>> {
        let kinds: Vec<_> = Resource::listed_for(slot).map(|resource| self.kind(resource)).collect::<Option<_>>()?;
        (!kinds.is_empty()).then(|| kinds.into_iter().flat_map(KindSnapshot::entries).collect())
    }

    /// Whether no budget was added, changed or removed between the two. Their statuses may differ.
    pub(super) fn has_same_budgets(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other]
            .map(|one| Vec::from_iter(one.rules(Slot::Budgets).into_iter().flat_map(KindSnapshot::entries)));
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.has_same_spec(b))
    }

    /// `None` while the watch on pods is broken.
    pub fn has_surges(&self) -> Option<bool> {
        self.list(Slot::Pods).map(|pods| pods.iter().any(|pod| pod.is_surging()))
    }

    /// Whether the namespace holds a budget or a spread.
    pub(super) fn is_guarded(&self) -> bool {
        self.kinds.iter().any(|kind| is_rule(kind.resource) && kind.objects.is_some())
    }
}

impl KindSnapshot {
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.objects.as_ref()?.get(name)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.objects.iter().flat_map(|objects| objects.values())
    }
}

pub(super) fn rule_resource(slot: Slot) -> Option<&'static Resource> {
    Resource::listed_for(slot).find(|resource| is_rule(resource))
}
