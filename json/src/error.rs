//! The error that every reader and rule gives for bad input.

use serde::Serialize;

/// Something is wrong with the input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{path}{}{message}", if path.is_empty() { "" } else { ": " })]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "InputError"))]
pub struct Error {
    pub message: String,
    /// Where, such as `context.pods[3].metadata.name`.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub path: String,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::at("", message)
    }

    pub fn at(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { message: message.into(), path: path.into() }
    }

    /// The same error, seen from the value that holds its subject at `parent`.
    #[must_use]
    pub fn under(mut self, parent: &str) -> Self {
        let joined = parent.is_empty() || self.path.is_empty() || self.path.starts_with('[');
        self.path = format!("{parent}{}{}", if joined { "" } else { "." }, self.path);
        self
    }
}

/// Users' text in a message: in backticks, on one line, and short.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 100;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}
