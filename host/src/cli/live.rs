//! Meets needs from a cluster, with GET requests alone.

use super::print::{self, Progress};
use crate::client::Connection;
use crate::client::{self, Api, Endpoint};
use anyhow::{Context, Result};
use elsa::FrozenVec;
use podballast_core::context::{Cluster, Need, Resource, Slot, Supply};
use std::collections::BTreeMap;

pub struct Live {
    runtime: tokio::runtime::Runtime,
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
            Err(error) if is_optional && error.downcast_ref().is_some_and(client::Failure::is_forbidden) => {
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
        let mut named = BTreeMap::<_, Vec<&Need>>::new();
        for need in needs {
            match (need.api_version.as_deref().zip(need.kind.as_deref()), &need.name) {
                (Some(kind), Some(_)) => named.entry((need.slot, kind)).or_default().push(need),
                (Some((api_version, kind)), None) => self.list_kind(cluster, need.slot, api_version, kind, None)?,
                (None, _) => self.list_slot(cluster, need, scope)?,
            }
        }
        for ((slot, (api_version, kind)), needs) in named {
            let endpoint = self.endpoint(api_version, kind)?;
            if let Some(endpoint) =
                endpoint.as_ref().filter(|endpoint| needs.len() > Need::MOST_GETS && !endpoint.has_scale)
            {
                let first = needs.first().and_then(|need| need.namespace.as_deref());
                self.list(
                    cluster,
                    slot,
                    endpoint,
                    first.filter(|_| needs.iter().all(|need| need.namespace.as_deref() == first)),
                )?;
            }
            for need in needs {
                if cluster.has_owner_for(need) {
                    continue;
                }
                let (namespace, name) = (need.namespace.as_deref(), need.name.as_deref().unwrap_or_default());
                let get = |endpoint| self.runtime.block_on(self.api.object(endpoint, namespace, name));
                match endpoint.as_ref().map(get).transpose()?.flatten() {
                    Some(text) => cluster.supply(slot, Supply::Each(&[self.texts.push_get(text)]))?,
                    None => cluster.supply_not_found(need),
                }
            }
        }
        Ok(())
    }
}
