//! Kubewarden's host calls.

use crate::error::PolicyError;
use podballast_core::context::Resource;
use podballast_core::json;
use serde::{Deserialize, Serialize};

pub enum Found {
    Text(Vec<u8>),
    NoObject,
    /// This version of the kind is not served.
    NoResource,
}

/// A get if it has a `name`, and otherwise a list. Each distinct list starts a watch that is never stopped.
#[derive(Default, Serialize)]
pub struct Query<'q> {
    pub api_version: &'q str,
    pub kind: &'q str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<&'q str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'q str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disable_cache: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_masks: Option<Vec<String>>,
}

impl Query<'_> {
    pub fn send(&self) -> Result<Found, PolicyError> {
        let operation = match (self.name, self.namespace) {
            (Some(_), _) => "get_resource",
            (None, Some(_)) => "list_resources_by_namespace",
            (None, None) => "list_resources_all",
        };
        let cause = match call(operation, self) {
            Ok(text) => return Ok(Found::Text(text)),
            Err(cause) => cause,
        };
        // The host reports failures only as text.
        let resource = format!("{} {}", self.api_version, self.kind);
        if cause.contains("has not been granted access") {
            Err(PolicyError::NotGranted { resource })
        } else if cause.contains(&format!("Cannot find {}/{} named", self.api_version, self.kind)) {
            Ok(Found::NoObject)
        } else if is_not_served(&cause) {
            Ok(Found::NoResource)
        } else {
            Err(PolicyError::Api { resource, cause })
        }
    }
}

/// The ServiceAccount that the policy server runs as.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceAccount {
    namespace: String,
    name: String,
}

impl ServiceAccount {
    /// Fails unless RBAC lets it list and watch the resource. The host keeps each answer for 5 s, so the question names
    /// the namespace: an old answer about them all would let a first list through after the right was taken away.
    pub fn check(&self, resource: &Resource, namespace: Option<&str>) -> Result<(), PolicyError> {
        #[derive(Deserialize)]
        struct Answer {
            allowed: bool,
        }
        let user = format!("system:serviceaccount:{}:{}", self.namespace, self.name);
        let groups =
            ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{}", self.namespace)];
        let api_version = resource.api_versions.first().copied().unwrap_or_default();
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let failed = |cause| PolicyError::Api { resource: format!("{api_version} {}", resource.kind), cause };
        for verb in ["list", "watch"] {
            let attributes =
                serde_json::json!({"group": group, "resource": resource.plural, "namespace": namespace, "verb": verb});
            let review = serde_json::json!({"user": user, "groups": groups, "resource_attributes": attributes});
            let question = serde_json::json!({"subject_access_review": review, "disable_cache": false});
            let answer = call("can_i", &question).map_err(failed)?;
            if !json::read::<Answer>(json::utf8(&answer)?)?.allowed {
                return Err(failed(format!("{} is forbidden: User {user} cannot {verb} them", resource.plural)));
            }
        }
        Ok(())
    }
}

fn call(operation: &str, question: &impl Serialize) -> Result<Vec<u8>, String> {
    let answer = wapc_guest::host_call("kubewarden", "kubernetes", operation, json::write(question).as_bytes());
    // A backtrace may follow the first line.
    answer.map_err(|cause| cause.to_string().lines().next().unwrap_or_default().to_owned())
}

/// The host says "error finding resource" for any failure of discovery, an outage included. So only a 404 from the API
/// server, or a group that was read and lacks the kind, shows that the kind does not exist.
fn is_not_served(cause: &str) -> bool {
    let Some((_, rest)) = cause.split_once("error finding resource") else {
        return cause.contains("Cannot find resource");
    };
    let signs = ["404 page not found", "code: 404", "could not find the requested resource"];
    rest.split_once(": ").is_some_and(|(_, why)| {
        signs.iter().any(|sign| why.contains(sign)) || (why.starts_with("ApiError") && why.contains("NotFound"))
    })
}
