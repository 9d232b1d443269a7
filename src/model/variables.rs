//! Values in manifests that are filled in only when they are deployed.

/// What a reader puts before the name of a `${VARIABLE}` with no default. The result is a valid name or label, so
/// two uses of one variable still match.
pub const UNSET: &str = "UNSET_";

/// The annotation into which a reader moves a `spec.replicas` that is a variable.
pub const UNSET_REPLICAS: &str = "podballast.dev/unset-replicas";

/// Whether a name, label or number waits for substitution. None that is valid holds `$` or `{{`.
pub fn is_variable(text: &str) -> bool {
    text.contains(UNSET) || text.contains('$') || text.contains("{{")
}
