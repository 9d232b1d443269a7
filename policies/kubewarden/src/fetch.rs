//! Meets the core's needs from a small fixed set of queries.

use crate::error::PolicyError;
use crate::host::{Found, Query, ServiceAccount};
use elsa::FrozenVec;
use podballast_core::context::{Cluster, Fetch, Need, Resource, Slot, Supply, fetch_named};
use podballast_core::model::fields::masks;
use podballast_core::model::fields::readers::{ADMISSION, Readers};
use podballast_core::model::{LabelSelector, Object, Owner, WorkloadKind, some_of};
use podballast_core::{Error, json};

type Result<T> = std::result::Result<T, PolicyError>;

/// The host lists about this many owners in the time of one GET.
const LONGEST_SHORT_LIST: usize = 128;

pub struct Fetcher<'a> {
    /// The host's answers, which the cluster's views borrow.
    fetched: &'a FrozenVec<Vec<u8>>,
    pub pod_readers: Readers,
    /// If there are any, pods that match none of them may be left unread.
    pub pod_selectors: Vec<LabelSelector>,
    /// The budgets or spreads from the settings.
    inline: Vec<Object<'a>>,
    listed: Vec<&'static Resource>,
    /// The owners that the policy may not read. Each stops only the decisions that depend on it.
    forbidden: Vec<(Need, PolicyError)>,
    pub needs_fresh_owners: bool,
    pub is_eviction: bool,
    pub service_account: Option<ServiceAccount>,
}

impl<'a> Fetcher<'a> {
    pub fn new(fetched: &'a FrozenVec<Vec<u8>>, inline: Vec<Object<'a>>) -> Self {
        Self {
            fetched,
            pod_readers: 0,
            pod_selectors: Vec::new(),
            inline,
            listed: Vec::new(),
            forbidden: Vec::new(),
            needs_fresh_owners: false,
            is_eviction: false,
            service_account: None,
        }
    }

    /// Meets the needs of the first slot alone. Its answer often makes the dearer ones unnecessary.
    pub fn meet_first(&mut self, cluster: &mut Cluster<'a>, needs: &[Need]) -> Result<()> {
        let Some(first) = needs.first() else { return Ok(()) };
        let (slot, namespace) = (first.slot, first.namespace.as_deref());
        if first.name.is_some() {
            let named: Vec<&Need> = needs.iter().filter(|need| need.slot == slot && need.name.is_some()).collect();
            return fetch_named(cluster, &named, self);
        }
        if let Some((api_version, kind)) = first.api_version.as_deref().zip(first.kind.as_deref()) {
            let unserved =
                || Error::new(format!("{api_version} {kind} is not served, so its objects cannot be counted"));
            return self
                .list(cluster, slot, (&[api_version], kind), None, 0)?
                .then_some(())
                .ok_or_else(|| unserved().into());
        }
        for resource in Resource::listed_for(slot) {
            // The API server judges an eviction by these itself. They matter only beside another budget, to spare a turn.
            let is_needless = resource.kind == "PodDisruptionBudget"
                && self.is_eviction
                && self.inline.is_empty()
                && cluster.budgets.as_ref().is_none_or(|budgets| budgets.all().is_empty());
            if !is_needless {
                self.list_once(cluster, resource, namespace)?;
            }
        }
        cluster.mark_listed(first);
        if matches!(slot, Slot::Budgets | Slot::Spreads) {
            cluster.supply_objects(slot, std::mem::take(&mut self.inline));
        }
        Ok(())
    }

    /// Why a decision that depends on these needs cannot be made.
    pub fn explain_unmet(self, needs: &[Need]) -> PolicyError {
        let forbidden = self.forbidden.into_iter().find(|(need, _)| needs.contains(need)).map(|(_, error)| error);
        forbidden.unwrap_or_else(|| {
            let lacking = some_of(needs.iter().map(ToString::to_string));
            Error::new(format!("the host answered with something other than {lacking}")).into()
        })
    }

    /// Drops the pods if they were listed without a field that `readers` read, so that they are listed again.
    pub fn drop_pods_lacking(&mut self, cluster: &mut Cluster<'a>, readers: Readers) -> bool {
        let is_lacking = cluster.pods.is_some() && readers & !self.pod_readers != 0;
        if is_lacking {
            // A first list can take seconds, and turns need the node as it is after that.
            (cluster.pods, cluster.node) = (None, None);
            self.listed.retain(|resource| resource.slot != Slot::Pods);
            self.pod_readers |= readers;
        }
        is_lacking
    }

    fn list_once(
        &mut self,
        cluster: &mut Cluster<'a>,
        resource: &'static Resource,
        namespace: Option<&str>,
    ) -> Result<()> {
        if !self.listed.contains(&resource) {
            let readers = if resource.slot == Slot::Pods { self.pod_readers } else { ADMISSION };
            self.list(cluster, resource.slot, (resource.api_versions, resource.kind), namespace, readers)?;
            self.listed.push(resource);
        }
        Ok(())
    }

    /// Lists the first version that is served. False if none is.
    fn list(
        &self,
        cluster: &mut Cluster<'a>,
        slot: Slot,
        (versions, kind): (&[&str], &str),
        namespace: Option<&str>,
        readers: Readers,
    ) -> Result<bool> {
        // The host never answers a list that RBAC forbids, and loses a worker to it, so such a list is not sent.
        let resource = versions.first().and_then(|api_version| Resource::of(api_version, kind));
        if let Some((account, resource)) = self.service_account.as_ref().zip(resource)
            && let Err(error) = account.check(resource, namespace)
        {
            // Nobody need grant a kind that is not served.
            let is_unserved = |api_version: &&str| {
                let probe = Query { api_version, kind, namespace, name: Some("any"), ..Query::default() };
                matches!(Query { disable_cache: Some(true), ..probe }.send(), Ok(Found::NoResource))
            };
            return if versions.iter().all(|version| version.contains('.') && is_unserved(version)) {
                Ok(false)
            } else {
                Err(error)
            };
        }
        for api_version in versions {
            let field_masks = Some(masks(api_version, kind, readers));
            let query = Query { api_version, kind, namespace, field_masks, ..Query::default() };
            if let Found::Text(text) = query.send()? {
                let list = json::utf8(self.fetched.push_get(text))?;
                match slot {
                    Slot::Pods => cluster.supply_matching_pods(list, &self.pod_selectors)?,
                    _ => cluster.supply(slot, Supply::Pages(&[list]))?,
                }
                return Ok(true);
            }
        }
        if versions.iter().all(|version| version.contains('.')) {
            return Ok(false);
        }
        // Only a definition can be absent; every cluster has the built-in kinds.
        Err(PolicyError::Api { resource: kind.into(), cause: "the API server does not serve it".into() })
    }
}

/// A Deployment has a ReplicaSet for each revision, and by default keeps ten old ones.
fn replica_sets_of(deployment: &Owner<'_>) -> usize {
    let revision = deployment.annotation("deployment.kubernetes.io/revision");
    revision.and_then(|revision| revision.parse().ok()).unwrap_or(usize::MAX).min(11)
}

fn kind_of(need: &Need) -> (&str, &str) {
    (need.api_version.as_deref().unwrap_or_default(), need.kind.as_deref().unwrap_or_default())
}

impl<'a> Fetch<'a> for Fetcher<'a> {
    type Error = PolicyError;

    /// Each list starts a watch, so custom kinds are never listed.
    fn list_owners(&mut self, cluster: &mut Cluster<'a>, need: &Need, namespace: Option<&str>) -> Result<()> {
        let (api_version, kind) = kind_of(need);
        match Resource::of(api_version, kind).map(|resource| self.list_once(cluster, resource, namespace)) {
            // Each owner is then refused by name, which stops only the decisions that depend on it.
            Some(Err(error)) if error.is_forbidden() => Ok(()),
            listed => listed.unwrap_or(Ok(())),
        }
    }

    /// The host keeps lists in memory, so a short one is cheaper than a GET. Old ReplicaSets and Jobs make theirs long,
    /// but the Deployments show about how many ReplicaSets there are.
    fn prefers_list(&mut self, cluster: &mut Cluster<'a>, need: &Need) -> Result<bool> {
        let (api_version, kind) = kind_of(need);
        match WorkloadKind::of(api_version, kind) {
            _ if self.needs_fresh_owners => Ok(false),
            WorkloadKind::ReplicaSet => {
                let deployments = Resource::of("apps/v1", "Deployment");
                deployments.map_or(Ok(()), |resource| self.list_once(cluster, resource, need.namespace.as_deref()))?;
                Ok(cluster.known_owners(None).iter().map(replica_sets_of).sum::<usize>() <= LONGEST_SHORT_LIST)
            }
            workload => Ok(workload.is_listed()),
        }
    }

    fn get(&mut self, cluster: &mut Cluster<'a>, need: &Need) -> Result<()> {
        let ((api_version, kind), namespace, name) = (kind_of(need), need.namespace.as_deref(), need.name.as_deref());
        let (resource, named_version) = (Resource::of(api_version, kind), [api_version]);
        // A reference may name a version that is not served, and must match all the same.
        for api_version in resource.map_or(&named_version[..], |resource| resource.api_versions) {
            let query = Query { api_version, kind, namespace, name, disable_cache: Some(true), ..Query::default() };
            match query.send() {
                Ok(Found::Text(text)) => {
                    return Ok(cluster.supply(need.slot, Supply::Each(&[json::utf8(self.fetched.push_get(text))?]))?);
                }
                Ok(Found::NoObject) => break,
                Ok(Found::NoResource) if api_version.contains('.') || resource.is_none() => {}
                Ok(Found::NoResource) => {
                    return Err(PolicyError::Api { resource: kind.into(), cause: "it is not served".into() });
                }
                Err(error) if need.slot == Slot::Owners && error.is_forbidden() => {
                    cluster.mark_forbidden(need);
                    self.forbidden.push((need.clone(), error));
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
        cluster.supply_not_found(need);
        Ok(())
    }
}
