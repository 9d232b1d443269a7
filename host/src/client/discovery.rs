//! Which kinds the API server serves, and where.

use super::{Api, Endpoint, Error, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList};
use kube::core::Request;
use podballast_core::context::Resource;
use podballast_core::json;
use podballast_core::model::group_of;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Discovery {
    group_version: String,
    resources: Vec<Served>,
}

#[derive(Deserialize)]
struct Served {
    name: String,
    kind: String,
    namespaced: bool,
    #[serde(default)]
    verbs: Vec<String>,
}

impl Discovery {
    fn endpoint(&self, served: &Served) -> Endpoint {
        Endpoint {
            api_versions: vec![self.group_version.clone()],
            plural: served.name.clone(),
            is_namespaced: served.namespaced,
            has_scale: self.resources.iter().any(|other| other.name == format!("{}/scale", served.name)),
        }
    }
}

impl Api {
    /// `None` if the cluster does not serve the kind.
    pub async fn endpoint(&self, api_version: &str, kind: &str) -> Result<Option<Endpoint>> {
        if let Some(resource) = Resource::of(api_version, kind) {
            return Ok(Some(resource.into()));
        }
        // The text comes from an object in the cluster, and must not lead to another path.
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        let group = group_of(api_version);
        let (parent, versions) = match group {
            "" => ("/api".to_owned(), vec!["v1".to_owned()]),
            _ if !is_name(group) => return Ok(None),
            _ => (format!("/apis/{group}"), self.versions_of(group).await?),
        };
        // A reference matches by group and kind, and may name a version that is no longer served.
        let (named, others): (Vec<_>, Vec<_>) =
            versions.into_iter().partition(|one| api_version.ends_with(&format!("/{one}")));
        for version in named.into_iter().chain(others) {
            let Some(text) = self.get(&Request::new(&parent), &version).await? else { continue };
            let discovery: Discovery = json::read(&text)?;
            if let Some(served) = discovery.resources.iter().find(|one| one.kind == kind && !one.name.contains('/')) {
                return Ok(Some(discovery.endpoint(served)));
            }
        }
        Ok(None)
    }

    /// The versions in which an API group is served, the preferred one first.
    async fn versions_of(&self, group: &str) -> Result<Vec<String>> {
        let Some(text) = self.get(&Request::new("/apis"), group).await? else { return Ok(Vec::new()) };
        let APIGroup { versions, .. } = serde_json::from_str(&text).map_err(Error::transport)?;
        Ok(versions.into_iter().map(|served| served.version).collect())
    }

    /// The preferred version of every API group.
    pub async fn api_versions(&self) -> Result<Vec<String>> {
        let text = self.send(Request::new("/apis").list(&Default::default())).await?;
        let APIGroupList { groups } = serde_json::from_str(&text).map_err(Error::transport)?;
        let preferred = groups.into_iter().filter_map(|group| Some(group.preferred_version?.group_version));
        Ok(preferred.chain(["v1".into()]).collect())
    }

    /// The kinds of one of [`Self::api_versions`] whose objects can be listed and deleted.
    pub async fn deletable_kinds(&self, api_version: &str) -> Result<Vec<(String, Endpoint)>> {
        let root = if api_version == "v1" { "/api" } else { "/apis" };
        let text = self.send(Request::new(format!("{root}/{api_version}")).list(&Default::default())).await?;
        let discovery: Discovery = json::read(&text)?;
        let can = |served: &&Served| ["list", "delete"].iter().all(|verb| served.verbs.iter().any(|own| own == verb));
        Ok(discovery.resources.iter().filter(can).map(|one| (one.kind.clone(), discovery.endpoint(one))).collect())
    }
}
