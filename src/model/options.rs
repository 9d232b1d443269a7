//! The `podballast.dev/` annotations, which add to Kruise's objects and leave their definitions as they are.

use super::Object;
use crate::{Error, quoted};

const PREFIX: &str = "podballast.dev/";

/// Lists the codes of lint findings to hide. It is valid on every object.
pub const IGNORE: &str = "podballast.dev/ignore";

pub fn path(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}

/// `forms` are the values that work.
pub fn bad_value(key: &str, value: &str, forms: &str) -> Error {
    Error::at(path(key), format!("{} is not {forms}", quoted(value)))
}

/// Spaces around a word and its case do not matter.
pub fn one_of<T: Copy>(value: &str, words: &[(&str, T)]) -> Option<T> {
    words.iter().find(|(word, _)| value.trim().eq_ignore_ascii_case(word)).map(|(_, meaning)| *meaning)
}

/// The keys under our prefix that are not `known`. They are errors, since a misspelt option would silently do nothing.
pub fn unknown_keys(object: &Object<'_>, known: &[&str]) -> Vec<Error> {
    let is_unknown = |key: &str| key.starts_with(PREFIX) && key != IGNORE && !known.contains(&key);
    let unknown = object.metadata.annotations.iter().filter(|(key, _)| is_unknown(key));
    unknown.map(|(key, _)| bad_value(key, key, &format!("one of {}", known.join(", ")))).collect()
}
