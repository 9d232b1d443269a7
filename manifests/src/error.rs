//! What is wrong with a file, and where.

use serde::Serialize;
use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Something that is wrong at a place in a file. Warnings have the same form.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{location}: {message}")]
pub struct ManifestError {
    pub location: Location,
    pub message: String,
    /// Whether it is a sign that saving a cluster failed, such as a list that is cut short.
    #[serde(skip)]
    pub is_partial_dump: bool,
}

impl ManifestError {
    pub fn new(location: Location, message: impl Into<String>) -> Self {
        Self { location, message: message.into(), is_partial_dump: false }
    }

    pub(crate) fn of_partial_dump(self) -> Self {
        Self { is_partial_dump: true, ..self }
    }

    /// An error in a file whose name the caller adds with [`Self::in_file`].
    pub(crate) fn at_line(line: usize, message: impl Into<String>) -> Self {
        Self::new(Location { file: String::new(), line }, message)
    }

    pub(crate) fn in_file(mut self, name: &str) -> Self {
        self.location.file = name.into();
        self
    }
}
