//! Meets needs from a cluster, with GET requests alone.

use super::print::{self, Progress};
use crate::client::Connection;
use crate::client::{self, Api, Endpoint};
use anyhow::{Context, Result};
use elsa::FrozenVec;
use podballast_core::context::{Cluster, Fetch, Need, Resource, Slot, Supply, fetch_named};
use std::collections::{BTreeMap, BTreeSet};

pub struct Live {
    pub runtime: tokio::runtime::Runtime,
    pub api: Api,
    /// Fetched JSON, which the cluster's views borrow.
    texts: FrozenVec<String>,
}

impl Live {
    pub fn connect(connection: &Connection) -> Result<Self> {
        let runtime = client::runtime()?;
        let api = runtime.block_on(Api::connect(connection));
        let api = api.context("no cluster to read; give files with -f, or set up a kubeconfig")?;
        Ok(Self { runtime, api, texts: FrozenVec::new() })
    }

    fn endpoint(&self, api_version: &str, kind: &str) -> Result<Option<Endpoint>> {
        Ok(self.runtime.block_on(self.api.endpoint(api_version, kind))?)
    }

    /// False if no version is served.
    fn list<'a>(
        &'a self,
        cluster: &mut Cluster<'a>,
        slot: Slot,
        endpoint: &Endpoint,
        namespace: Option<&str>,
    ) -> Result<bool> {
        let (mut progress, mut pages) = (Progress::new(&endpoint.plural), Vec::new());
        let listed = self.runtime.block_on(self.api.list(endpoint, namespace, "", |page| {
            progress.advance(page.items.0.len(), page.metadata.remaining_item_count);
            pages.push(self.texts.push_get(page.text.into()));
        }))?;
        cluster.supply(slot, Supply::Pages(&pages))?;
        Ok(listed.is_some())
    }

    /// Lists one kind into a slot. A kind that is not served has no objects.
    pub fn list_kind<'a>(
        &'a self,
        cluster: &mut Cluster<'a>,
        slot: Slot,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<()> {
        cluster.supply(slot, Supply::Each(&[]))?;
        let is_served = self
            .endpoint(api_version, kind)?
            .map(|endpoint| self.list(cluster, slot, &endpoint, namespace))
            .transpose()?;
        let is_optional = api_version.contains('.') && slot != Slot::CustomObjects;
        anyhow::ensure!(is_served == Some(true) || is_optional, "the cluster does not serve {api_version} {kind}");
        Ok(())
    }

    /// Lists every kind of a slot. If the user may not list a slot that only refines a plan, it is marked as unmet.
    fn list_slot<'a>(&'a self, cluster: &mut Cluster<'a>, need: &Need, scope: Option<&str>) -> Result<()> {
        let listed = Resource::listed_for(need.slot).try_for_each(|resource| {
            let api_version = resource.api_versions.first().copied().unwrap_or_default();
            self.list_kind(cluster, need.slot, api_version, resource.kind, need.namespace.as_deref().or(scope))
        });
        let is_optional = matches!(need.slot, Slot::Volumes | Slot::Namespaces | Slot::Webhooks);
        match listed {
            Err(error) if is_optional && is_forbidden(&error) => {
                print::complain("warning", print::NOTABLE, &format!("going on without {need}: {error}"));
                cluster.mark_unmet(need);
                // Half of the webhooks could pass for a cluster in which nothing enforces a budget.
                cluster.webhooks.take_if(|_| need.slot == Slot::Webhooks);
            }
            listed => listed.map(|()| cluster.mark_listed(need))?,
        }
        Ok(())
    }

    /// `scope` narrows the needs that name no namespace.
    pub fn meet<'a>(&'a self, cluster: &mut Cluster<'a>, needs: &[Need], scope: Option<&str>) -> Result<()> {
        let (named, lists): (Vec<&Need>, Vec<&Need>) = needs.iter().partition(|need| need.name.is_some());
        for need in lists {
            match need.api_version.as_deref().zip(need.kind.as_deref()) {
                Some((api_version, kind)) => self.list_kind(cluster, need.slot, api_version, kind, None)?,
                None => self.list_slot(cluster, need, scope)?,
            }
        }
        fetch_named(cluster, &named, &mut Getter { live: self, endpoints: BTreeMap::new(), refused: BTreeSet::new() })
    }
}

/// Reads named objects, and discovers each kind's endpoint once.
struct Getter<'a> {
    live: &'a Live,
    endpoints: BTreeMap<(String, String), Option<Endpoint>>,
    /// The kinds of owner that the user may not read, which have had their warning.
    refused: BTreeSet<Option<String>>,
}

impl Getter<'_> {
    fn endpoint(&mut self, need: &Need) -> Result<Option<&Endpoint>> {
        let key = (need.api_version.clone().unwrap_or_default(), need.kind.clone().unwrap_or_default());
        if !self.endpoints.contains_key(&key) {
            self.endpoints.insert(key.clone(), self.live.endpoint(&key.0, &key.1)?);
        }
        Ok(self.endpoints.get(&key).and_then(Option::as_ref))
    }
}

impl<'a> Fetch<'a> for Getter<'a> {
    type Error = anyhow::Error;

    /// A list has no `/scale`, so a custom kind with one is read object by object.
    fn list_owners(&mut self, cluster: &mut Cluster<'a>, need: &Need, namespace: Option<&str>) -> Result<()> {
        let live = self.live;
        let endpoint = self.endpoint(need)?.filter(|endpoint| !endpoint.has_scale);
        match endpoint.map(|endpoint| live.list(cluster, Slot::Owners, endpoint, namespace)) {
            // The user may still be allowed to get them one by one.
            Some(Err(error)) if is_forbidden(&error) => Ok(()),
            listed => listed.transpose().map(drop),
        }
    }

    fn get(&mut self, cluster: &mut Cluster<'a>, need: &Need) -> Result<()> {
        let (live, name) = (self.live, need.name.as_deref().unwrap_or_default());
        let get = |endpoint| live.runtime.block_on(live.api.object(endpoint, need.namespace.as_deref(), name));
        match self.endpoint(need)?.map(get).transpose().map(Option::flatten).map_err(anyhow::Error::from) {
            Ok(Some(text)) => cluster.supply(need.slot, Supply::Each(&[live.texts.push_get(text)]))?,
            Ok(None) => cluster.supply_not_found(need),
            // An operation that depends on this owner then fails, and names it.
            Err(error) if need.slot == Slot::Owners && is_forbidden(&error) => {
                if self.refused.insert(need.kind.clone()) {
                    print::complain("warning", print::NOTABLE, &format!("cannot read {need}: {error}"));
                }
                cluster.mark_unmet(need);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(client::Error::is_forbidden)
}
