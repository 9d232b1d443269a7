//! The first fields of a document, which show whether it is a Kubernetes object, and of which kind.

use podballast_core::context::{RESOURCES, Resource, Slot};
use podballast_core::json::{Raw, Text};
use podballast_core::model::group_of;
use podballast_core::rules::budget::Scope;
use podballast_core::{Error, quoted};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head<'a> {
    #[serde(borrow)]
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub metadata: Metadata<'a>,
    pub items: Raw<'a>,
    pub spec: Raw<'a>,
}

/// An object's names, and a list's place among its pages.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub generate_name: Raw<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Raw<'a>,
    pub r#continue: Text<'a>,
    pub remaining_item_count: Option<usize>,
}

impl Head<'_> {
    pub fn has_items(&self) -> bool {
        self.items.0.starts_with('[')
    }

    pub fn is_list(&self) -> bool {
        self.kind.ends_with("List") && (self.has_items() || self.metadata.name.is_empty())
    }
}

/// Kinds of Kubernetes' groups `apps`, `batch` and `policy` that no rule reads.
const OTHER_KINDS: [&str; 2] = ["Eviction", "PodSecurityPolicy"];

/// Fails for a kind that no rule reads and that is probably meant to be one that they do. Passing over a misspelt
/// budget or pod would make a drain look safe.
pub fn check_spelling(api_version: &str, kind: &str) -> Result<(), Error> {
    let group = group_of(api_version);
    let is_rule = |resource: &Resource| matches!(resource.slot, Slot::Budgets | Slot::Spreads);
    let is_misplaced = |resource: &Resource| {
        // Other projects have kinds called Deployment or Node, and `extensions` once had the workloads.
        resource.kind == kind && (is_rule(resource) || !(group.contains('.') || group == "extensions"))
    };
    if RESOURCES.iter().any(is_misplaced) {
        return Err(Error::at("apiVersion", format!("{kind} is not in the API group of {}", quoted(api_version))));
    }
    let lower = kind.to_ascii_lowercase();
    let is_close = |resource: &&Resource| {
        (resource.group() == group || is_rule(resource))
            && strsim::osa_distance(&lower, &resource.kind.to_ascii_lowercase()) <= 2
    };
    let advice = match RESOURCES.iter().find(is_close) {
        Some(meant) => format!("; write {}", meant.kind),
        None if matches!(group, "apps" | "batch" | "policy") && !OTHER_KINDS.contains(&kind) => String::new(),
        None => return Ok(()),
    };
    Err(Error::at("kind", format!("{} is not a kind of {}{advice}", quoted(kind), quoted(api_version))))
}

/// Fails for a budget whose namespace or selector no pod could have. It would cover nothing, and so go unnoticed.
pub fn check_reach(budget: &Head<'_>) -> Result<(), Error> {
    let namespace = &budget.metadata.namespace;
    if !namespace.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-') {
        return Err(Error::at("metadata.namespace", format!("{} is not a valid namespace", quoted(namespace))));
    }
    let Scope { selector, .. } = budget.spec.read("spec")?;
    selector.map_or(Ok(()), |selector| selector.check("spec.selector"))
}
