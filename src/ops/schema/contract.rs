//! One JSON Schema for the whole contract, generated from the types that read and write it.

use crate::context::{Cluster, Need, NotFound};
use crate::model::{Object, Request, Time};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// The views read a few fields of these and ignore the rest, so their schemas are written out.
macro_rules! schema_of {
    ($name:literal, [$($generics:tt)*], $type:ty, $schema:expr) => {
        impl<$($generics)*> JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                ($schema as fn(&mut SchemaGenerator) -> Schema)(generator)
            }
        }
    };
}

schema_of!("KubernetesObject", [Spec, Status], Object<'_, Spec, Status>, |_| json_schema!({
    "description": "An object as the API server returns it. Unknown fields are ignored.",
    "type": "object",
    "tsType": "object",
}));
schema_of!("AdmissionRequest", [], Request<'_>, |_| json_schema!({"type": "object", "tsType": "object"}));
schema_of!("Context", [], Cluster<'_>, context);
schema_of!("Context", [], crate::ops::simulate::Snapshot, context);

fn context(generator: &mut SchemaGenerator) -> Schema {
    let object = generator.subschema_for::<Object<'_>>();
    let lists = [
        "pods",
        "owners",
        "budgets",
        "spreads",
        "nodes",
        "claims",
        "revisions",
        "customObjects",
        "autoscalers",
        "objects",
        "volumes",
        "namespaces",
        "webhooks",
    ];
    let mut slots: Map<String, Value> =
        lists.into_iter().map(|slot| (slot.into(), json!({"type": "array", "items": object}))).collect();
    slots.insert("now".into(), generator.subschema_for::<Time>().into());
    slots.extend(["pod", "node"].map(|slot| (slot.into(), object.clone().into())));
    slots.insert("notFound".into(), generator.subschema_for::<Vec<NotFound>>().into());
    slots.insert("ownersListedIn".into(), generator.subschema_for::<Vec<String>>().into());
    slots.insert("gaps".into(), generator.subschema_for::<Vec<String>>().into());
    slots.insert("unmet".into(), generator.subschema_for::<Vec<Need>>().into());
    json_schema!({
        "description": "A slot that is absent was not fetched. A list that is present is complete, except `owners`.",
        "type": "object",
        "properties": slots,
    })
}

/// An answer leaves an optional field out; it never writes it as null.
fn never_null_if_optional(schema: &mut Schema) {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, property) in properties.filter(|(name, _)| !required.iter().any(|required| required == *name)) {
        for keyword in ["type", "anyOf"] {
            let options = property.get_mut(keyword).and_then(Value::as_array_mut).into_iter();
            options.for_each(|options| options.retain(|option| option.get("type").unwrap_or(option) != "null"));
        }
    }
}

/// Describes `{operation: {input, ok}}`, with every type under `$defs`.
pub fn contract() -> Value {
    let mut inputs = SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let mut outputs = SchemaSettings::draft2020_12()
        .for_serialize()
        .with_transform(RecursiveTransform(never_null_if_optional))
        .into_generator();
    macro_rules! operations {
        ($($name:literal: $input:ty => $output:ty,)*) => {
            json!({$($name: {
                "type": "object",
                "properties": {"input": inputs.subschema_for::<$input>(), "ok": outputs.subschema_for::<$output>()},
                "required": ["input", "ok"],
            },)*})
        };
    }
    let operations = operations! {
        "admit": crate::ops::admit::AdmitInput<'_> => crate::model::Decision,
        "reconcile": crate::ops::reconcile::ReconcileInput<'_> => crate::ops::reconcile::Reconciliation,
        "scale": crate::ops::scale::ScaleInput<'_> => crate::ops::scale::Scale,
        "order": crate::ops::order::OrderInput<'_> => crate::rules::rollout::Order,
        "rollout": crate::ops::rollout::RolloutInput<'_> => crate::rules::rollout::Rollout,
        "fit": crate::ops::fit::FitInput<'_> => crate::ops::fit::Fit,
        "drain": crate::ops::drain::DrainInput<'_> => crate::ops::drain::DrainPlan,
        "lint": crate::ops::lint::LintInput<'_> => crate::ops::lint::Report,
        "simulate": crate::ops::simulate::SimulateInput<'_> => crate::ops::simulate::Simulation,
    };
    let need = Need::json_schema(&mut outputs);
    outputs.definitions_mut().insert("Need".into(), need.into());
    outputs.subschema_for::<crate::Error>();
    let mut definitions = inputs.take_definitions(true);
    definitions.extend(outputs.take_definitions(true));
    let names: Vec<&String> = operations.as_object().into_iter().flat_map(Map::keys).collect();
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Operations",
        "type": "object",
        "required": names,
        "properties": operations,
        "$defs": definitions,
    })
}
