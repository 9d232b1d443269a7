//! Why there is no answer.

use crate::need::Need;

/// The input is wrong, and fetching more would not cure it. A host must deny the request that it was about, unless that
/// is a pod's creation.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value cannot be read, breaks a rule of its kind, or is past a limit.
    #[error("{path}{}{message}", if path.is_empty() { "" } else { ": " })]
    Input {
        /// Where, such as `context.pods[3].metadata.name`. Empty if it is the input as a whole.
        path: String,
        /// What is wrong.
        message: String,
    },
    /// Manifests cannot be read as Kubernetes objects.
    #[error("line {line}: {message}")]
    Manifest {
        /// Counted from 1.
        line: usize,
        /// What is wrong.
        message: String,
    },
}

impl Error {
    pub(crate) fn at(path: &str, message: impl ToString) -> Self {
        Self::Input { path: path.into(), message: message.to_string() }
    }
}

/// Why [`Call::resolve`](crate::Call::resolve) has no result. `E` is the error of your own function that fetches.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResolveError<E> {
    /// The input, or something that was fetched, is wrong.
    #[error(transparent)]
    Invalid(#[from] Error),
    /// Your function failed.
    #[error("cannot fetch {need}")]
    Fetch {
        /// What it was asked for.
        need: Box<Need>,
        /// Its error.
        source: E,
    },
    /// Your function answered this need with something else, such as an object of another name.
    #[error("what was fetched for {0} does not meet that need")]
    Unmet(Box<Need>),
}
