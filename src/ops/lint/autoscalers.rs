//! The autoscalers of a namespace, as far as they can be read.

use super::Report;
use crate::context::{Autoscaler as Reader, Cluster};
use crate::model::Reference;
use std::collections::BTreeMap;

pub(super) struct Autoscaler {
    pub reference: Reference,
    /// The fewest pods that it runs while it runs any. `None` if that is a variable, or invalid.
    pub minimum: Option<i64>,
    pub maximum: Option<i64>,
    pub minimum_field: &'static str,
}

/// By the kind and name of their targets.
pub(super) fn by_target(
    cluster: &Cluster<'_>,
    namespace: &str,
    report: &mut Report,
) -> BTreeMap<(String, String), Autoscaler> {
    let mut found = BTreeMap::new();
    for object in cluster.autoscalers.iter().flat_map(|listing| listing.within(Some(namespace))) {
        let mut invalid = |error: &crate::Error| report.invalid(object, error);
        let Ok(target) = Reader::target(object).inspect_err(&mut invalid) else { continue };
        let (is_keda, [minimum_field, _]) = (Reader::is_keda(object), Reader::fields(object));
        let autoscaler = Autoscaler {
            reference: Reference {
                kind: if is_keda { "ScaledObject" } else { "HorizontalPodAutoscaler" }.into(),
                ..object.reference()
            },
            minimum: Reader::minimum(object).inspect_err(&mut invalid).ok(),
            maximum: Reader::maximum(object).inspect_err(&mut invalid).ok().flatten(),
            minimum_field,
        };
        if is_keda || !found.contains_key(&target) {
            found.insert(target, autoscaler);
        }
    }
    found
}
