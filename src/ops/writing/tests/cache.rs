//! How a list of one namespace and its watch share a cache.

use super::api_server::entry_of;
use crate::context::Resource;
use crate::model::Time;
use crate::ops::writing::{CachedKind, Entry};
use crate::testing::budget;
use serde_json::json;

fn at_version(name: &str, version: u64) -> Entry {
    let mut object = budget(name, json!({}));
    object["metadata"]["resourceVersion"] = version.to_string().into();
    entry_of(&object)
}

fn watched(entries: Vec<Entry>) -> CachedKind {
    let mut kind = CachedKind::new(Resource::of("policy.kruise.io/v1beta1", "PodUnavailableBudget").unwrap(), None);
    kind.replace(entries, Time(0), Time(0));
    kind
}

fn version_of(kind: &CachedKind, name: &str) -> Option<u64> {
    kind.get("shop", name).map(|entry| entry.version)
}

#[test]
fn a_list_adds_changes_and_removes_what_the_watch_has_missed() {
    let mut kind = watched(vec![at_version("changed", 1), at_version("deleted", 2)]);
    kind.refresh_namespace("shop", vec![at_version("added", 4), at_version("changed", 5)], 6, Time(1));
    assert_eq!(["added", "changed", "deleted"].map(|name| version_of(&kind, name)), [Some(4), Some(5), None]);
}

#[test]
fn a_late_event_does_not_undo_a_list() {
    let mut kind = watched(vec![at_version("web", 1)]);
    kind.refresh_namespace("shop", vec![at_version("web", 4)], 5, Time(1));
    kind.apply("shop", "web", 3, None);
    assert_eq!(version_of(&kind, "web"), Some(4));
    kind.apply("shop", "web", 6, None);
    assert_eq!(version_of(&kind, "web"), None);
}

#[test]
fn a_late_list_does_not_undo_an_event() {
    let mut kind = watched(vec![at_version("web", 1)]);
    kind.apply("shop", "web", 3, None);
    kind.refresh_namespace("shop", vec![at_version("web", 1)], 2, Time(1));
    assert_eq!(version_of(&kind, "web"), None);
}

#[test]
fn a_watch_is_silent_once_it_fails_to_bring_what_a_read_showed() {
    let mut kind = watched(vec![at_version("web", 1)]);
    assert!(!kind.is_silent(Time(60_000)));
    kind.refresh(at_version("web", 2), Time(60_000));
    assert_eq!([61_000, 65_000].map(|now| kind.is_silent(Time(now))), [false, true]);
    kind.apply("shop", "web", 2, Some(at_version("web", 2)));
    assert!(!kind.is_silent(Time(65_000)));
}
