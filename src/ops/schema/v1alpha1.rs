//! A budget or spread in the fields of v1alpha1, which are all that Kruise's own definitions keep of that version.

use crate::model::LabelSelector;
use crate::model::patch::entry;
use crate::rules::budget::options::IGNORED_PODS;
use crate::rules::budget::{OPERATIONS_ANNOTATION, TOTAL_ANNOTATION};
use crate::{Error, json};
use serde_json::Value;

/// Moves each v1beta1 field to the field or annotation that means the same. Where both are set, the rules follow the
/// v1beta1 field, so that one is kept.
pub fn to_v1alpha1(object: &mut Value) -> Result<(), Error> {
    let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) else { return Ok(()) };
    let subsets = spec.get_mut("subsets").and_then(Value::as_array_mut).into_iter().flatten();
    for subset in subsets.filter_map(Value::as_object_mut) {
        for (beta, alpha) in [
            ("requiredNodeSelector", "requiredNodeSelectorTerm"),
            ("preferredNodeSelector", "preferredNodeSelectorTerms"),
        ] {
            let value = subset.remove(beta);
            subset.extend(value.map(|value| (alpha.into(), value)));
        }
    }
    let mut take = |field: &str| spec.remove(field).map_or(String::new(), |value| value.to_string());
    let operations: Vec<String> = json::Raw(&take("protectOperations")).read("spec.protectOperations")?;
    let total: Option<i32> = json::Raw(&take("protectTotalReplicas")).read("spec.protectTotalReplicas")?;
    let ignored: LabelSelector = json::Raw(&take("ignoredPodSelector")).read("spec.ignoredPodSelector")?;
    ignored.check("spec.ignoredPodSelector")?;
    let total = total.filter(|total| *total > 0).map_or(String::new(), |total| total.to_string());
    for (key, value) in
        [(OPERATIONS_ANNOTATION, operations.join(",")), (TOTAL_ANNOTATION, total), (IGNORED_PODS, ignored.to_string())]
    {
        if !value.is_empty() {
            *entry(object, &["metadata", "annotations", key]) = value.into();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Object;
    use crate::rules::budget::Budget;
    use crate::testing::{budget, view};
    use serde_json::json;

    #[test]
    fn a_budget_means_the_same_without_its_v1beta1_fields() {
        let ignored = json!({
            "matchLabels": {"role": "canary"},
            "matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["a", "b"]}],
        });
        let before = budget(
            "web",
            json!({
                "selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 1,
                "protectOperations": ["EVICT", "RESIZE"], "protectTotalReplicas": 7, "ignoredPodSelector": ignored,
            }),
        );
        let mut after = before.clone();
        to_v1alpha1(&mut after).unwrap();
        assert_eq!(Vec::from_iter(after["spec"].as_object().unwrap().keys()), ["maxUnavailable", "selector"]);
        let [before, after]: [Object<'_>; 2] = [view(&before), view(&after)];
        let [before, after] = [&before, &after].map(|object| Budget::read(object).unwrap());
        assert_eq!((before.operations, before.total, before.ignored), (after.operations, after.total, after.ignored));
    }
}
