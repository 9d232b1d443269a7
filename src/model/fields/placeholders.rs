//! Stand-ins for values that the rules only compare or copy.

use rustc_hash::FxHashMap;

/// Numbers the values in the order in which they come. Equal values get equal placeholders, and a placeholder says
/// nothing else about its value, as a hash would to someone who can guess.
#[derive(Default)]
pub(super) struct Placeholders(FxHashMap<String, usize>);

impl Placeholders {
    pub fn number(&mut self, value: &str) -> usize {
        let next = self.0.len() + 1;
        self.0.get(value).copied().unwrap_or_else(|| *self.0.entry(value.into()).or_insert(next))
    }

    /// Empty text stays empty, since Kubernetes takes it as absent.
    pub fn text(&mut self, value: &str) -> String {
        if value.is_empty() { String::new() } else { format!("hidden-{}", self.number(value)) }
    }

    /// The name of a field stays, so that answers can say where two values differ. A user's own key does not.
    pub fn key(&mut self, key: &str) -> String {
        let is_field_name = key.len() <= 64 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
        if is_field_name { key.into() } else { self.text(key) }
    }
}
