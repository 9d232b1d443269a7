//! Reads JSON text into borrowed views.
//!
//! Rules read about a tenth of a pod, so the cost of a call is the cost of getting past the rest. This
//! serde reader checks that rest without decoding it, and knows the path of an error at no cost to
//! input that has none. As in Kubernetes, a field that is `null` is absent.

mod access;
mod alike;
mod error;
mod fault;
mod memory;
mod reader;
mod scan;
mod text;

pub use alike::{Alike, Inherit, Shared};
pub use error::{Error, quoted};
pub use text::{LazyText, Raw, Spanned, Text, compare};

use serde::{Deserialize, Serialize};

/// The deepest nesting of objects and lists that is read.
pub const MAX_DEPTH: usize = 256;

/// Reads a whole JSON document.
pub fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Error> {
    let mut reader = reader::Reader::new(text);
    let value = T::deserialize(&mut reader).map_err(|fault| *fault.0)?;
    reader.finish().map_err(|fault| *fault.0)?;
    Ok(value)
}

/// Reads documents that follow one another, as `jq` prints them.
pub fn read_each<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Vec<T>, Error> {
    let mut reader = reader::Reader::new(text);
    let mut values = Vec::new();
    while !reader.is_at_end() {
        values.push(T::deserialize(&mut reader).map_err(|fault| *fault.0)?);
    }
    Ok(values)
}

/// For a `Deserialize` that finds a field missing somewhere below its own value.
pub fn missing<E: serde::de::Error>(path: &str) -> E {
    E::unknown_field(path, &[])
}

/// The text of UTF-8 bytes.
pub fn utf8(bytes: &[u8]) -> Result<&str, Error> {
    simdutf8::compat::from_utf8(bytes)
        .map_err(|error| Error::new(format!("the input is not UTF-8 at byte {}", error.valid_up_to())))
}

/// One of our own values as JSON. They have string keys alone, so this cannot fail.
pub fn write(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Whether Kubernetes treats the value as absent.
pub fn is_blank(value: &serde_json::Value) -> bool {
    use serde_json::Value;
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

/// Equality that takes `null`, `{}` and `[]` as absent.
pub fn equivalent(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value;
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().all(|(key, left)| b.get(key).map_or_else(|| is_blank(left), |right| equivalent(left, right)))
                && b.iter().all(|(key, right)| a.contains_key(key) || is_blank(right))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equivalent(a, b)),
        _ => a == b || (is_blank(a) && is_blank(b)),
    }
}
