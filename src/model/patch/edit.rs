//! Small edits to a JSON value.

use serde_json::{Map, Value};

/// The value at `path`, made on the way if it is missing.
pub fn entry<'v>(mut value: &'v mut Value, path: &[&str]) -> &'v mut Value {
    for key in path {
        if !value.is_object() {
            *value = Value::Object(Map::new());
        }
        value = match value {
            Value::Object(fields) => fields.entry(*key).or_insert(Value::Null),
            other => other,
        };
    }
    value
}

/// Adds to the list at `path`. Nothing is made when there is nothing to add.
pub fn append(value: &mut Value, path: &[&str], items: &[Value]) {
    if !items.is_empty() {
        match entry(value, path) {
            Value::Array(list) => list.extend_from_slice(items),
            other => *other = items.into(),
        }
    }
}

/// Applies a JSON merge patch (RFC 7386), in which `null` takes a field away.
pub fn merge(value: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else { return patch.clone_into(value) };
    if !value.is_object() {
        *value = Value::Object(Map::new());
    }
    for (key, part) in fields {
        match (part, &mut *value) {
            (Value::Null, Value::Object(own)) => drop(own.remove(key)),
            (_, value) => merge(entry(value, &[key]), part),
        }
    }
}
