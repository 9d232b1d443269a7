//! Reading and writing whole documents.

use crate::alike::{Inherit, inherit_all};
use crate::error::Error;
use crate::memory::Memory;
use crate::reader::{MAX_DEPTH, Reader};
use serde::{Deserialize, Serialize};

/// Reads a whole JSON document.
pub fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Error> {
    let mut reader = Reader::new(text);
    let value = T::deserialize(&mut reader).map_err(|error| *error.0)?;
    reader.finish().map_err(|error| *error.0)?;
    Ok(value)
}

/// Reads each text as an item of an [`Alike`](crate::Alike) list. An error comes with the position of its text.
pub fn read_alike<'a, T: Deserialize<'a> + Inherit>(texts: &[&'a str]) -> Result<Vec<T>, (usize, Error)> {
    let (mut items, mut memory) = (Vec::<T>::with_capacity(texts.len()), Some(Memory::new(MAX_DEPTH + 1)));
    for (index, text) in texts.iter().enumerate() {
        let mut reader = Reader::new(text);
        reader.memory = memory;
        reader.start_item();
        let read = T::deserialize(&mut reader).and_then(|item| reader.finish().map(|()| item));
        items.push(read.map_err(|error| (index, *error.0))?);
        memory = reader.memory;
    }
    inherit_all(&mut items);
    Ok(items)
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
