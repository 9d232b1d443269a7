//! Whether podballast's service account may do what a replica needs. A replica that lacks a right may never turn ready, so
//! the API server is asked.

use super::report::Outcome;
use crate::client::{Api, Result, collection};
use crate::serve::NAME;
use futures::future::try_join_all;
use podballast_core::json;
use podballast_core::model::some_of;
use podballast_core::ops::writing::Cache;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Mode {
    pub is_audit: bool,
    pub is_controller_only: bool,
}

/// A verb, an API group and a resource.
type Right = (&'static str, &'static str, &'static str);

const ADMISSION: &str = "admissionregistration.k8s.io";
const LEASES: &str = "coordination.k8s.io";

fn needed(Mode { is_audit, is_controller_only }: Mode) -> Vec<Right> {
    let watched = Cache::new([]).kinds.into_iter().map(|kind| (kind.resource.group(), kind.resource.plural));
    let watched =
        watched.chain([(ADMISSION, "validatingwebhookconfigurations"), (ADMISSION, "mutatingwebhookconfigurations")]);
    let mut rights: Vec<Right> =
        watched.flat_map(|(group, plural)| ["list", "watch"].map(|verb| (verb, group, plural))).collect();
    rights.push(("get", "", "pods"));
    if !is_audit {
        rights.extend([
            ("patch", "policy.kruise.io", "podunavailablebudgets/status"),
            ("patch", "apps.kruise.io", "workloadspreads/status"),
            ("patch", "", "pods"),
            ("delete", "", "pods"),
            ("create", "", "events"),
            ("create", "", "pods/eviction"),
            ("get", LEASES, "leases"),
            ("update", LEASES, "leases"),
        ]);
    }
    if !is_controller_only {
        rights
            .extend([("patch", ADMISSION, "validatingwebhookconfigurations"), ("list", "", "persistentvolumeclaims")]);
    }
    if !is_audit && !is_controller_only {
        rights.extend([
            ("patch", ADMISSION, "mutatingwebhookconfigurations"),
            ("patch", "policy", "poddisruptionbudgets/status"),
        ]);
    }
    rights
}

pub async fn check(api: &Api, namespace: &str, account: &str, mode: Mode) -> Result<(Outcome, String)> {
    let user = format!("system:serviceaccount:{namespace}:{account}");
    let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
    let lacks = async |(verb, group, path): Right| -> Result<Option<String>> {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let attributes = json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": (group == LEASES).then_some(namespace), "name": matches!(group, LEASES | ADMISSION).then_some(NAME),
        });
        let review = json!({"spec": {"user": user, "groups": groups, "resourceAttributes": attributes}});
        let reviews = collection("authorization.k8s.io/v1", None, "subjectaccessreviews");
        let answer: Value =
            json::read(&api.send(reviews.create(&Default::default(), review.to_string().into())).await?)?;
        let name = format!("{verb} {path}{}{group}", if group.is_empty() { "" } else { " of " });
        Ok((answer.pointer("/status/allowed") != Some(&Value::Bool(true))).then_some(name))
    };
    let missing: Vec<String> = try_join_all(needed(mode).into_iter().map(lacks)).await?.into_iter().flatten().collect();
    Ok(match missing.is_empty() {
        true => (Outcome::Ok, format!("{user} has all that it needs")),
        false => (Outcome::Problem, format!("{user} may not {}", some_of(missing))),
    })
}
