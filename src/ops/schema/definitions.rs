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
    for keyword in ["$schema", "title", "description", "default", "format"] {
        schema.remove(keyword);
    }
    // The only choice among our types is that of a number or a percentage.
    if schema.get("anyOf").is_some() {
        *schema = json_schema!({"x-kubernetes-int-or-string": true});
    } else if schema.get("additionalProperties") == Some(&Value::Bool(true)) {
        *schema = json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    }
    schema.remove("nullable");
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(structural)).into_generator().into_root_schema_for::<T>().into()
}

/// A spec is read in two parts, so that a fault in one harms fewer pods.
fn root<Which: JsonSchema, How: JsonSchema, Status: JsonSchema>() -> Value {
    let (mut spec, mut status) = (schema::<Which>(), schema::<Status>());
    for (name, field) in entry(&mut schema::<How>(), &["properties"]).as_object().into_iter().flatten() {
        *entry(&mut spec, &["properties", name]) = field.clone();
    }
    // Otherwise the API server records an owner for every reservation, which slows each write.
    *entry(&mut status, &["x-kubernetes-map-type"]) = "atomic".into();
    json!({"type": "object", "properties": {"spec": spec, "status": status}})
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
            ];
            ("pub", root::<Scope, Terms, BudgetStatus>(), columns.to_vec())
        }
        Slot::Spreads => {
            let columns = vec![column("Target", "string", ".spec.targetRef.name")];
            ("ws", root::<SpreadScope, Plan<'_>, SpreadStatus>(), columns)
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
