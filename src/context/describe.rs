//! Rewords an error for a user who never saw the context, because the host filled it.

use super::{Cluster, Lookup};
use crate::Error;
use crate::model::Object;

/// The error with the object's name in place of its position, such as `context.budgets[3]`, if that can be found.
pub fn describe_error(cluster: &Cluster<'_>, error: &Error) -> Option<String> {
    fn find<Spec, Status>(objects: Lookup<&[Object<'_, Spec, Status>]>, error: &Error) -> Vec<(String, String)> {
        let within = |object: &Object<'_, Spec, Status>| {
            Some((object.title(), error.path.strip_prefix(&object.origin.path())?.to_owned()))
        };
        objects.unwrap_or_default().iter().filter_map(within).collect()
    }
    let found = [
        find(cluster.budgets(None), error),
        find(cluster.spreads(None), error),
        find(Ok(cluster.known_owners(None)), error),
        find(cluster.pods(None), error),
    ]
    .concat();
    let field = found.first()?.1.trim_start_matches('.');
    Some(format!(
        "{}: {field}: {}",
        found.iter().map(|(title, _)| title.trim()).collect::<Vec<_>>().join(" or "),
        error.message
    ))
}
