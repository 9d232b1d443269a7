//! The identity of an object, which holds for every version of its API group.

use podballast_core::model::group_of;

/// Which object a manifest defines.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Definition {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub group: String,
}

impl Definition {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), name: name.into(), namespace: namespace.into(), group: group_of(api_version).into() }
    }
}
