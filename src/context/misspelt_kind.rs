//! Kinds that no rule reads, and that are probably meant to be one that they do.

use super::{RESOURCES, Resource, Slot};
use crate::model::group_of;
use crate::{Error, quoted};

/// Kinds of Kubernetes' groups `apps`, `batch` and `policy` that no rule reads.
const OTHER_KINDS: [&str; 2] = ["Eviction", "PodSecurityPolicy"];

/// What is wrong, and what to write instead. Passing over a misspelt budget or pod would make a drain look safe.
pub fn misspelt_kind(api_version: &str, kind: &str) -> Option<(Error, String)> {
    if Resource::of(api_version, kind).is_some() {
        return None;
    }
    let group = group_of(api_version);
    let is_rule = |resource: &Resource| matches!(resource.slot, Slot::Budgets | Slot::Spreads);
    // Other projects have kinds called Deployment or Node, and `extensions` once had the workloads.
    let is_misplaced = |resource: &&Resource| {
        resource.kind == kind && (is_rule(resource) || !(group.contains('.') || group == "extensions"))
    };
    if let Some(meant) = RESOURCES.iter().find(is_misplaced) {
        let error = Error::at("apiVersion", format!("{kind} is not in the API group of {}", quoted(api_version)));
        return Some((error, format!("write {}", meant.api_versions.last()?)));
    }
    let lower = kind.to_ascii_lowercase();
    let is_close = |resource: &&Resource| {
        (resource.group() == group || is_rule(resource))
            && lower.len().abs_diff(resource.kind.len()) <= 2
            && strsim::osa_distance(&lower, &resource.kind.to_ascii_lowercase()) <= 2
    };
    let fix = match RESOURCES.iter().find(is_close) {
        Some(meant) => format!("write {}", meant.kind),
        None if matches!(group, "apps" | "batch" | "policy") && !OTHER_KINDS.contains(&kind) => {
            "write the kind's full name".into()
        }
        None => return None,
    };
    Some((Error::at("kind", format!("{} is not a kind of {}", quoted(kind), quoted(api_version))), fix))
}
