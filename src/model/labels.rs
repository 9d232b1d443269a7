//! Labels and annotations.

use crate::json::{LazyText, Text, compare};
use crate::quoted;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use std::fmt;
use std::sync::Arc;

/// Labels that the controllers of Kubernetes, Kruise and Argo Rollouts give a pod when they create it.
pub const CREATION_LABELS: [&str; 8] = [
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "apps.kruise.io/cloneset-instance-id",
];

/// A small map of strings. Scanning a handful of entries beats building a table for each pod.
#[derive(Debug, Clone, Default)]
pub struct StringMap<'a>(Arc<[(Text<'a>, LazyText<'a>)]>);

impl<'a> StringMap<'a> {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .rev()
            .find(|(name, _)| name.len() == key.len() && compare(name, key).is_eq())
            .map(|(_, value)| value.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for StringMap<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs;
        impl<'de> Visitor<'de> for Pairs {
            type Value = StringMap<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
                let mut pairs = Vec::with_capacity(16);
                while let Some((key, value)) = entries.next_entry::<Text<'de>, Option<LazyText<'de>>>()? {
                    pairs.push((key, value.unwrap_or(LazyText::Plain(""))));
                }
                Ok(StringMap(pairs.into()))
            }
        }
        deserializer.deserialize_map(Pairs)
    }
}

fn is_word(text: &str, longest: usize, inner: impl Fn(u8) -> bool) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= longest
        && bytes.first().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.last().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|&byte| inner(byte))
}

fn is_label_word(text: &str) -> bool {
    is_word(text, 63, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

fn is_domain(text: &str) -> bool {
    let inner = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    text.len() <= 253 && text.split('.').all(|part| is_word(part, 253, inner))
}

pub fn label_key_error(key: &str) -> Option<String> {
    let valid = match key.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && is_label_word(name),
        None => is_label_word(key),
    };
    (!valid).then(|| format!("{} is not a valid label key", quoted(key)))
}

pub fn label_value_error(value: &str) -> Option<String> {
    (!value.is_empty() && !is_label_word(value)).then(|| format!("{} is not a valid label value", quoted(value)))
}
