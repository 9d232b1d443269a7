//! Instance ids, and the PersistentVolumeClaims that carry them.

use super::CloneSet;
use super::replica::INSTANCE_ID;
use crate::context::{Cluster, Lookup};
use crate::model::hash;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub(super) struct Instances {
    /// The CloneSet's claims that are not terminating, by instance id.
    claims: BTreeMap<String, Vec<String>>,
    /// Ids whose pod exists in any state, and so still holds its name.
    in_use: BTreeSet<String>,
    /// Ids that a new pod must not be given by chance.
    spent: BTreeSet<String>,
    drawn: u64,
}

impl Instances {
    /// Without the `claims` slot it knows the pods' ids alone; see [`require_claims`].
    pub fn of(set: &CloneSet<'_>, cluster: &Cluster<'_>) -> Lookup<Self> {
        let namespace = Some(set.metadata.namespace.as_str());
        let mut instances = Self::default();
        let prefix = format!("{}-", set.metadata.name);
        for pod in cluster.pods(namespace)? {
            let labelled = pod.label(INSTANCE_ID).filter(|_| set.controls(&pod.metadata));
            instances.in_use.extend(labelled.into_iter().chain(pod.name().strip_prefix(&prefix)).map(String::from));
        }
        for claim in cluster.claims(namespace).unwrap_or_default() {
            let Some(id) = claim.label(INSTANCE_ID) else { continue };
            instances.spent.insert(id.into());
            if set.controls(&claim.metadata) && !claim.is_terminating() {
                instances.claims.entry(id.into()).or_default().push(claim.name().into());
            }
        }
        Ok(instances)
    }

    /// Takes the claims whose pod is gone.
    pub fn take_leftovers(&mut self) -> Vec<String> {
        let leftovers = self.claims.extract_if(.., |id, _| !self.in_use.contains(id));
        leftovers.flat_map(|(_, names)| names).collect()
    }

    /// Takes the claims of a pod that is deleted.
    pub fn retire(&mut self, id: &str) -> Vec<String> {
        self.claims.remove(id).unwrap_or_default()
    }

    /// Ids for `count` new pods: those of leftover claims first.
    pub fn draw(&mut self, count: usize, set: &CloneSet<'_>) -> Vec<String> {
        let reusable = self.claims.keys().filter(|id| !id.is_empty() && !self.in_use.contains(*id));
        let mut ids: Vec<String> = reusable.take(count).cloned().collect();
        self.in_use.extend(ids.iter().cloned());
        // The resource version keeps a later pass from naming a pod after one that has come and gone.
        let (metadata, existing) = (&set.metadata, self.in_use.len().to_string());
        while ids.len() < count {
            self.drawn += 1;
            let id = hash::suffix(&[
                &metadata.uid,
                &metadata.name,
                &metadata.resource_version,
                &existing,
                &self.drawn.to_string(),
            ]);
            if !self.spent.contains(&id) && self.in_use.insert(id.clone()) {
                ids.push(id);
            }
        }
        ids
    }

    /// The claims that the pod with this id lacks. They count as existing from now on.
    pub fn provide(&mut self, id: &str, set: &CloneSet<'_>) -> Vec<String> {
        if set.claim_templates.is_empty() {
            return Vec::new();
        }
        let existing = self.claims.entry(id.into()).or_default();
        let wanted = set.claim_templates.iter().map(|template| format!("{template}-{}-{id}", set.metadata.name));
        let missing: Vec<String> = wanted.filter(|name| !existing.contains(name)).collect();
        existing.extend(missing.iter().cloned());
        missing
    }
}

/// Asks for the claims, if the CloneSet makes any.
pub(super) fn require_claims(set: &CloneSet<'_>, cluster: &Cluster<'_>) -> Lookup<()> {
    if set.claim_templates.is_empty() { Ok(()) } else { cluster.claims(Some(&set.metadata.namespace)).map(drop) }
}
