//! Why a policy has no decision.

use podballast_core::Error;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(
        "it has not been granted access to {resource}; add that to the policy's contextAwareResources, \
         and let the policy server get, list and watch it"
    )]
    NotGranted { resource: String },
    #[error("reading {resource} failed: {cause}; try again, and check the policy server's RBAC and its connection")]
    Api { resource: String, cause: String },
    #[error(transparent)]
    Input(#[from] Error),
}

impl PolicyError {
    /// A drain retries a 429 and stops at anything else, so only an error that may end by itself gets one.
    pub fn code(&self) -> u16 {
        match self {
            Self::NotGranted { .. } => 403,
            Self::Api { .. } => 429,
            Self::Input(_) => 400,
        }
    }

    /// Whether Kubewarden's grants or the API server's RBAC keep the policy from reading the kind.
    pub fn is_forbidden(&self) -> bool {
        match self {
            Self::NotGranted { .. } => true,
            Self::Api { cause, .. } => cause.contains("is forbidden: User"),
            Self::Input(_) => false,
        }
    }
}
