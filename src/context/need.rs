//! What an operation says when it cannot go on: what to fetch, or what is wrong.

use super::{Resource, Slot};
use crate::Error;
use crate::model::{Reference, Sort, WorkloadKind};
use serde::{Deserialize, Serialize};

/// Something to fetch before calling again. With a `name` it is one uncached GET; without, the whole slot.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "NeedJson", inline))]
#[serde(rename_all = "camelCase", into = "NeedJson")]
pub struct Need {
    pub slot: Slot,
    /// Absent for the whole cluster.
    pub namespace: Option<String>,
    pub api_version: Option<String>,
    pub kind: Option<String>,
    pub name: Option<String>,
}

/// Something to fetch before calling again. With a `name` it is one uncached GET; without, a list of each of `kinds`.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Need"))]
#[serde(rename_all = "camelCase")]
pub(crate) struct NeedJson {
    slot: Slot,
    /// Absent for the whole cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// What to list. A kind with two versions stands twice, newest first; the first that is served is enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    kinds: Option<Vec<ListedKind>>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct ListedKind {
    api_version: String,
    kind: String,
}

impl From<Need> for NeedJson {
    fn from(need: Need) -> Self {
        let mut kinds = Vec::new();
        for (api_versions, kind) in need.kinds().into_iter().filter(|_| need.name.is_none()) {
            kinds.extend(api_versions.into_iter().map(|v| ListedKind { api_version: v.into(), kind: kind.into() }));
        }
        let Need { slot, namespace, api_version, kind, name } = need;
        Self { slot, namespace, api_version, kind, name, kinds: Some(kinds).filter(|kinds| !kinds.is_empty()) }
    }
}

impl Need {
    pub fn list(slot: Slot, namespace: Option<&str>) -> Self {
        let namespace = namespace.filter(|namespace| !namespace.is_empty()).map(Into::into);
        Self { slot, namespace, api_version: None, kind: None, name: None }
    }

    pub fn object(slot: Slot, namespace: &str, Reference { api_version, kind, name }: Reference) -> Self {
        Self { api_version: Some(api_version), kind: Some(kind), name: Some(name), ..Self::list(slot, Some(namespace)) }
    }

    /// The kinds that meet the need, each with the versions to try in turn.
    pub fn kinds(&self) -> Vec<(Vec<&str>, &str)> {
        match self.api_version.as_deref().zip(self.kind.as_deref()) {
            Some((api_version, kind)) => vec![(vec![api_version], kind)],
            None => Resource::listed_for(self.slot).map(|row| (row.api_versions.to_vec(), row.kind)).collect(),
        }
    }

    fn is_listed_owner(&self) -> bool {
        let kind = self.api_version.as_deref().zip(self.kind.as_deref());
        self.slot == Slot::Owners && kind.is_some_and(|(version, kind)| WorkloadKind::of(version, kind).is_listed())
    }
}

impl std::fmt::Display for Need {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.kind, &self.name, self.namespace.as_deref()) {
            (Some(kind), Some(name), namespace) => {
                f.write_str(&crate::model::title(kind, namespace.unwrap_or_default(), name))
            }
            (Some(kind), None, _) => write!(f, "the {kind} objects"),
            (None, _, Some(namespace)) => write!(f, "the {} of namespace {namespace}", self.slot.name()),
            (None, _, None) => write!(f, "the {}", self.slot.name()),
        }
    }
}

/// Why there is no result yet.
#[derive(Debug, Clone)]
pub enum LookupError {
    Needs(Vec<Need>),
    Error(Error),
}

pub type Lookup<T> = Result<T, LookupError>;

impl From<Error> for LookupError {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Need> for LookupError {
    fn from(need: Need) -> Self {
        Self::Needs(vec![need])
    }
}

impl LookupError {
    /// Joins the needs of two lookups. An error comes before any need, since fetching would not cure it.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Needs(mut needs), Self::Needs(more)) => {
                needs.extend(more);
                Self::Needs(needs)
            }
            (error @ Self::Error(_), _) | (_, error @ Self::Error(_)) => error,
        }
    }

    /// Sorts the needs, and drops the repeated ones and the owners that a requested list will bring.
    #[must_use]
    pub fn tidy(self) -> Self {
        let Self::Needs(mut needs) = self else { return self };
        if needs.iter().any(|need| need.slot == Slot::Owners && need.name.is_none()) {
            needs.retain(|need| !need.is_listed_owner());
        }
        needs.arrange();
        needs.dedup();
        Self::Needs(needs)
    }
}

/// Two lookups, or everything that they lack.
pub fn both<A, B>(a: Lookup<A>, b: Lookup<B>) -> Lookup<(A, B)> {
    match (a, b) {
        (Ok(a), Ok(b)) => Ok((a, b)),
        (Err(a), Err(b)) => Err(a.and(b)),
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}

/// Many lookups, or everything that they lack.
pub fn all<T>(lookups: impl IntoIterator<Item = Lookup<T>>) -> Lookup<Vec<T>> {
    let mut found = Ok(Vec::new());
    for lookup in lookups {
        found = both(found, lookup).map(|(mut values, value)| {
            values.push(value);
            values
        });
    }
    found
}
