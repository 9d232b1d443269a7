//! Where the API server keeps a kind.

use kube::Resource as _;
use kube::core::{ApiResource, DynamicObject, Request};
use podballast_core::context::Resource;

pub struct Endpoint {
    /// To be tried in turn.
    pub(super) api_versions: Vec<String>,
    pub plural: String,
    pub is_namespaced: bool,
    pub has_scale: bool,
}

impl From<&Resource> for Endpoint {
    fn from(resource: &Resource) -> Self {
        Self {
            api_versions: resource.api_versions.iter().map(|version| (*version).into()).collect(),
            plural: resource.plural.into(),
            is_namespaced: resource.slot.is_namespaced(),
            has_scale: false,
        }
    }
}

impl Endpoint {
    pub fn collections(&self, namespace: Option<&str>) -> impl Iterator<Item = Request> {
        let namespace = namespace.filter(|_| self.is_namespaced);
        self.api_versions.iter().map(move |version| collection(version, namespace, &self.plural))
    }
}

pub fn api_resource(api_version: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let [group, version, api_version, plural] = [group, version, api_version, plural].map(String::from);
    ApiResource { group, version, api_version, kind: String::new(), plural }
}

/// Builds the requests about the objects of one kind.
pub fn collection(api_version: &str, namespace: Option<&str>, plural: &str) -> Request {
    Request::new(DynamicObject::url_path(&api_resource(api_version, plural), namespace))
}

pub fn definitions() -> Request {
    collection("apiextensions.k8s.io/v1", None, "customresourcedefinitions")
}
