//! Meets needs from a cluster, with GET requests alone.

use crate::args::Args;
use crate::print::Progress;
use anyhow::{Context, Result, anyhow};
use elsa::FrozenVec;
use kube::config::{KubeConfigOptions, Kubeconfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podballast::cluster::{Cluster, Need, Resource, Slot, Supply};
use podballast::json;
use podballast::patch::entry;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

const PAGE_SIZE: usize = 500;
/// Past this many owners of one kind, one list is cheaper than a GET for each.
const MOST_GETS: usize = 8;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

pub struct Live {
    runtime: tokio::runtime::Runtime,
    client: kube::Client,
    pub default_namespace: String,
    /// Fetched JSON, which the cluster's views borrow.
    texts: FrozenVec<String>,
}

/// Where a kind is served.
struct Endpoint {
    api_versions: Vec<String>,
    plural: String,
    is_namespaced: bool,
    has_scale: bool,
}

impl From<&Resource> for Endpoint {
    fn from(resource: &Resource) -> Self {
        let api_versions = resource.api_versions.iter().map(|version| (*version).into()).collect();
        Self {
            api_versions,
            plural: resource.plural.into(),
            is_namespaced: resource.slot != Slot::Nodes,
            has_scale: false,
        }
    }
}

/// Names come from objects in the cluster, and must stay one segment of a path.
fn segment(name: &str) -> String {
    if name.bytes().all(|byte| byte == b'.') {
        name.replace('.', "%252E")
    } else {
        utf8_percent_encode(name, ESCAPED).to_string()
    }
}

fn group_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

impl Endpoint {
    fn paths(&self, namespace: Option<&str>) -> impl Iterator<Item = String> {
        let scope = namespace
            .filter(|_| self.is_namespaced)
            .map_or(String::new(), |namespace| format!("/namespaces/{}", segment(namespace)));
        self.api_versions.iter().map(move |version| format!("{}{scope}/{}", group_path(version), segment(&self.plural)))
    }
}

impl Live {
    pub fn connect(args: &Args) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let options = KubeConfigOptions { context: args.context.clone(), ..KubeConfigOptions::default() };
        let connect = async {
            let mut config = match &args.kubeconfig {
                Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if args.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
                None => kube::Config::infer().await.map_err(|error| anyhow!("{error}"))?,
            };
            (config.connect_timeout, config.read_timeout) =
                (Some(Duration::from_secs(10)), Some(Duration::from_secs(90)));
            anyhow::Ok((config.default_namespace.clone(), kube::Client::try_from(config)?))
        };
        let (default_namespace, client) =
            runtime.block_on(connect).context("no cluster to read; give files with -f, or set up a kubeconfig")?;
        Ok(Self { runtime, client, default_namespace, texts: FrozenVec::new() })
    }

    /// `None` for a 404.
    fn get(&self, path: &str) -> Result<Option<String>> {
        match self.runtime.block_on(self.client.request_text(http::Request::get(path).body(Vec::new())?)) {
            Ok(text) => Ok(Some(text)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(kube::Error::Api(status)) => Err(anyhow!("GET {path}: {}", status.message)),
            Err(error) => Err(anyhow!("GET {path}: {error}")),
        }
    }

    /// `None` if the cluster does not serve the kind.
    fn endpoint(&self, api_version: &str, kind: &str) -> Result<Option<Endpoint>> {
        #[derive(Deserialize)]
        struct Discovery {
            resources: Vec<Served>,
        }
        #[derive(Deserialize)]
        struct Served {
            name: String,
            kind: String,
            namespaced: bool,
        }
        if let Some(resource) = Resource::of(api_version, kind) {
            return Ok(Some(resource.into()));
        }
        let Some(text) = self.get(&group_path(api_version))? else { return Ok(None) };
        let Discovery { resources } = json::read(&text)?;
        Ok(resources.iter().find(|served| served.kind == kind && !served.name.contains('/')).map(|served| Endpoint {
            api_versions: vec![api_version.into()],
            plural: served.name.clone(),
            is_namespaced: served.namespaced,
            has_scale: resources.iter().any(|other| other.name == format!("{}/scale", served.name)),
        }))
    }

    /// Lists the first version that is served, page by page. False if none is.
    fn list<'a>(
        &'a self,
        cluster: &mut Cluster<'a>,
        slot: Slot,
        endpoint: &Endpoint,
        namespace: Option<&str>,
    ) -> Result<bool> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Page {
            metadata: Paging,
            items: Vec<serde::de::IgnoredAny>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Paging {
            r#continue: String,
            remaining_item_count: usize,
        }
        let mut progress = Progress::new(&endpoint.plural);
        for path in endpoint.paths(namespace) {
            let (mut pages, mut token) = (Vec::new(), String::new());
            while let Some(text) =
                self.get(&format!("{path}?limit={PAGE_SIZE}&continue={}", utf8_percent_encode(&token, ESCAPED)))?
            {
                let Page { metadata, items } = json::read(&text).with_context(|| format!("GET {path}"))?;
                progress.advance(items.len(), metadata.remaining_item_count);
                pages.push(self.texts.push_get(text));
                token = metadata.r#continue;
                if token.is_empty() {
                    cluster.supply(slot, Supply::Pages(&pages))?;
                    return Ok(true);
                }
            }
        }
        Ok(false)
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

    /// `scope` narrows the needs that name no namespace.
    pub fn meet<'a>(&'a self, cluster: &mut Cluster<'a>, needs: &[Need], scope: Option<&str>) -> Result<()> {
        let mut named = BTreeMap::<_, Vec<&Need>>::new();
        for need in needs {
            match (need.api_version.as_deref().zip(need.kind.as_deref()), &need.name) {
                (Some(kind), Some(_)) => named.entry((need.slot, kind)).or_default().push(need),
                (Some((api_version, kind)), None) => self.list_kind(cluster, need.slot, api_version, kind, None)?,
                (None, _) => {
                    for resource in Resource::listed_for(need.slot) {
                        let api_version = resource.api_versions.first().copied().unwrap_or_default();
                        self.list_kind(
                            cluster,
                            need.slot,
                            api_version,
                            resource.kind,
                            need.namespace.as_deref().or(scope),
                        )?;
                    }
                }
            }
        }
        for ((slot, (api_version, kind)), needs) in named {
            let endpoint = self.endpoint(api_version, kind)?;
            if let Some(endpoint) = endpoint.as_ref().filter(|endpoint| needs.len() > MOST_GETS && !endpoint.has_scale)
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
                let (namespace, name) = (need.namespace.as_deref(), need.name.as_deref().unwrap_or_default());
                if cluster.known_owner(namespace.unwrap_or_default(), api_version, kind, name).is_some() {
                    continue;
                }
                match endpoint.as_ref().map(|endpoint| self.object(endpoint, namespace, name)).transpose()?.flatten() {
                    Some(text) => cluster.supply(slot, Supply::Each(&[self.texts.push_get(text)]))?,
                    None => cluster.supply_not_found(need),
                }
            }
        }
        Ok(())
    }

    /// A custom kind keeps its replicas and selector where it likes, so they are taken from its `/scale`.
    fn object(&self, endpoint: &Endpoint, namespace: Option<&str>, name: &str) -> Result<Option<String>> {
        for path in endpoint.paths(namespace).map(|path| format!("{path}/{}", segment(name))) {
            let Some(text) = self.get(&path)? else { continue };
            let Some(scale) = endpoint.has_scale.then(|| self.get(&format!("{path}/scale"))).transpose()?.flatten()
            else {
                return Ok(Some(text));
            };
            let (mut object, mut scale): (Value, Value) = (json::read(&text)?, json::read(&scale)?);
            *entry(&mut object, &["spec", "replicas"]) =
                entry(&mut scale, &["spec", "replicas"]).as_i64().unwrap_or(0).into();
            *entry(&mut object, &["status", "selector"]) = entry(&mut scale, &["status", "selector"]).take();
            return Ok(Some(object.to_string()));
        }
        Ok(None)
    }
}
