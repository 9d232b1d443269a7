//! The `podballast.dev/` annotations, which add to Kruise's objects and leave their definitions as they are.

use super::Object;
use crate::{Error, quoted};

const PREFIX: &str = "podballast.dev/";

pub fn path(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}

/// `forms` are the values that work.
pub fn fault(key: &str, value: &str, forms: &str) -> Error {
    Error::at(path(key), format!("{} is not {forms}", quoted(value)))
}

/// Spaces around a word and its case do not matter.
pub fn one_of<T: Copy>(value: &str, words: &[(&str, T)]) -> Option<T> {
    words.iter().find(|(word, _)| value.trim().eq_ignore_ascii_case(word)).map(|(_, meaning)| *meaning)
}

/// A misspelt key would protect nothing, and say nothing.
pub fn unknown_keys(object: &Object<'_>, known: &[&str]) -> Vec<Error> {
    let unknown = object.metadata.annotations.iter().filter(|(key, _)| key.starts_with(PREFIX) && !known.contains(key));
    unknown.map(|(key, _)| fault(key, key, &format!("one of {}", known.join(", ")))).collect()
}
