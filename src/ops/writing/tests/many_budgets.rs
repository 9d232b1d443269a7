//! A request in a namespace with many budgets is judged by those that cover its pod, as the API server has it.

use super::api_server::entry_of;
use crate::model::{Reason, Settings, Time};
use crate::ops::writing::{Cache, Progress, Read, Reads, decide_alone};
use crate::testing::{budget, eviction, pod, view, workload};
use serde_json::{Value, json};

/// The eviction of a pod of `db`, beside budgets for `web-0` to `web-9`. `read` is what a GET has shown of the pod.
fn evict(cached: &Value, read: Option<&Value>) -> Progress {
    let guard = |index| {
        let selector = json!({"matchLabels": {"app": format!("web-{index}")}});
        budget(&format!("web-{index}"), json!({"selector": selector, "maxUnavailable": 0}))
    };
    let objects = (0..10).map(guard).chain([workload("StatefulSet", "db", 1), cached.clone()]);
    let (entries, mut cache) = (Vec::from_iter(objects.map(|object| entry_of(&object))), Cache::new([]));
    for kind in &mut cache.kinds {
        let own = Vec::from_iter(entries.iter().filter(|entry| entry.resource() == Some(kind.resource)).cloned());
        kind.replace(own.clone(), Time(0), Time(0));
        kind.refresh_namespace("shop", own, 0, Time(0));
    }
    let mut reads = Reads::default();
    read.iter().for_each(|pod| reads.insert(Read::pod("shop", "db-0"), Time(0), Ok(vec![entry_of(pod)])));
    decide_alone(&cache.snapshot("shop", Time(0)), &reads, &view(&eviction("db-0")), &Settings::default(), Time(0))
}

#[test]
fn a_pod_that_seems_to_have_no_budget_is_read_before_it_passes() {
    let free = pod("db-0", &workload("StatefulSet", "db", 1));
    let mut relabelled = free.clone();
    relabelled["metadata"]["labels"]["app"] = "web-7".into();
    assert!(matches!(evict(&free, None), Progress::Reads(reads) if reads == [Read::pod("shop", "db-0")]));
    assert!(matches!(evict(&free, Some(&free)), Progress::Decided(decision) if decision.reason == Reason::NoBudget));
    assert!(matches!(evict(&free, Some(&relabelled)), Progress::NeedsBatch));
    assert!(matches!(evict(&relabelled, None), Progress::NeedsBatch));
}
