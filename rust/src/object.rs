//! Kubernetes objects, as the API server returns them.

use crate::error::Error;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::sync::Arc;

/// The JSON of one Kubernetes object. Cloning it is cheap. The rules read only the fields that they need, when a call
/// is answered.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Object(Arc<RawValue>);

impl Object {
    /// An object from its JSON, which must have its `apiVersion` and `kind`.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        serde_json::from_str(text).map_err(|error| Error::at("", error))
    }

    /// The items of a list as the API server returns it. Items that lack their kind get it from the list.
    ///
    /// ```
    /// let list = r#"{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "node-1"}}]}"#;
    /// let nodes = podballast::Object::from_list_json(list)?;
    /// assert!(nodes[0].as_json().contains(r#""kind":"Node""#));
    /// # Ok::<(), podballast::Error>(())
    /// ```
    pub fn from_list_json(text: &str) -> Result<Vec<Self>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct List {
            api_version: String,
            kind: String,
            #[serde(default)]
            metadata: Paging,
            items: Option<Vec<Map<String, Value>>>,
        }
        #[derive(Default, Deserialize)]
        struct Paging {
            r#continue: Option<String>,
        }
        let list: List = serde_json::from_str(text).map_err(|error| Error::at("", error))?;
        // Neither a `Status` nor a first page may pass for a whole list.
        let kind = list.kind.strip_suffix("List").ok_or_else(|| Error::at("kind", "expected a list"))?;
        if list.metadata.r#continue.is_some_and(|token| !token.is_empty()) {
            return Err(Error::at("metadata.continue", "this is one page of a list; list without a limit"));
        }
        let with_kind = |mut item: Map<String, Value>| {
            item.entry("apiVersion").or_insert_with(|| list.api_version.as_str().into());
            item.entry("kind").or_insert_with(|| kind.into());
            Self::from_serialize(&item)
        };
        list.items.into_iter().flatten().map(with_kind).collect()
    }

    /// An object from any type that serializes as one, such as a custom resource or a `serde_json::Value`.
    pub fn from_serialize(object: &impl Serialize) -> Result<Self, Error> {
        Self::from_json(&serde_json::to_string(object).map_err(|error| Error::at("", error))?)
    }

    /// An object from one of `k8s-openapi`'s types, which always write their kind.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::Node;
    /// use podballast::{Context, Object, Slot};
    ///
    /// let mut node = Node::default();
    /// node.metadata.name = Some("node-1".into());
    /// let mut context = Context::new(std::time::SystemTime::now());
    /// context.set(Slot::Nodes, [Object::from_resource(&node)?]);
    /// # Ok::<(), podballast::Error>(())
    /// ```
    #[cfg(feature = "k8s-openapi")]
    pub fn from_resource(resource: &(impl k8s_openapi::Resource + Serialize)) -> Result<Self, Error> {
        Self::from_serialize(resource)
    }

    /// The object's JSON.
    pub fn as_json(&self) -> &str {
        self.0.get()
    }
}

/// Objects are equal if their JSON is the same text.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json()
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        if json.get().starts_with('{') { Ok(Self(json.into())) } else { Err(de::Error::custom("expected an object")) }
    }
}

records! {
    /// Names an object in a known namespace. References match by group, kind and name, never by version.
    #[derive(Eq)]
    pub struct Reference {
        /// Such as `apps/v1`.
        pub api_version: String,
        /// Such as `Deployment`.
        pub kind: String,
        /// The object's name.
        pub name: String,
    }
}

impl Reference {
    /// A reference from its three parts.
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), name: name.into() }
    }
}
