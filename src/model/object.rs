//! Narrow views of Kubernetes objects: only the fields that a rule reads, borrowed from the input.

use super::{Reference, StringMap, Time, WorkloadKind, group_of, title};
use crate::Error;
use crate::json::{self, GroupKey, Inherit, Raw, Shared, Spanned, Text};
use serde::{Deserialize, Deserializer};
use std::sync::Arc;

/// An object whose `spec` and `status` are read as `Spec` and `Status`; by default they are left as text.
#[derive(Debug, Clone, Default)]
pub struct Object<'a, Spec = Raw<'a>, Status = Raw<'a>> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub metadata: Metadata<'a>,
    pub spec: Spec,
    pub status: Status,
    /// The whole object, for the rules that read further fields of a few objects.
    pub text: &'a str,
    pub origin: Origin,
}

/// Where an object stands in the input.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    pub field: &'static str,
    pub index: Option<u32>,
}

impl Origin {
    pub const fn at(field: &'static str) -> Self {
        Self { field, index: None }
    }

    pub fn path(self) -> String {
        self.index.map_or_else(|| self.field.into(), |index| format!("{}[{index}]", self.field))
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub generate_name: GroupKey<Text<'a>>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Shared<StringMap<'a>>,
    pub annotations: Shared<StringMap<'a>>,
    pub owner_references: Shared<Controller<'a>>,
}

impl<'a> Metadata<'a> {
    pub fn controller(&self) -> Option<&OwnerReference<'a>> {
        self.owner_references.0.as_deref()
    }
}

/// Of the owner references, only the controller is ever followed.
#[derive(Debug, Clone, Default)]
pub struct Controller<'a>(pub Option<Arc<OwnerReference<'a>>>);

impl<Spec, Status: Inherit> Inherit for Object<'_, Spec, Status> {
    fn inherit<'e>(&mut self, earlier: impl Fn(usize) -> Option<&'e Self>)
    where
        Self: 'e,
    {
        self.metadata.labels.inherit(|item| Some(&earlier(item)?.metadata.labels));
        self.metadata.annotations.inherit(|item| Some(&earlier(item)?.metadata.annotations));
        self.metadata.owner_references.inherit(|item| Some(&earlier(item)?.metadata.owner_references));
        self.status.inherit(|item| Some(&earlier(item)?.status));
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference<'a> {
    #[serde(borrow)]
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
    pub controller: bool,
}

impl OwnerReference<'_> {
    pub fn workload_kind(&self) -> WorkloadKind {
        WorkloadKind::of(&self.api_version, &self.kind)
    }

    pub fn reference(&self) -> Reference {
        Reference::new(&self.api_version, &self.kind, &self.name)
    }

    /// Whether `user` is the controller that scales and updates workloads of this kind.
    pub fn is_run_by(&self, user: &str) -> bool {
        let account = match self.workload_kind() {
            WorkloadKind::Deployment | WorkloadKind::Job | WorkloadKind::CronJob | WorkloadKind::Custom => {
                return false;
            }
            _ if group_of(&self.api_version) == "apps.kruise.io" => {
                return user.starts_with("system:serviceaccount:") && user.ends_with(":kruise-manager");
            }
            WorkloadKind::ReplicaSet => "replicaset-controller",
            WorkloadKind::ReplicationController => "replication-controller",
            WorkloadKind::DaemonSet => "daemon-set-controller",
            _ => "statefulset-controller",
        };
        // Kubernetes' controllers may run without credentials of their own.
        user == "system:kube-controller-manager"
            || user.strip_prefix("system:serviceaccount:kube-system:") == Some(account)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Controller<'a> {
    fn deserialize<D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        let references = Vec::<OwnerReference<'a>>::deserialize(list)?;
        Ok(Self(references.into_iter().find(|reference| reference.controller).map(Arc::new)))
    }
}

impl<'de: 'a, 'a, Spec, Status> Deserialize<'de> for Object<'a, Spec, Status>
where
    Spec: Deserialize<'de> + Default,
    Status: Deserialize<'de> + Default,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Fields<'a, Spec: Default, Status: Default> {
            #[serde(borrow)]
            api_version: Text<'a>,
            kind: Text<'a>,
            metadata: Metadata<'a>,
            spec: Spec,
            status: Status,
        }
        let Spanned(Fields { api_version, kind, metadata, spec, status }, text) = Spanned::deserialize(deserializer)?;
        Ok(Self { api_version, kind, metadata, spec, status, text, origin: Origin::default() })
    }
}

impl<'a, Spec: Deserialize<'a> + Default, Status: Deserialize<'a> + Default> Object<'a, Spec, Status> {
    pub fn parse(text: &'a str, origin: Origin) -> Result<Self, Error> {
        let object: Self = json::read(text).map_err(|error| error.under(&origin.path()))?;
        Ok(Self { origin, ..object })
    }
}

impl<'a, Spec, Status> Object<'a, Spec, Status> {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn reference(&self) -> Reference {
        Reference::new(&self.api_version, &self.kind, self.name())
    }

    /// `Kind namespace/name`, for messages.
    pub fn title(&self) -> String {
        title(&self.kind, self.namespace(), self.name())
    }

    /// Gives an error that is relative to this object its full path.
    pub fn locate(&self, error: Error) -> Error {
        error.under(&self.origin.path())
    }

    /// Reads the whole object again, through another view.
    pub fn view<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        json::read(self.text).map_err(|error| self.locate(error))
    }

    /// Reads `spec` again, through another view.
    pub fn spec_view<T: Deserialize<'a> + Default>(&self) -> Result<T, Error> {
        self.view::<Parts<'a>>()?.spec.read("spec").map_err(|error| self.locate(error))
    }

    /// Reads `status` again, through another view.
    pub fn status_view<T: Deserialize<'a> + Default>(&self) -> Result<T, Error> {
        self.view::<Parts<'a>>()?.status.read("status").map_err(|error| self.locate(error))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parts<'a> {
    #[serde(borrow)]
    spec: Raw<'a>,
    status: Raw<'a>,
}

impl Reference {
    pub fn names<Spec, Status>(&self, object: &Object<'_, Spec, Status>) -> bool {
        self.is(&object.api_version, &object.kind, object.name())
    }

    /// Whether the object's name or one of its labels holds this name as a whole word. Operators mark their pods so.
    pub fn is_mentioned_by<Spec, Status>(&self, object: &Object<'_, Spec, Status>) -> bool {
        let as_words = |text: &str| format!("-{}-", text.replace(['.', '_'], "-"));
        let name = as_words(&self.name);
        let mut texts = object.metadata.labels.iter().map(|(_, value)| value).chain([object.name()]);
        texts.any(|text| as_words(text).contains(&name))
    }

    pub fn matches(&self, reference: &OwnerReference<'_>) -> bool {
        self.is(&reference.api_version, &reference.kind, &reference.name)
    }
}
