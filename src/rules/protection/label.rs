//! The label, and its two values.

pub const LABEL: &str = "policy.kruise.io/delete-protection";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    Always,
    Cascading,
}

impl Protection {
    pub fn parse(value: &str) -> Option<Self> {
        let known = [("Always", Self::Always), ("Cascading", Self::Cascading)];
        known.into_iter().find(|(word, _)| value.eq_ignore_ascii_case(word)).map(|(_, protection)| protection)
    }
}

/// Whether a key looks like a misspelling of [`LABEL`]. It must be close to it or name Kruise, since other projects
/// have labels that end the same way.
pub fn resembles_label(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let is_close = key.len().abs_diff(LABEL.len()) <= 3 && strsim::levenshtein(&key, LABEL) <= 3;
    is_close || (key.contains("kruise") && key.contains("delet") && key.contains("protect"))
}
