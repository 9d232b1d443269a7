//! Comparing values as Kubernetes does.

use serde_json::Value;

/// Whether Kubernetes treats the value as absent.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

/// Equality that takes `null`, `{}` and `[]` as absent.
pub fn equivalent(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().all(|(key, left)| b.get(key).map_or_else(|| is_blank(left), |right| equivalent(left, right)))
                && b.iter().all(|(key, right)| a.contains_key(key) || is_blank(right))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equivalent(a, b)),
        _ => a == b || (is_blank(a) && is_blank(b)),
    }
}
