//! Meets the core's needs from a small fixed set of queries.

use crate::host::{Failure, Found, Query};
use elsa::FrozenVec;
use podballast_core::context::{Cluster, Need, Resource, Slot, Supply};
use podballast_core::model::{Object, WorkloadKind};
use podballast_core::{Error, json};

/// The fields of pods that a policy lists. The host's time grows with them.
#[derive(Clone, Copy)]
pub struct PodFields {
    pub usual: &'static [&'static str],
    /// Fields that matter so rarely that they have a list of their own.
    pub rare: &'static [&'static str],
    pub needs_rare: fn(&Cluster<'_>) -> bool,
}

pub struct Fetcher<'a> {
    pub fetched: &'a FrozenVec<Vec<u8>>,
    pub cluster: Cluster<'a>,
    pub pod_fields: PodFields,
    pub inline: Vec<Object<'a>>,
    /// The kinds of owner that have been listed.
    pub listed: Vec<&'static Resource>,
}

fn mask(slot: Slot) -> &'static [&'static str] {
    match slot {
        Slot::Owners => &[
            "spec.replicas",
            "spec.selector",
            "spec.strategy.type",
            "spec.template.metadata.labels",
            "status.desiredNumberScheduled",
            "status.selector",
        ],
        Slot::Nodes => &["spec.taints", "spec.unschedulable"],
        Slot::Claims => &["status.phase"],
        Slot::Budgets | Slot::Spreads => &["spec", "status"],
        _ => &[],
    }
}

impl Fetcher<'_> {
    /// Meets the needs of the first slot alone. Its answer often makes the dearer ones unnecessary.
    pub fn meet_first(&mut self, needs: &[Need], fresh_owners: bool) -> Result<(), Failure> {
        let Some(first) = needs.first() else { return Ok(()) };
        let (slot, namespace) = (first.slot, first.namespace.as_deref());
        if first.name.is_some() {
            return self.get_all(&needs.iter().filter(|need| need.slot == slot).collect::<Vec<_>>(), fresh_owners);
        }
        self.cluster.supply(slot, Supply::Each(&[]))?;
        if let Some((api_version, kind)) = first.api_version.as_deref().zip(first.kind.as_deref()) {
            let unserved =
                || Error::new(format!("{api_version} {kind} is not served, so its objects cannot be counted"));
            return self.list(slot, &[api_version], kind, None, &[])?.then_some(()).ok_or_else(|| unserved().into());
        }
        let fields = if slot == Slot::Pods { self.pod_fields.usual } else { mask(slot) };
        for resource in Resource::listed_for(slot) {
            if self.listed.contains(&resource) {
                continue;
            }
            self.list(slot, resource.api_versions, resource.kind, namespace, fields)?;
            self.listed.push(resource);
        }
        self.cluster.mark_listed(first);
        if matches!(slot, Slot::Budgets | Slot::Spreads) {
            self.cluster.supply_objects(slot, std::mem::take(&mut self.inline));
        }
        self.widen_pods()
    }

    fn widen_pods(&mut self) -> Result<(), Failure> {
        let PodFields { usual, rare, needs_rare } = self.pod_fields;
        let first = self.cluster.pods.as_ref().and_then(|pods| pods.all().first());
        if let Some(namespace) = first.filter(|_| needs_rare(&self.cluster)).map(|pod| pod.namespace().to_owned()) {
            self.pod_fields.needs_rare = |_| false;
            self.cluster.pods = None;
            self.list(Slot::Pods, &["v1"], "Pod", Some(&namespace), &[usual, rare].concat())?;
        }
        Ok(())
    }

    /// Lists the first version that is served. False if none is.
    fn list(
        &mut self,
        slot: Slot,
        versions: &[&str],
        kind: &str,
        namespace: Option<&str>,
        fields: &[&str],
    ) -> Result<bool, Failure> {
        for api_version in versions {
            let field_masks = Some([&["apiVersion", "kind", "metadata"], fields].concat());
            let query = Query { api_version, kind, namespace, field_masks, ..Query::default() };
            if let Found::Text(text) = query.send()? {
                self.cluster.supply(slot, Supply::Pages(&[json::utf8(self.fetched.push_get(text))?]))?;
                return Ok(true);
            }
        }
        if versions.iter().all(|version| version.contains('.')) {
            return Ok(false);
        }
        // Only a definition can be absent; every cluster has the built-in kinds.
        Err(Failure::Api { resource: kind.into(), cause: "the API server does not serve it".into() })
    }

    /// The host keeps lists in memory, so a workload is looked for there first. Old ReplicaSets and Jobs make theirs long.
    fn get_all(&mut self, needs: &[&Need], fresh_owners: bool) -> Result<(), Failure> {
        for need in needs {
            let Some((api_version, kind)) = need.api_version.as_deref().zip(need.kind.as_deref()) else { continue };
            let resource = Resource::of(api_version, kind);
            let workload = WorkloadKind::of(api_version, kind);
            let is_short = !fresh_owners
                && (workload.is_listed() || (workload == WorkloadKind::ReplicaSet && self.has_few_workloads(need)?));
            if need.slot == Slot::Owners && (is_short || needs.len() > Need::MOST_GETS) {
                self.list_owners(resource, need)?;
            }
            if !self.cluster.has_owner_for(need) {
                // A reference may name a version that is not served, and must match all the same.
                self.get(need, resource.map_or(&[api_version], |resource| resource.api_versions), kind)?;
            }
        }
        Ok(())
    }

    fn list_owners(&mut self, resource: Option<&'static Resource>, need: &Need) -> Result<(), Failure> {
        if let Some(resource) = resource.filter(|resource| !self.listed.contains(resource)) {
            self.list(
                Slot::Owners,
                resource.api_versions,
                resource.kind,
                need.namespace.as_deref(),
                mask(Slot::Owners),
            )?;
            self.listed.push(resource);
        }
        Ok(())
    }

    /// A namespace with few Deployments has few ReplicaSets.
    fn has_few_workloads(&mut self, need: &Need) -> Result<bool, Failure> {
        self.list_owners(Resource::of("apps/v1", "Deployment"), need)?;
        Ok(self.cluster.known_owners(None).len() <= Need::MOST_GETS)
    }

    fn get(&mut self, need: &Need, versions: &[&str], kind: &str) -> Result<(), Failure> {
        let (namespace, name) = (need.namespace.as_deref(), need.name.as_deref());
        for api_version in versions {
            match (Query { api_version, kind, namespace, name, disable_cache: Some(true), ..Query::default() })
                .send()?
            {
                Found::Text(text) => {
                    return Ok(self
                        .cluster
                        .supply(need.slot, Supply::Each(&[json::utf8(self.fetched.push_get(text))?]))?);
                }
                Found::NoObject => break,
                Found::NoResource if api_version.contains('.') => {}
                Found::NoResource => {
                    return Err(Failure::Api { resource: kind.into(), cause: "it is not served".into() });
                }
            }
        }
        self.cluster.supply_not_found(need);
        Ok(())
    }
}
