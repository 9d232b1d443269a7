//! Names, lists and counts as messages give them.

/// How many things a one-line message names.
const NAMES_PER_MESSAGE: usize = 5;

/// `Kind namespace/name`, kept to one line.
pub fn title(kind: &str, namespace: &str, name: &str) -> String {
    let slash = if namespace.is_empty() { "" } else { "/" };
    format!("{kind} {namespace}{slash}{name}").replace(['\n', '\r'], " ")
}

/// `a, b, c and 7 more`.
pub fn some_of(names: impl IntoIterator<Item = impl Into<String>>) -> String {
    joined(names.into_iter().map(Into::into), ", ", NAMES_PER_MESSAGE)
}

pub(super) fn joined(mut items: impl Iterator<Item = String>, separator: &str, most: usize) -> String {
    let shown = items.by_ref().take(most).collect::<Vec<_>>().join(separator);
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `1 pod`, `2 pods`.
pub fn counted(count: impl TryInto<i64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(i64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
