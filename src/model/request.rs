//! An AdmissionRequest, as far as the rules read it.

use super::{Exempt, Object, Origin};
use crate::Error;
use crate::json::{Raw, Text};
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verb {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct GroupKind<'a> {
    #[serde(borrow)]
    pub group: Text<'a>,
    pub kind: Text<'a>,
}

impl GroupKind<'_> {
    pub fn is_pod(&self) -> bool {
        self.group.is_empty() && self.kind == "Pod"
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct User<'a> {
    #[serde(borrow)]
    pub username: Text<'a>,
    pub groups: Vec<Text<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    dry_run: Vec<String>,
}

/// Read from an AdmissionRequest, or from the AdmissionReview around one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", remote = "Self")]
pub struct Request<'a> {
    #[serde(borrow)]
    pub uid: Text<'a>,
    /// A string in a review, an object in a request.
    kind: Raw<'a>,
    pub sub_resource: Text<'a>,
    pub name: Text<'a>,
    pub namespace: Text<'a>,
    operation: Option<Verb>,
    pub user_info: User<'a>,
    pub object: Raw<'a>,
    old_object: Raw<'a>,
    dry_run: bool,
    options: Options,
    request: Option<Box<Request<'a>>>,
    #[serde(skip)]
    in_review: bool,
}

impl<'de: 'a, 'a> Deserialize<'de> for Request<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut outer = Self::deserialize(deserializer)?;
        Ok(outer.request.take().map_or(outer, |request| Self { in_review: true, ..*request }))
    }
}

impl<'a> Request<'a> {
    fn path(&self, field: &str) -> String {
        format!("request.{}{field}", if self.in_review { "request." } else { "" })
    }

    pub fn missing(&self, field: &str) -> Error {
        Error::at(self.path(field), "this field is required")
    }

    pub fn verb(&self) -> Result<Verb, Error> {
        self.operation.ok_or_else(|| self.missing("operation"))
    }

    pub fn kind(&self) -> Result<GroupKind<'a>, Error> {
        let kind: GroupKind<'a> = self.kind.read("").map_err(|error| error.under(&self.path("kind")))?;
        if kind.kind.is_empty() { Err(self.missing("kind")) } else { Ok(kind) }
    }

    /// Whether the request is about an object of this kind itself, and not one of its subresources.
    pub fn is_about(&self, group: &str, kind: &str) -> Result<bool, Error> {
        let about = self.kind()?;
        Ok(about.group == group && about.kind == kind && self.sub_resource.is_empty())
    }

    pub fn is_eviction(&self) -> bool {
        self.sub_resource == "eviction"
    }

    /// Whether the request is about a pod or one of its subresources. An eviction is about an Eviction.
    pub fn is_about_a_pod(&self) -> bool {
        self.kind().is_ok_and(|kind| kind.is_pod())
    }

    /// A host that gets no decision denies, except that it admits a pod's creation unplaced.
    pub fn is_pod_creation(&self) -> bool {
        self.operation == Some(Verb::Create) && self.is_about("", "Pod") == Ok(true)
    }

    pub fn object<Spec, Status>(&self) -> Result<Object<'a, Spec, Status>, Error>
    where
        Spec: Deserialize<'a> + Default,
        Status: Deserialize<'a> + Default,
    {
        self.embedded(self.object, if self.in_review { "request.request.object" } else { "request.object" })
    }

    pub fn old_object<Spec, Status>(&self) -> Result<Object<'a, Spec, Status>, Error>
    where
        Spec: Deserialize<'a> + Default,
        Status: Deserialize<'a> + Default,
    {
        self.embedded(self.old_object, if self.in_review { "request.request.oldObject" } else { "request.oldObject" })
    }

    fn embedded<Spec, Status>(&self, raw: Raw<'a>, path: &'static str) -> Result<Object<'a, Spec, Status>, Error>
    where
        Spec: Deserialize<'a> + Default,
        Status: Deserialize<'a> + Default,
    {
        if raw.is_absent() {
            return Err(Error::at(path, "this field is required"));
        }
        let mut object = Object::parse(raw.0, Origin::at(path))?;
        if object.namespace().is_empty() {
            object.metadata.namespace = self.namespace.clone();
        }
        Ok(object)
    }

    /// An Eviction can also ask for a dry run in its body, which the request's own flag does not show.
    pub fn is_dry_run(&self) -> Result<bool, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Eviction {
            delete_options: Options,
        }
        let eviction = if self.is_eviction() { self.object } else { Raw::default() };
        let eviction: Eviction = eviction.read("").map_err(|error| error.under(&self.path("object")))?;
        Ok(self.dry_run || !self.options.dry_run.is_empty() || !eviction.delete_options.dry_run.is_empty())
    }

    pub fn is_exempt(&self, exempt: &Exempt) -> bool {
        let User { username, groups } = &self.user_info;
        exempt.users.iter().any(|user| *username == user.as_str())
            || exempt.groups.iter().any(|exempt| groups.iter().any(|group| *group == exempt.as_str()))
    }
}
