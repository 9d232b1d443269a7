//! Why the API server gave no answer.

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// `request` is the method and the path.
    #[error("{request}: {message}")]
    Status { request: String, code: u16, message: String },
    /// There was no answer, or it could not be read.
    #[error("{0}")]
    Transport(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn transport(cause: impl std::fmt::Display) -> Self {
        Self::Transport(cause.to_string())
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Status { code: 409, .. })
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Status { code: 403, .. })
    }
}

impl From<podballast_core::Error> for Error {
    fn from(error: podballast_core::Error) -> Self {
        Self::transport(error)
    }
}

/// `None` for a 404.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Status { code: 404, .. }) => Ok(None),
        other => other.map(Some),
    }
}
