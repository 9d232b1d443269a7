//! Reading and writing whole documents.

use crate::error::Error;
use crate::reader::Reader;
use serde::{Deserialize, Serialize};

/// Reads a whole JSON document.
pub fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Error> {
    let mut reader = Reader::new(text);
    let value = T::deserialize(&mut reader).map_err(|error| *error.0)?;
    reader.finish().map_err(|error| *error.0)?;
    Ok(value)
}

/// Reads documents that follow one another, as `jq` prints them.
pub fn read_each<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Vec<T>, Error> {
    let mut reader = Reader::new(text);
    let mut values = Vec::new();
    while !reader.is_at_end() {
        values.push(T::deserialize(&mut reader).map_err(|error| *error.0)?);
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
