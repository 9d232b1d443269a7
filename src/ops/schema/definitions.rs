//! CustomResourceDefinitions for budgets and spreads, for clusters without Kruise.
//!
//! Both versions have the same schema, which holds both spellings of a renamed field, so nothing is converted.

use crate::context::{RESOURCES, Resource, Slot};
use crate::model::patch::entry;
use crate::model::{BudgetStatus, SpreadStatus};
use crate::rules::budget::{Scope, Terms};
use crate::rules::spread::{Plan, SpreadScope};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Value, json};

/// Kubernetes' dialect. Defaults go, since the API server would write them into users' objects.
fn structural(schema: &mut Schema) {
    let description = schema.remove("description");
    for keyword in ["$schema", "title", "default", "format"] {
        schema.remove(keyword);
    }
    // The only choice among our types is that of a number or a percentage.
    if schema.get("anyOf").is_some() {
        *schema = json_schema!({"x-kubernetes-int-or-string": true});
    } else if schema.get("additionalProperties") == Some(&Value::Bool(true)) {
        *schema = json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    }
    if let Some(description) = description {
        schema.insert("description".into(), description);
    }
    schema.remove("nullable");
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(structural)).into_generator().into_root_schema_for::<T>().into()
}

/// A spec is read in two parts, so that a fault in one harms fewer pods.
fn root<Which: JsonSchema, How: JsonSchema, Status: JsonSchema>(description: &str) -> Value {
    let (mut spec, mut status) = (schema::<Which>(), schema::<Status>());
    for (name, field) in entry(&mut schema::<How>(), &["properties"]).as_object().into_iter().flatten() {
        *entry(&mut spec, &["properties", name]) = field.clone();
    }
    // Otherwise the API server records an owner for every reservation, which slows each write.
    *entry(&mut status, &["x-kubernetes-map-type"]) = "atomic".into();
    *entry(&mut spec, &["description"]) = "Which pods this is about, and its limits.".into();
    *entry(&mut status, &["description"]) = "The last count of the pods, and what has been reserved since.".into();
    json!({"type": "object", "description": description, "properties": {"spec": spec, "status": status}})
}

fn definition(resource: &Resource) -> Option<Value> {
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let count = |name: &str, field: &str| column(name, "integer", &format!(".status.{field}"));
    let (short_name, schema, mut columns) = match resource.slot {
        Slot::Budgets if resource.kind == "PodUnavailableBudget" => {
            let columns = [
                count("Allowed", "unavailableAllowed"),
                count("Current", "currentAvailable"),
                count("Desired", "desiredAvailable"),
                count("Total", "totalReplicas"),
                column("Max unavailable", "string", ".spec.maxUnavailable"),
                column("Min available", "string", ".spec.minAvailable"),
                column("Target", "string", ".spec.targetRef.name"),
            ];
            let description = "Limits how many pods of a workload may be evicted, deleted or updated at once.";
            ("pub", root::<Scope, Terms, BudgetStatus>(description), columns.to_vec())
        }
        Slot::Spreads => {
            // A column shows only the first value that its path finds.
            let columns = [
                column("Target", "string", ".spec.targetRef.name"),
                column("Kind", "string", ".spec.targetRef.kind"),
                column("First subset", "string", ".spec.subsets[0].name"),
                count("Its pods", "subsetStatuses[0].replicas"),
                column("Its cap", "string", ".spec.subsets[0].maxReplicas"),
                column("First with room", "string", ".status.subsetStatuses[?(@.missingReplicas!=0)].name"),
            ];
            let description =
                "Places the new pods of a workload in subsets of the nodes, in order and up to a cap for each.";
            ("ws", root::<SpreadScope, Plan<'_>, SpreadStatus>(description), columns.to_vec())
        }
        _ => return None,
    };
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    let versions = resource.api_versions.iter().enumerate().map(|(index, api_version)| {
        json!({
            "name": api_version.rsplit('/').next(), "served": true, "storage": index == 0,
            "subresources": {"status": {}}, "additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": schema},
        })
    });
    Some(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", resource.plural, resource.group())},
        "spec": {
            "group": resource.group(), "scope": "Namespaced", "versions": Vec::from_iter(versions),
            "names": {"kind": resource.kind, "plural": resource.plural, "shortNames": [short_name]},
        },
    }))
}

pub fn definitions() -> Vec<Value> {
    RESOURCES.iter().filter_map(definition).collect()
}
