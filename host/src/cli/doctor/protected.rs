//! Finds the objects of every kind that carry the protection label.

use super::report::{Outcome, Report};
use crate::client::{Api, Endpoint, Result};
use futures::future::join_all;
use podballast_core::model::{group_of, some_of};
use podballast_core::rules::protection::LABEL;

pub struct Labelled {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub text: String,
}

/// The kinds that cannot be listed are reported.
pub async fn find(api: &Api, namespace: Option<&str>, report: &mut Report) -> Result<Vec<Labelled>> {
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    for api_version in api.api_versions().await? {
        let Ok(mut kinds) = api.deletable_kinds(&api_version).await else {
            unread.push(api_version);
            continue;
        };
        kinds.retain(|(_, endpoint)| namespace.is_none() || endpoint.is_namespaced);
        let list = async |(kind, endpoint): &(String, Endpoint)| {
            let mut objects = Vec::new();
            let labelled = |text: &str| Labelled {
                group: group_of(&api_version).into(),
                kind: kind.clone(),
                plural: endpoint.plural.clone(),
                text: text.into(),
            };
            let listed = api.list(endpoint, namespace, LABEL, |page| {
                objects.extend(page.items.0.iter().map(|item| labelled(item.0)))
            });
            listed.await.map(|_| objects).map_err(|_| endpoint.plural.clone())
        };
        for listed in join_all(kinds.iter().map(list)).await {
            listed.map_or_else(|plural| unread.push(plural), |objects| found.extend(objects));
        }
    }
    if !unread.is_empty() {
        report.add("labels", Outcome::Unknown, format!("these could not be listed: {}", some_of(unread)));
    }
    Ok(found)
}
